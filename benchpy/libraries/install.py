"""Installs conda-forge's builds of oneDNN in the user's cache, and removes them."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchpy.libraries.builds import Build, cache_folder, cached_builds, is_version
from benchpy.libraries.discovery import WITHOUT_CONDA
from benchpy.model.errors import InputError, refuse_windows


def install(name: str) -> Build:
    """The newest build that a name such as 3.13 matches, installed if need be."""
    if not (wanted := Build.named(name)).version_is_valid:
        raise InputError(
            f"'{name}' is no version; give one such as 3.13, 3.13-threadpool or latest"
        )
    try:
        with staging_folder() as staging:
            return asyncio.run(_install(wanted, staging))
    except InputError:
        raise
    except Exception as error:  # py-rattler's exceptions have no common base
        raise InputError(f"cannot install oneDNN {name} from conda-forge: {error}") from None


async def _install(wanted: Build, staging: Path) -> Build:
    import rattler  # slow to import

    downloads = cache_folder().parent / "downloads"
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    runtime = "*threadpool*" if wanted.is_threadpool else "*omp*"
    builds = await gateway.query(
        ["conda-forge"], [rattler.Subdir.current()], [f"onednn * {runtime}"], recursive=False
    )
    offered = list(map(str, sorted({record.version for records in builds for record in records})))
    if not offered:
        raise InputError(f"conda-forge has no such build for this platform; {WITHOUT_CONDA}")
    if not any(map(wanted.takes, offered)):
        names = ", ".join(str(wanted._replace(version=each)) for each in offered)
        raise InputError(f"conda-forge has no oneDNN {wanted}; it offers {names}")
    pattern = "*" if wanted.version == "latest" else f"{wanted.version}.*"
    records = await rattler.solve(
        ["conda-forge"],
        [f"onednn {pattern} {runtime}"],
        gateway=gateway,
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    version = next(str(r.version) for r in records if r.name.normalized == "onednn")
    build = wanted._replace(version=version)
    if not build.folder.exists():
        await rattler.install(records, staging, downloads / "packages", show_progress=False)
        build.shelf.mkdir(exist_ok=True)
        staging.rename(build.folder)  # the libraries in it are relocatable
    return build


def remove(name: str) -> Path:
    """Removes the one installed library that `name` means, and returns where it was."""
    wanted, builds = Build.named(name), cached_builds()[::-1]
    alike = [build for build in builds if build.is_threadpool == wanted.is_threadpool]
    fitting = [build for build in alike if build == wanted] or [
        build for build in alike if is_version(wanted.version) and wanted.takes(build.version)
    ]
    if len(fitting) != 1:
        names = ", ".join(map(str, fitting or builds)) or "nothing"
        problem = "names several libraries" if fitting else "is not in the cache, which holds"
        raise InputError(f"'{name}' {problem}: {names}")
    folder = fitting[0].folder
    try:
        with staging_folder() as staging:
            folder.rename(staging)
            if not cached_builds():
                shutil.rmtree(cache_folder().parent / "downloads", ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot remove {folder}: {error.strerror}") from None
    return folder


@contextmanager
def staging_folder() -> Iterator[Path]:
    """A free path in the cache, for one process at a time; what is left there is deleted.

    A library gets or loses its name by a rename from or to here, so it is whole or absent.
    """
    refuse_windows()
    import fcntl

    cache_folder().mkdir(parents=True, exist_ok=True)
    staging = cache_folder() / ".partial"
    with (cache_folder() / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(staging, ignore_errors=True)  # of a process that was killed
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)

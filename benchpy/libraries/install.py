"""Installs conda-forge's builds of oneDNN in the user's cache, and removes them."""

import asyncio
import fcntl
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchpy.libraries.discovery import cache_folder, is_version, starts_with
from benchpy.model.errors import InputError


def install(version: str) -> Path:
    """The folder of the newest OpenMP build that matches `version`, installed if need be."""
    if not re.fullmatch(r"[0-9]+(\.[0-9]+){0,2}|latest", version):
        raise InputError(f"'{version}' is no version; give one such as 3.13, or latest")
    try:
        with staging_folder() as staging:
            return asyncio.run(_install(version, staging))
    except InputError:
        raise
    except Exception as error:  # py-rattler's exceptions have no common base
        raise InputError(f"cannot install oneDNN {version} from conda-forge: {error}") from None


async def _install(version: str, staging: Path) -> Path:
    import rattler  # slow to import

    downloads = cache_folder().parent / "downloads"
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    builds = await gateway.query(
        ["conda-forge"], [rattler.Subdir.current()], ["onednn * *omp*"], recursive=False
    )
    offered = sorted({record.version for records in builds for record in records})
    if not any(version == "latest" or starts_with(str(each), version) for each in offered):
        names = ", ".join(map(str, offered)) or "none for this platform"
        raise InputError(f"conda-forge has no oneDNN {version}; it offers {names}")
    pattern = "*" if version == "latest" else f"{version}.*"
    records = await rattler.solve(
        ["conda-forge"],
        [f"onednn {pattern} *omp*"],
        gateway=gateway,
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    folder = cache_folder() / next(str(r.version) for r in records if r.name.normalized == "onednn")
    if not folder.exists():
        await rattler.install(records, staging, downloads / "packages", show_progress=False)
        staging.rename(folder)  # the libraries in it are relocatable
    return folder


def remove(version: str) -> Path:
    """Removes the one installed library that `version` names, and returns where it was."""
    folders = sorted(cache_folder().glob("[0-9]*"))
    fitting = [folder for folder in folders if folder.name == version] or [
        folder for folder in folders if is_version(version) and starts_with(folder.name, version)
    ]
    if len(fitting) != 1:
        names = ", ".join(folder.name for folder in fitting or folders) or "nothing"
        problem = "names several libraries" if fitting else "is not in the cache, which holds"
        raise InputError(f"'{version}' {problem}: {names}")
    try:
        with staging_folder() as staging:
            fitting[0].rename(staging)
            if not any(cache_folder().glob("[0-9]*")):
                shutil.rmtree(cache_folder().parent / "downloads", ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot remove {fitting[0]}: {error.strerror}") from None
    return fitting[0]


@contextmanager
def staging_folder() -> Iterator[Path]:
    """A free path in the cache, for one process at a time; what is left there is deleted.

    A library gets or loses its name by a rename from or to here, so it is whole or absent.
    """
    cache_folder().mkdir(parents=True, exist_ok=True)
    staging = cache_folder() / ".partial"
    with (cache_folder() / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(staging, ignore_errors=True)  # of a process that was killed
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)

"""Finds oneDNN libraries without loading them."""

import os
import platform
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

from benchpy.libraries.builds import Build, cached_builds, is_version, starts_with
from benchpy.libraries.frameworks import (
    FRAMEWORKS,
    frameworks_at_hand,
    frameworks_in,
    package_folders,
)
from benchpy.model.errors import InputError
from benchpy.model.target import minor_version, version_numbers

_FILE = re.compile(r"lib(?:dnnl|mkldnn)(?:\.so([.\d]*)|([.\d]*)\.dylib)|(?:dnnl|mkldnn)\.dll")
_SUBFOLDERS = (
    *(".", "lib", "lib64", "lib/*-linux-gnu", "bin", "Library/bin"),
    *("src", "src/Release", "build/src", "build/src/Release"),
)
_SYSTEM_PREFIXES = ("/usr/local", "/usr", "/opt/homebrew")
WITHOUT_CONDA = (
    "run `pip install torch` and give --lib torch, "
    "or on Debian run `apt install libdnnl-dev` and omit --lib"
)
_OLDEST = [1, 5]
_BUNDLED = "onednn-cpu-gomp"
_OTHER_WHEELS = ("onednn", "onednn-cpu-iomp", "onednn-cpu-tbb")
_SOURCES = {  # of the versions that conda-forge lacks
    "2.0": "run `pip install --prefix DIR onednn-cpu-gomp==2021.1.1` and use --lib DIR",
    "2.6": "on Debian 12, run `apt install libdnnl2`",
}


class Found(NamedTuple):
    version: str  # as far as the package or the file's name tells; it may be empty
    origin: str
    path: Path


def how_to_get(name: str) -> str:
    """Advice for a library that is not at hand."""
    if platform.machine() != "aarch64":
        return f"run `benchpy libs install {name}`"
    if name != "latest":
        return "conda-forge has none for AArch64, so build it from source and give its folder"
    return WITHOUT_CONDA


def _fullest(origin: str, paths: list[Path]) -> list[Found]:
    """The libraries among some files, newest first.

    Wheels hold copies in place of links, so libdnnl.so.3.2 hides libdnnl.so.3.
    """
    found = {}
    for path in sorted(paths, key=lambda path: "mkldnn" not in path.name):
        if _FILE.fullmatch(path.name) and path.is_file():
            name = _FILE.fullmatch(path.resolve().name)
            version = (name[1] or name[2] or "").strip(".") if name else ""
            found[version] = Found(version, origin, path.resolve())
    kept = [v for v in found if not any(w != v and (not v or w.startswith(f"{v}.")) for w in found)]
    return [found[version] for version in sorted(kept, key=version_numbers, reverse=True)]


def libraries_in(folder: Path, origin: str = "") -> list[Found]:
    """The libraries of a build tree or an install prefix, newest first."""
    places = [folder, *(place for pattern in _SUBFOLDERS[1:] for place in folder.glob(pattern))]
    found = _fullest(origin, [path for place in places for path in place.glob("*dnn*")])
    if len(found) == 1 and starts_with(
        stated := header_version(folder), found[0].version or stated
    ):
        return [found[0]._replace(version=stated)]
    return found


def header_version(prefix: Path) -> str:
    for include in ("include/oneapi/dnnl", "include", "Library/include/oneapi/dnnl"):
        with suppress(OSError):
            text = (prefix / include / "dnnl_version.h").read_text(errors="replace")
            if numbers := re.findall(r"#define DNNL_VERSION_(?:MAJOR|MINOR|PATCH)\s+(\d+)", text):
                return ".".join(numbers)
    return ""


def _in_wheel(name: str, origin: str, folders: Iterable[str | Path] | None = None) -> list[Found]:
    """The libraries of an installed wheel, in the first of the folders of packages that has it."""
    path = sys.path if folders is None else list(map(str, folders))
    wheel = next(iter(distributions(name=name, path=path)), None)
    files = (wheel and wheel.files) or []
    return _fullest(origin, [Path(file.locate()) for file in files if "dnn" in file.name])


def bundled() -> Found | None:
    return next(iter(_in_wheel(_BUNDLED, "bundled")), None)


def installed(threadpool: bool = False) -> Iterator[Found]:
    for build in cached_builds():
        if build.is_threadpool == threadpool:
            for found in libraries_in(build.folder, "cache")[:1]:
                yield found._replace(version=str(build))


def default_library() -> Found | None:
    """The newest of the bundled library and those that `libs install` fetched."""
    found = [*installed(), *filter(None, [bundled()])]
    return max(found, key=lambda library: version_numbers(library.version), default=None)


def advice_on_default() -> str:
    """How to get a current library, while the bundled one is the newest."""
    if not (found := default_library()) or found.origin != "bundled":
        return ""
    return f"oneDNN {found.version} is from 2023. For a current one: benchpy libs install latest"


def default_library_like(version: str) -> str | None:
    """The name for --lib of a library of that version which may have been the default."""
    if (found := bundled()) and starts_with(version, found.version):
        return "bundled"
    return version if any(found.version == version for found in installed()) else None


def known_libraries() -> list[Found]:
    """All libraries at hand, newest first. Where versions tie, the user's own come first."""
    found: list[Found] = []
    if root := os.environ.get("DNNLROOT"):
        found += libraries_in(Path(root), "DNNLROOT")
    found += [*installed(), *filter(None, [bundled()])]
    found += [library for name in _OTHER_WHEELS for library in _in_wheel(name, "pip")]
    if root := os.environ.get("CONDA_PREFIX"):
        found += libraries_in(Path(root), "conda")
    for root in _SYSTEM_PREFIXES if sys.platform != "win32" else ():
        found += libraries_in(Path(root), "system")
    first_of_path = {library.path: library for library in reversed(found)}
    unique = [library for library in found if first_of_path[library.path] is library]
    return sorted(unique, key=lambda library: version_numbers(library.version), reverse=True)


def nearest_library(version: str) -> Found | None:
    """The library at hand that is closest to a version. Of two as close, it is the newer."""

    def place(text: str) -> tuple[int, int]:
        major, minor, patch = [*version_numbers(text), 0, 0][:3]
        return 1000 * major + minor, patch

    series, patch = place(version)

    def distance(found: Found) -> tuple[int, bool, int]:
        its_series, its_patch = place(found.version)
        return abs(its_series - series), its_series < series, abs(its_patch - patch)

    usable = (found for found in known_libraries() if version_numbers(found.version) >= _OLDEST)
    return min(usable, key=distance, default=None)


def find_library(spec: str | None, warn: Callable[[str], None] = lambda _: None) -> Path:
    """The file that an entry of --lib means. None is the default library, or else the newest."""
    if spec is None and (found := default_library()):
        return found.path
    if spec == "bundled" and (found := bundled()):
        return found.path
    if spec == "bundled":
        raise InputError(f"this platform has no bundled oneDNN; {how_to_get('latest')}")
    if spec is None:
        return _by_version("latest")
    path = Path(os.path.expanduser(spec))
    if (is_version(spec) or spec == "latest") and not os.path.isfile(path):
        return _by_version(spec)
    if os.path.isfile(path):
        return path.resolve()
    if os.path.isdir(path) and (inside := _in_folder(spec, path, warn)):
        if spec in FRAMEWORKS and frameworks_at_hand().get(spec, inside) != inside:
            warn(f"{spec} means the folder here; for the installed one, give {spec}@ENVIRONMENT")
        return inside
    if (build := Build.named(spec)).is_threadpool and build.version_is_valid:
        return _of_threadpool(build)
    name, _, environment = spec.partition("@")
    if name in FRAMEWORKS:
        return _of_framework(name, environment)
    if os.path.isdir(path):
        raise InputError(
            f"{spec} holds no libdnnl or libmkldnn, nor do its lib, src or build/src, "
            f"and none of {', '.join(FRAMEWORKS)}"
        )
    raise InputError(
        f"no library at {spec}; give a file, a folder, a version such as 3.13, "
        f"or one of {', '.join(FRAMEWORKS)}"
    )


def _in_folder(spec: str, folder: Path, warn: Callable[[str], None]) -> Path | None:
    libraries, frameworks = libraries_in(folder), frameworks_in(folder)
    libraries.sort(key=lambda found: not _was_built_last(found))
    choices = " or ".join(f"{name}@{spec}" for name in frameworks)
    # Two environments that have only benchpy's library would compare it with itself.
    own = [found for found in libraries if not _came_with_benchpy(found, folder)]
    if libraries and not own and not frameworks:
        raise InputError(
            f"{spec} holds none of {', '.join(FRAMEWORKS)}, and no oneDNN but the one that came "
            f"with benchpy; if you mean that one, give {libraries[0].path}"
        )
    if own and frameworks:
        warn(f"{spec} means {own[0].path}; for a framework's oneDNN there, give {choices}")
    if own:
        return own[0].path
    if len(frameworks) > 1:
        raise InputError(f"{spec} holds several frameworks; give {choices}")
    return next(iter(frameworks.values()), None)


def _was_built_last(found: Found) -> bool:
    """Whether a build tree's link leads to this library.

    A build tree keeps the library of each version that was built in it.
    """
    links = (found.path.with_name(name) for name in ("libdnnl.so", "libdnnl.dylib"))
    return any(link.resolve() == found.path for link in links)


def _came_with_benchpy(found: Found, environment: Path) -> bool:
    folders = package_folders(environment)
    if not any(distributions(name="benchpy", path=list(map(str, folders)))):
        return False
    return any(found.path == each.path for each in _in_wheel(_BUNDLED, "bundled", folders))


def _of_threadpool(build: Build) -> Path:
    for found in installed(threadpool=True):
        if build.takes(Build.named(found.version).version):
            return found.path
    raise InputError(f"no oneDNN {build} was found; {how_to_get(str(build))}")


def _of_framework(name: str, environment: str) -> Path:
    if environment:
        found, where = frameworks_in(Path(os.path.expanduser(environment))), environment
    else:
        found, where = frameworks_at_hand(), "benchpy's environment or the active one"
    if name not in found:
        raise InputError(
            f"no {name} with oneDNN was found in {where}; install it there, or give the folder "
            "of its environment or the path of its library"
        )
    return found[name]


def _by_version(spec: str) -> Path:
    known = known_libraries()
    fitting = [found for found in known if spec == "latest" or starts_with(found.version, spec)]
    # A name such as libdnnl.so.2.6 leaves the patch number open until the library is loaded.
    fitting += [f for f in known if f.version.count(".") == 1 and spec.startswith(f"{f.version}.")]
    if fitting:
        return fitting[0].path
    if spec == "latest":
        raise InputError(f"no oneDNN was found; {how_to_get(spec)}")
    advice = _SOURCES.get(minor_version(spec), how_to_get(spec))
    if version_numbers(spec)[:2] < _OLDEST and spec != "1":
        advice = "benchpy needs 1.5 or later"
    elif starts_with(spec, "1"):
        advice = "build it from source and give its folder"
    others = ", ".join(dict.fromkeys(found.version for found in known if found.version))
    raise InputError(f"no oneDNN {spec} was found (only {others or 'none'}); {advice}")

"""Finds the oneDNN inside a framework's package, without importing the framework."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple


class _Place(NamedTuple):
    package: str
    files: tuple[str, ...]  # within the package; those of the newest releases come first


FRAMEWORKS = {
    "torch": _Place("torch", ("lib/libtorch_cpu.so",)),
    "tensorflow": _Place("tensorflow", ("libtensorflow_cc.so.2",)),
    "jax": _Place("jaxlib", ("libjax_common.so", "xla_extension.so")),
    "paddle": _Place("paddle", ("libs/libdnnl.so.3", "libs/libdnnl.so.2")),
}
_ACTIVE_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX")


def framework_of(library: str) -> str:
    """The name of the framework that a library's file belongs to, or else nothing."""
    for name, place in FRAMEWORKS.items():
        if any(library.endswith(f"/{place.package}/{file}") for file in place.files):
            return name
    return ""


def package_folders(folder: Path) -> list[Path]:
    """Where a Python environment keeps its packages. The folder may be that place itself."""
    folders = [folder, *sorted(folder.glob("lib*/python3*/*-packages"))]
    for path_file in [file for each in folders for file in sorted(each.glob("*.pth"))]:
        # An editable install names its folder there. Elsewhere such files hold weights.
        if path_file.parent.name.endswith("-packages") and path_file.is_file():
            lines = path_file.read_text(errors="replace").splitlines()
            folders += filter(os.path.isdir, (path_file.parent / line for line in lines if line))
    return folders


def frameworks_in(folder: Path) -> dict[str, Path]:
    """Each framework's library in a Python environment, its folder of packages, or one package."""
    folder, found = Path(os.path.abspath(folder)), {}
    for name, place in FRAMEWORKS.items():
        packages = [parent / place.package for parent in package_folders(folder)]
        if folder.name in (name, place.package):
            packages.append(folder.with_name(place.package))
        elif folder.parent.name == place.package:  # such as torch/lib
            packages.append(folder.parent)
        files = (package / file for package in packages for file in place.files)
        if library := next(filter(os.path.isfile, files), None):
            found[name] = library.resolve()
    return found


def frameworks_at_hand() -> dict[str, Path]:
    """Each framework's library, in benchpy's own Python or else in the active environment."""
    specs = filter(None, (find_spec(place.package) for place in FRAMEWORKS.values()))
    folders = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    folders += filter(None, map(os.environ.get, _ACTIVE_ENVIRONMENTS))
    found: dict[str, Path] = {}
    for folder in folders:
        for name, library in frameworks_in(Path(folder)).items():
            found.setdefault(name, library)
    return found

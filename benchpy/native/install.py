"""Installs conda-forge's builds of oneDNN in the user's cache."""

import asyncio
import re
import tempfile
from pathlib import Path

import rattler

from benchpy.model.errors import InputError
from benchpy.native.discovery import cache_folder


def install(version: str) -> Path:
    """The folder of the newest OpenMP build that matches `version`, installed if need be."""
    if not re.fullmatch(r"\d+(\.\d+){0,2}|latest", version):
        raise InputError(f"'{version}' is no version; give one such as 3.13, or latest")
    try:
        return asyncio.run(_install("*" if version == "latest" else f"{version}.*"))
    except Exception as error:  # py-rattler's exceptions have no common base
        raise InputError(f"cannot install oneDNN {version} from conda-forge: {error}") from None


async def _install(pattern: str) -> Path:
    downloads = cache_folder().parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [f"onednn {pattern} *omp*"],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    folder = cache_folder() / next(str(r.version) for r in records if r.name.normalized == "onednn")
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        # The folder gets its name only once it is whole. The libraries in it are relocatable.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as staging:
            prefix = Path(staging, "prefix")
            await rattler.install(records, prefix, downloads / "packages", show_progress=False)
            if not folder.exists():
                prefix.rename(folder)
    return folder

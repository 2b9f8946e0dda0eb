"""Lists a package's modules without importing them, which keeps `--help` quick."""

from pathlib import Path


def module_summaries(package_file: str) -> dict[str, str]:
    """For each module beside `package_file`, the first line of its docstring."""
    paths = sorted(Path(package_file).parent.glob("[a-z]*.py"))
    return {path.stem: path.read_text("utf-8").partition("\n")[0].strip('"') for path in paths}

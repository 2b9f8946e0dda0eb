"""Slips that once passed every check. Each is planted in a copy of the package."""

import re
import shutil
import subprocess
import sys

from tests.support import ROOT

SLIPS = {
    "drivers/softmax.py": ("problem[AXIS]", 'problem["axsi"]'),
    "runner/timing_pool.py": ("runs=len(times)", "rnus=len(times)"),
    "runner/engine.py": ("settings.mode is Mode.LIST", 'settings.mode == "list"'),
    "writers/plain.py": ("info.timed", "info.tmied"),
    "drivers/reorder.py": ("signatures.REORDER", '"reoder"'),
    "drivers/resampling.py": ('resample(alg, inputs["src"], sources, results)', '"text"'),
}


def test_mypy_finds_each_slip_and_nothing_else(tmp_path):
    shutil.copytree(ROOT / "benchpy", tmp_path / "benchpy")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    for file, (right, wrong) in SLIPS.items():
        path = tmp_path / "benchpy" / file
        assert right in path.read_text(), file
        path.write_text(path.read_text().replace(right, wrong, 1))
    command = [sys.executable, "-m", "mypy"]
    found = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert set(re.findall(r"(?m)^benchpy/(\S+):\d+: error", found)) == set(SLIPS), found

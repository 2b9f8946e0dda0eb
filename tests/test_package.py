import subprocess
import sys
import zipfile

from tests.support import ROOT, environment


def test_the_wheel_works_in_any_folder(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    command = [sys.executable, "-m", "benchpy", "conv", "--mode=C", "--batch=mobilenet_v2"]
    variables = environment(PYTHONPATH=str(tmp_path / "site"))
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("passed") > 25
    catalogue = {path.name for path in (ROOT / "inputs" / "bugs").iterdir()}
    assert {path.name for path in tmp_path.glob("site/benchpy/inputs/bugs/*")} == catalogue

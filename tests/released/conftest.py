import shutil
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def among_released_files(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("files"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchpy.drivers import driver_summaries
from tests.support import environment


@pytest.mark.parametrize("driver", driver_summaries())
def test_smoke_set_notices_every_mutation(driver):
    command = [sys.executable, Path(__file__).with_name("mutants.py"), driver]
    variables = environment(OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1")
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stderr
    noticed = json.loads(done.stdout)
    assert len(noticed) >= 2
    assert [mutation for mutation, was_noticed in noticed.items() if not was_noticed] == []

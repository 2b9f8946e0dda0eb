"""Finds a planted slowdown with the commands of docs/bisect.md. Needs git and a C compiler.

Of twelve commits, one doubles a matmul's time. Others do not compile, do not load, or crash.
"""

import sys
import tempfile
from pathlib import Path

from planted_history import (
    CRASHES_ON_LOAD,
    DOES_NOT_COMPILE,
    LACKS_A_SYMBOL,
    ROOT,
    PlantedHistory,
    with_variables,
)

_MATRIX_BYTES = 256 * 256 * 4  # of the manual's problem


def _slowed(percent: int) -> str:
    source, problem = ROOT / "benchmarks" / "slow_dnnl.c", f"{_MATRIX_BYTES}:{_MATRIX_BYTES}"
    return with_variables(source, SLOW_PROBLEMS=problem, SLOW_PERCENT=str(percent))


def main() -> None:
    fast, slow = _slowed(0), _slowed(100)
    crashes = with_variables(ROOT / "tests" / "verify" / "faulty_dnnl.c", FAULT="aborts")
    broken = [fast + DOES_NOT_COMPILE, crashes, fast + LACKS_A_SYMBOL, fast + CRASHES_ON_LOAD]
    sources = [*[fast] * 4, *broken, fast, *[slow] * 3]
    planted = sources.index(slow)
    with tempfile.TemporaryDirectory() as folder:
        found, output = PlantedHistory(Path(folder), sources).follow_manual("A slowdown")
    print(output)
    print(f"The slowdown was planted in commit {planted}, and git found commit {found}.")
    sys.exit(0 if found == planted else 1)


if __name__ == "__main__":
    main()

"""Records and result files, for tests that need no library to make them."""

from benchpy.model.outcome import Timing
from benchpy.model.result import Result
from benchpy.model.run_info import RunInfo, targets_of
from benchpy.model.status import Status
from benchpy.report import Stream, deliver


def result(index=0, ms=1.0, status="passed", name="", **fields):
    usual = {
        "driver": "matmul",
        "problem": f"--matmul {index + 1}x4:4x4" + (f'_n"{name}"' if name else ""),
        "lib": "3.2",
        "isa": "avx2",
        "threads": 1,
        "impl": "brg:avx2",
        "time_ms": Timing(ms, median=ms * 1.5) if ms else None,
    }
    return Result(index=index, status=Status(status), name=name, **usual | fields)


def info_of(results, **fields):
    problems = len({each.index for each in results})
    return RunInfo(problems=problems, targets=targets_of(results), **fields)


def written(path, info, records):
    deliver(Stream(info, records, [path]))
    return path

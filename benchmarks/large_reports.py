"""Prints the seconds and the peak memory of `report` and `compare` on very large result files.

The files repeat the records of a small real run, each with a problem and times of its own. Half
of the problems are convolutions and half are products, and one result in a hundred is a failure.
"""

import argparse
import os
import pty
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from itertools import count, islice
from pathlib import Path
from random import Random

from benchpy import Session, parse_problem
from benchpy.model.outcome import Timing
from benchpy.model.records import replace
from benchpy.model.shard import Shard
from benchpy.store.codec import encode

SHARDS = [Shard(number, 4) for number in range(1, 5)]
CASES = {
    "verified": "report verified.jsonl",
    "timed": "report timed.jsonl",
    "isas": "report isas.jsonl",
    "shards": "report " + " ".join(f"shard{shard.number}.jsonl" for shard in SHARDS),
    "compare-verified": "compare verified.jsonl verified-new.jsonl",
    "compare-timed": "compare timed.jsonl timed-new.jsonl",
}
OUTPUTS = ("pipe", "terminal", "jsonl", "csv", "md", "html", "xml")
OPTIONS = [
    f"--dt={types} --attr-post-ops={post_ops}"
    for types in ("f32", "u8:s8:u8")
    for post_ops in ("", "relu", "sum+relu", "add:f32:per_oc", "sum+gelu_erf")
]
SHAPES_OF_A_BATCH = 500


def problems(options_per_shape):
    """Distinct lines with their names. As in a batch file, each shape meets several options."""
    for batch in count():
        driver, example = ("matmul", "2x3:3x4") if batch % 2 else ("conv", "ic3ih5oc4kh3")
        shapes = [shape(driver, batch + 1, n + 1) for n in range(SHAPES_OF_A_BATCH)]
        for options in OPTIONS[:options_per_shape]:
            start = parse_problem(f"--{driver} {options} {example}").options.text
            yield from ((driver, f"{start} {text}", name) for text, name in shapes)


def shape(driver, batch, number):
    name = f"model{batch}:layer{number}*{number % 3 + 1}"
    if driver == "matmul":
        return f'{number}x{8 * batch}:{8 * batch}x768_n"{name}"', name
    return f'mb8ic{8 * batch}ih28oc{number}oh28kh3ph1n"{name}"', name


def varied(result, rng, scale):
    """The result with other times."""
    if not result.time_ms:
        return result
    factor = scale * rng.lognormvariate(0, 0.03)
    times = [round(factor * getattr(result.time_ms, key), 7) for key in Timing.__struct_fields__]
    return replace(
        result,
        time_ms=Timing(*times),
        gflops=result.gflops * rng.lognormvariate(0, 0.5),
        gbps=result.gbps * rng.lognormvariate(0, 0.5),
        disturbed=None,
        stolen=None,
    )


def write_run(paths, run, failure, size, options_per_shape, seed=0):
    """A run like `run` with `size` results. Several paths get a shard each."""
    rng, scales, total = Random(seed), Random(0), size // len(run)
    shards = SHARDS if len(paths) > 1 else [None]
    with ExitStack() as stack:
        files = [stack.enter_context(path.open("w")) for path in paths]
        for file, shard in zip(files, shards, strict=True):
            own = shard.size(total) if shard else total
            file.write(encode(replace(run.info, problems=own, shard=shard)))
        for index, (driver, line, name) in enumerate(islice(problems(options_per_shape), total)):
            file = next(f for f, s in zip(files, shards, strict=True) if not s or s.has(index))
            scale, fails = 10 ** scales.uniform(0, 4), scales.random() < 0.01
            for result in run:
                if fails:
                    result = replace(failure, isa=result.isa, mode=result.mode)
                made = varied(result, rng, scale)
                file.write(
                    encode(replace(made, index=index, driver=driver, problem=line, name=name))
                )


def write_files(folder, size, options_per_shape):
    small = "conv", "--max-ms-per-prb=10 ic16ih5oc16kh3"
    with Session(isa="avx") as session:
        verified, timed = session.run(*small, mode="C"), session.run(*small)
        isas = session.run(*small, isa="sse41,avx")
        (failure,) = session.run("matmul", "--impl=ref --check-ref-impl=true 2x3:3x4", mode="C")
    for names, run, seed in [
        (["verified"], verified, 0),
        (["verified-new"], verified, 1),
        (["timed"], timed, 0),
        (["timed-new"], timed, 1),
        (["isas"], isas, 0),
        ([f"shard{shard.number}" for shard in SHARDS], timed, 0),
    ]:
        paths = [folder / f"{name}.jsonl" for name in names]
        write_run(paths, run, failure, size, options_per_shape, seed)


def measure(words, output, folder):
    """Seconds, CPU seconds and peak megabytes of one command."""
    command = [sys.executable, "-m", "benchpy", *words.split()]
    if output not in ("pipe", "terminal"):
        command += ["-o", f"output.{output}"]
    reading, writing = pty.openpty() if output == "terminal" else os.pipe()
    # Temporary files go to the folder, and output is buffered as it usually is.
    variables = os.environ | {"TMPDIR": str(folder), "PYTHONUNBUFFERED": ""}
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=writing, env=variables)
    os.close(writing)
    with suppress(OSError):  # so ends a terminal
        while os.read(reading, 1 << 20):
            pass
    os.close(reading)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{' '.join(command)} failed")
    for path in (*folder.glob("output.*"), *folder.glob("benchpy-*")):
        path.unlink()
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=500_000, help="in each run")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--outputs", nargs="+", choices=OUTPUTS, default=OUTPUTS)
    parser.add_argument(
        "--options-per-shape", type=int, choices=range(1, len(OPTIONS) + 1), default=len(OPTIONS)
    )
    parser.add_argument("--folder", type=Path, help="keep the files there, and use them again")
    parser.add_argument("--cpu", action="store_true", help="give CPU seconds, on a busy machine")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.folder or Path(temporary)).resolve()
        folder.mkdir(exist_ok=True)
        if not any(folder.iterdir()):
            write_files(folder, arguments.results, arguments.options_per_shape)
        print(f"| case | {' | '.join(arguments.outputs)} |")
        print("| --- " * (len(arguments.outputs) + 1) + "|")
        for case in arguments.cases:
            cells = []
            for output in arguments.outputs:
                seconds, cpu_seconds, megabytes = measure(CASES[case], output, folder)
                cells.append(
                    f"{cpu_seconds if arguments.cpu else seconds:.1f} s, {megabytes:.0f} MB"
                )
            print(f"| {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

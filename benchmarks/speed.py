"""Runs benchpy beside a real benchdnn, alternating, and prints ratios of whole-process figures.

BENCHDNN names the program. It must be linked to the library that --lib names. FOLDER holds
benchdnn's `inputs/` and the `verdicts/` whose problems make the last row.
The row `graph-ci` needs a benchdnn with its graph driver.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from benchpy import Session

BENCHPY = [sys.executable, "-m", "benchpy"]
RESNET = "--batch={inputs}/conv/shapes_resnet_50"
LARGE_PRODUCT = "4096x4096:4096x4096"
# The mode, the driver and its words.
WORK = {
    "resnet": ("C", "conv", f"--mb=50 {RESNET}"),
    "resnet-mb8": ("C", "conv", f"--mb=8 {RESNET}"),
    "resnet-bf16": ("C", "conv", f"--mb=50 --dt=bf16 {RESNET}"),
    "resnet-int8": ("C", "conv", f"--mb=50 --dt=u8:s8:u8 {RESNET}"),
    **{
        f"{driver}-ci": ("C", driver, f"--batch={{inputs}}/{driver}/test_{driver}_ci")
        for driver in ("conv", "pool", "bnorm", "softmax", "reduction", "graph")
    },
    "matmul-bf16": ("C", "matmul", f"--dt=bf16 {LARGE_PRODUCT}"),
    "matmul-int8": ("C", "matmul", f"--dt=u8:s8:u8 {LARGE_PRODUCT}"),
    "listing": ("L", "conv", "--batch={inputs}/conv/test_conv_ci"),
}
# Square products, of about 1 us to 100 ms.
LATENCIES = tuple(f"{n}x{n}:{n}x{n}" for n in (32, 64, 96, 192, 512, 1024, 2560))


def measure(command):
    """Seconds, and the peak megabytes of all processes together."""
    peaks, done, start = [0], threading.Event(), time.perf_counter()
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch():
        while not done.wait(0.1):
            with suppress(psutil.Error):
                peaks.append(sum(p.memory_info().rss for p in [process, *process.children()]))

    threading.Thread(target=watch).start()
    process.communicate()
    seconds = time.perf_counter() - start
    done.set()
    if process.returncode:
        print(f"  exit status {process.returncode}: {' '.join(command)}")
    return seconds, max(peaks) / 1e6


def compare(arguments, title, mode, jobs):
    """`jobs` are (driver, words), and their times add up."""
    times, peaks = defaultdict(list), defaultdict(float)
    for _ in range(arguments.rounds):
        for tool in ("benchdnn", "benchpy"):
            figures = [measure(command(arguments, tool, mode, *job)) for job in jobs]
            times[tool].append(sum(seconds for seconds, _ in figures))
            peaks[tool] = max(peaks[tool], *(peak for _, peak in figures))
    theirs, ours = median(times["benchdnn"]), median(times["benchpy"])
    memory = f"{peaks['benchdnn']:.0f} MB | {peaks['benchpy']:.0f} MB"
    print(
        f"| {title} | {theirs:.1f} s | {ours:.1f} s | {theirs / ours:.2f}x | {memory} |", flush=True
    )


def command(arguments, tool, mode, driver, words):
    if tool == "benchdnn":
        return [os.environ["BENCHDNN"], f"--mode={mode}", f"--{driver}", *words]
    return [*BENCHPY, driver, f"--mode={mode}", f"--lib={arguments.lib}", *words]


def verdict_batches(arguments, folder):
    """A batch file per driver, with runs of the recorded problems."""
    lines = defaultdict(list)
    for path in sorted((arguments.folder / "verdicts").glob("*.tsv.gz")):
        with gzip.open(path, "rt") as table:
            for number, row in enumerate(table):
                words = row.rstrip("\n").split("\t")[2].split()
                driver = next(word for word in words if "=" not in word)
                if number // 16 % arguments.every == 0 and driver != "--graph":
                    lines[driver[2:]].append(
                        " ".join(["--reset", *(w for w in words if w != driver)])
                    )
    for driver, batch in lines.items():
        (folder / driver).write_text("\n".join(batch))
        yield driver, [f"--batch={folder / driver}"]


def memory(arguments, folder):
    for count in (50_000, 500_000):
        # Distinct lines, but the same sizes in both runs, since fills and buffers grow with size.
        shapes = (f'{n % 25 + 1}x{n // 25 % 40 + 1}x3_n"{n}"' for n in range(count))
        (folder / "shapes").write_text("\n".join(shapes))
        words = [f"--output={folder}/{count}.jsonl", f"--batch={folder}/shapes"]
        seconds, peak = measure(command(arguments, "benchpy", "C", "shuffle", words))
        print(f"{count:,} problems: {seconds:.0f} s, {peak:.0f} MB", flush=True)


def api(arguments):
    """The medians of an import in a new interpreter, and of calls whose worker is warm."""
    for statement in ("import benchpy", "from benchpy import Session"):
        code = f"from time import perf_counter as now; t = now(); {statement}; print(now() - t)"
        runs = [subprocess.check_output([sys.executable, "-c", code]) for _ in range(7)]
        print(f"{statement}: {median(map(float, runs)) * 1e3:.1f} ms")
    with Session(arguments.lib, threads=1) as session:
        for driver, words in (("matmul", "4x8:8x2"), ("conv", "ic16ih5oc16kh3")):
            times = []
            for _ in range(500):
                start = time.perf_counter()
                assert session.run(driver, words, mode="C").verdict.passed
                times.append(time.perf_counter() - start)
            print(f"session.run of {driver} {words} in mode C: {median(times) * 1e3:.2f} ms")


def fidelity(arguments, cache):
    words = ["--mode=P", "--max-ms-per-prb=200", f"--cold-cache={cache}", "--matmul"]
    words += ["--perf-template=t,%-time%", *LATENCIES]
    tools = [os.environ["BENCHDNN"]], [*BENCHPY, f"--lib={arguments.lib}"]
    bound, minima = os.environ | {"OMP_PROC_BIND": "true"}, ([], [])
    for _ in range(max(arguments.rounds, 7)):
        for tool, found in zip(tools, minima, strict=True):
            out = subprocess.run([*tool, *words], env=bound, capture_output=True, text=True).stdout
            rows = [line[2:] for line in out.splitlines() if line.startswith("t,")]
            found.append([float(row) * 1000 for row in rows[-len(LATENCIES) :]])
    for i, shape in enumerate(LATENCIES):
        theirs, ours = (median(run[i] for run in found) for found in minima)
        print(f"| {shape} | {cache} | {theirs:.2f} us | {ours:.2f} us | {ours / theirs - 1:+.1%} |")


def main():
    names = [*WORK, "verdicts", "start", "api", "memory", "fidelity"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("work", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--lib", default="3.13")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--every", type=int, default=1, help="run a share of the verdicts' problems"
    )
    arguments = parser.parse_args()
    arguments.folder = arguments.folder.resolve()
    if {*WORK, "verdicts"}.intersection(arguments.work):
        print("| work | benchdnn | benchpy | speed-up | benchdnn's memory | benchpy's |")
    for name in arguments.work:
        if name == "verdicts":
            with tempfile.TemporaryDirectory() as folder:
                compare(arguments, name, "C", list(verdict_batches(arguments, Path(folder))))
        elif name == "start":
            for words in (["--help"], ["conv", f"--lib={arguments.lib}", "ic16ih5oc16kh3"]):
                seconds = median(measure([*BENCHPY, *words])[0] for _ in range(7))
                print(f"benchpy {' '.join(words)}: {seconds:.2f} s")
        elif name == "api":
            api(arguments)
        elif name == "memory":
            with tempfile.TemporaryDirectory() as folder:
                memory(arguments, Path(folder))
        elif name == "fidelity":
            fidelity(arguments, "none")
            fidelity(arguments, "all")
        else:
            mode, driver, text = WORK[name]
            words = [word.format(inputs=arguments.folder / "inputs") for word in text.split()]
            compare(arguments, name, mode, [(driver, words)])


if __name__ == "__main__":
    main()

"""Measures the gate's false alarms, catch rate and duration. Needs a C compiler.

Runs `benchpy gate` on 100 conv and matmul problems of about 10 us to 10 ms: with one library on
both sides, and against a forwarding library that slows half of the problems, or just one.
A slowdown is in every call, or with --every in a minority of them. Options after `--` go to the
gate, as in `--percent 5 -- --threshold 2.5`.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from statistics import median
from time import monotonic
from typing import NamedTuple

import click

from benchpy.libraries.discovery import find_library

# Only to spread the sizes: about what two AVX-512 cores do in a microsecond.
_OPERATIONS_PER_US, _BYTES_PER_US = 220e3, 80e3


class Problem(NamedTuple):
    driver: str
    descriptor: str
    key: str  # what slow_dnnl.c knows it by
    microseconds: float


def _candidate(rng: Random, driver: str) -> Problem:
    """Channels are multiples of 16, so that no layout pads the source or the destination."""
    if driver == "conv":
        mb, size, k = rng.choice((1, 1, 2, 4, 8)), rng.choice((7, 14, 28, 56)), rng.choice((1, 3))
        ic, oc = (16 * rng.choice((1, 2, 3, 4, 6, 8, 12, 16, 24, 32)) for _ in range(2))
        descriptor = f"mb{mb}ic{ic}ih{size}oc{oc}kh{k}ph{k // 2}"
        rows, weights = mb * size * size, ic * oc * k * k
    else:
        rows = rng.choice((1, 4, 16, 32, 64, 128, 256, 384, 512, 1024))
        ic, oc = (64 * rng.choice((1, 2, 3, 4, 6, 8, 12, 16, 24, 32)) for _ in range(2))
        descriptor, weights = f"{rows}x{ic}:{ic}x{oc}", ic * oc
    src, dst = 4 * rows * ic, 4 * rows * oc
    time = 2 * rows * weights / _OPERATIONS_PER_US + (src + dst + 4 * weights) / _BYTES_PER_US
    return Problem(driver, descriptor, f"{src}:{dst}", time)


def make_problems(count: int) -> list[Problem]:
    rng, problems = Random(0), dict[str, Problem]()
    while len(problems) < count:
        wanted = 10 * 1000 ** (len(problems) / (count - 1))
        found = _candidate(rng, ("conv", "matmul")[len(problems) % 2])
        if 0.85 < found.microseconds / wanted < 1.15:
            problems.setdefault(found.key, found)
    return list(problems.values())


def build_slow_library(real: Path, folder: Path) -> Path:
    built, source = folder / "libslow.so", Path(__file__).with_name("slow_dnnl.c")
    link = ["-Wl,--no-as-needed", str(real), f"-Wl,-rpath,{real.parent}", "-ldl"]
    subprocess.run(["cc", "-shared", "-fPIC", "-O2", source, "-o", built, *link], check=True)
    return built


@contextmanager
def busy_cores(count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for core in sorted(os.sched_getaffinity(0))[:count]:
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: 0"]))
            stack.callback(process.kill)
            os.sched_setaffinity(process.pid, {core})
        yield


def _schedule(
    clean: int, many: int, single: int, percents: Sequence[int]
) -> Iterator[tuple[str, int]]:
    """Scenarios are spread evenly, so that a benchmark cut short has some of each."""
    counts = {("clean", 0): clean}
    for percent in percents:
        counts["many", percent], counts["single", percent] = many, single
    places = [(i / runs, scenario) for scenario, runs in counts.items() for i in range(runs)]
    return (scenario for _, scenario in sorted(places))


def _gate(words: list[str], variables: dict[str, str], output: Path) -> list[dict]:
    output.unlink(missing_ok=True)
    command = [sys.executable, "-m", "benchpy", "gate", *words, "-o", str(output)]
    # Workers find their bytecode cached, as they do in an installed package.
    variables = variables | {"PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode not in (0, 1) or "Traceback" in done.stderr:
        raise click.ClickException(done.stderr)
    records = map(json.loads, output.read_text().splitlines())
    return [record for record in records if record["type"] == "comparison"]


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--lib", default="3.13", help="A oneDNN 3 library.")
@click.option("--clean", default=20, help="Runs with the same library on both sides.")
@click.option("--many", default=2, help="Runs with half the problems slowed, for each slowdown.")
@click.option("--single", default=4, help="Runs with one problem slowed, for each slowdown.")
@click.option("--percent", "percents", multiple=True, default=[10, 20], help="The slowdowns.")
@click.option("--every", default=1, help="Put the whole slowdown into one call of so many.")
@click.option("--busy", default=0, help="The cores that another process keeps busy meanwhile.")
@click.option("--minutes", type=float, help="Start no run after this time.")
@click.option("--problems", "count", default=100, help="The number of problems.")
@click.option("--seed", default=0, help="Chooses the slowed problems.")
@click.argument("gate_options", nargs=-1)
def main(lib, clean, many, single, percents, every, busy, minutes, count, seed, gate_options):
    problems, rng, real, began = make_problems(count), Random(seed), find_library(lib), monotonic()
    totals, seconds = defaultdict(Counter), defaultdict(list)
    with tempfile.TemporaryDirectory() as name, busy_cores(busy):
        folder = Path(name)
        slow, suite = build_slow_library(real, folder), folder / "suite.yaml"
        runs = [{"driver": p.driver, "problems": p.descriptor} for p in problems]
        suite.write_text(json.dumps({"runs": runs}))
        for scenario, percent in _schedule(clean, many, single, percents):
            if minutes and monotonic() - began > minutes * 60:
                break
            slowed = rng.sample(range(count), {"many": count // 2, "single": 1}.get(scenario, 0))
            keys = ",".join(problems[index].key for index in slowed)
            words = [f"--base={real}", f"--new={slow if slowed else real}", str(suite)]
            variables = {"SLOW_PERCENT": str(percent), "SLOW_EVERY": str(every)}
            variables, start = variables | {"SLOW_PROBLEMS": keys}, monotonic()
            found = _gate([*words, *gate_options], variables, folder / "gate.jsonl")
            title = f"{scenario} {percent}%" if slowed else scenario
            seconds[title].append(monotonic() - start)
            blocked = {c["index"] for c in found if c["blocks"]}
            figures = {
                "slowed": len(slowed),
                "caught": len(blocked.intersection(slowed)),
                "false alarms": len(blocked.difference(slowed)),
                "inconclusive": sum(c["verdict"] == "inconclusive" for c in found),
            }
            totals[title].update(figures)
            times = [c["base_ms"] for c in found if c["base_ms"]]
            print(
                f"{title:11} {seconds[title][-1]:5.1f} s, {_listed(figures)}, most pairs "
                f"{max(c['pairs'] for c in found)}, "
                f"problems {min(times):.3g} to {max(times):.3g} ms",
                flush=True,
            )
            for c in found:
                if (c["index"] in slowed) != (c["index"] in blocked):
                    told = f"{c['verdict']} {c['ratio']} {c['interval']} after {c['pairs']} pairs"
                    print(f"    {c['problem']}: {told}", flush=True)
    print()
    for title, figures in totals.items():
        rate = f" ({figures['caught'] / figures['slowed']:.1%} caught)" if figures["slowed"] else ""
        spent = f"median {median(seconds[title]):.0f} s, longest {max(seconds[title]):.0f} s"
        print(f"{title:11} {len(seconds[title])} runs, {spent}; {_listed(figures)}{rate}")


def _listed(figures: dict[str, int]) -> str:
    return ", ".join(f"{name} {value}" for name, value in figures.items())


if __name__ == "__main__":
    main()

"""Counts the results that are marked `disturbed`: on a quiet machine, and with every core busy.

Run nothing else meanwhile. Each row times the same problems in the usual way. Its slowdown is the
geometric mean of the median times over those of the quiet row.
"""

import os
from statistics import geometric_mean

import click
from gate import busy_cores

from benchpy import Result, Session

_PROBLEMS = (
    ("conv", "--batch resnet50 --batch mobilenet_v2"),
    ("matmul", "--batch bert_base 4x4:4x4 32x32:32x32 64x64:64x64 1x2048:2048x2048"),
    ("eltwise", "--alg=relu,gelu_tanh 64 64x1024 1024x4096"),
)
_FAR_TOO_LONG = 1.5


def timed(session: Session, **targets: list[int] | list[str]) -> list[Result]:
    runs = (session.run(driver, words, mode="P", **targets) for driver, words in _PROBLEMS)
    return [result for run in runs for result in run if result.time_ms]


@click.command(help=__doc__)
@click.option("--lib", default="3.13")
@click.option("--rounds", default=3, help="Of the quiet machine.")
def main(lib: str, rounds: int) -> None:
    cores = len(os.sched_getaffinity(0))
    lineups = {
        "1 thread": {"threads": [1]},
        f"{cores} threads": {"threads": [cores]},
        "2 ISAs in turns": {"threads": [cores], "isa": ["avx", "avx2"]},
    }
    print("| timing | busy processes | results | disturbed | slowdown | 1.5x slower, unmarked |")
    print("| --- | --- | --- | --- | --- | --- |")
    with Session(lib) as session:
        for name, targets in lineups.items():
            quiet = [timed(session, **targets) for _ in range(rounds)]
            with busy_cores(cores):
                loaded = [timed(session, **targets)]
            for processes, runs in ((0, quiet), (cores, loaded)):
                pairs = [pair for run in runs for pair in zip(quiet[0], run, strict=True)]
                ratios = [new.time_ms.typical / old.time_ms.typical for old, new in pairs]
                marks = [bool(new.disturbed) for _, new in pairs]
                missed = sum(
                    r > _FAR_TOO_LONG and not m for r, m in zip(ratios, marks, strict=True)
                )
                share = f"{sum(marks)} ({sum(marks) / len(marks):.1%})"
                slowdown = f"{geometric_mean(ratios):.2f}x"
                print(f"| {name} | {processes} | {len(marks)} | {share} | {slowdown} | {missed} |")


if __name__ == "__main__":
    main()

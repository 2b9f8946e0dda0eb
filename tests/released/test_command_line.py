"""The released text of the drop-in, and the released exit statuses."""

import re
from pathlib import Path

import pytest

from tests.support import benchpy

FILES = Path(__file__).with_name("files")
TRANSCRIPTS = re.findall(r"(?ms)^\$ (.*?)\n(.*?)^exit (\d+)$", (FILES / "dropin.txt").read_text())
VARYING = r"\(\d+ ms\)|(?<=\(ms\):)\S+|[\d.]+s\b|(?<=s )\(\d+%\)|(?<=worker has )[\d.]+"
ESTIMATE = r"(?<=needs about )[\d.,]+"
FAILING = "--impl=ref --check-ref-impl=true 2x3:3x4"


@pytest.mark.parametrize(("line", "text", "status"), TRANSCRIPTS, ids=range(len(TRANSCRIPTS)))
def test_the_dropins_text(line, text, status):
    run = benchpy("--isa=sse41 --threads=1", line)
    found = re.sub(VARYING, "#", run.out)
    assert (re.sub(ESTIMATE, "#", found), run.code) == (re.sub(ESTIMATE, "#", text), int(status))


def test_the_dropins_csv_templates():
    released = dict(map(str.split, (FILES / "csv_templates.txt").read_text().splitlines()))
    words = [f"--{driver} --batch=smoke" for driver in released]
    out = benchpy("--mode=P --start=99999 --perf-template=csv", *words).out
    templates = list(released.values())
    changes = [t for t, before in zip(templates, ["", *templates], strict=False) if t != before]
    assert re.findall(r"Template entries: (.*)", out) == changes


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("matmul --mode=C 2x3:3x4", 0),
        ("matmul --mode=S 2x3:3x4", 0),
        ("matmul --mode=L --lib=absent 2x3:3x4", 0),
        ("matmul --mode=C --dt=f32,f8_e5m2 2x3:3x4", 0),
        ("matmul --mode=C --dt=f32,f8_e5m2 --fail-on=unsupported 2x3:3x4", 1),
        ("matmul --mode=C --dt=f8_e5m2 2x3:3x4", 1),
        (f"matmul --mode=C {FAILING}", 1),
        ("matmul --mode=C --shard=2/2 2x3:3x4", 0),
        ("matmul --mode=C --shard=1/2 2x3:3x4", 0),
        ("matmul 2x3:4x4", 2),
        ("matmul", 2),
        ("matmull 2x3:3x4", 2),
        ("run suite.yaml", 0),
        ("run absent.yaml", 2),
        ("report run.jsonl", 0),
        ("report shard1.jsonl", 1),
        ("report absent.jsonl", 2),
        ("compare shard1.jsonl shard1.jsonl", 0),
        ("compare run.jsonl shard1.jsonl", 1),
        ("compare model.log model.log", 0),
        ("gate --base=bundled --new=bundled --mode=C matmul 2x3:3x4", 0),
        (f"gate --base=bundled --new=bundled --mode=C matmul {FAILING}", 1),
        ("replay model.log --mode=C", 0),
        ("replay shapes", 2),
        ("explain matmul 2x3:3x4", 0),
        ("explain matmul --impl=none 2x3:3x4", 1),
        ("fuzz sum --count=2 --stag=abx --dtag=abx --sdt=f32:f32 --isa=avx2", 0),
        ("shrink matmul 2x3:3x4", 0),
        (f"shrink matmul {FAILING}", 1),
        ("info", 0),
        ("libs", 0),
        ("libs remove 0.1", 2),
        ("--version", 0),
    ],
)
def test_exit_statuses(line, status):
    assert benchpy(line).code == status

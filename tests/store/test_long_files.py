"""Stored runs pass through `report` and `compare` without being held in memory."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchpy import Session
from benchpy.model.records import replace
from benchpy.store import spool
from benchpy.store.codec import encode
from benchpy.store.spool import Spool
from tests.support import COMMAND, environment


@given(st.lists(st.text(st.characters()), max_size=30), st.randoms())
def test_a_spool_gives_back_what_it_took_in_any_order(texts, rng):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spool, "_BYTES_IN_MEMORY", 20)
        kept = Spool()
        for position, text in enumerate(texts):
            assert kept.append(text) == position
            earlier = rng.randint(0, position)
            assert kept[earlier] == texts[earlier]
        assert list(kept) == texts and len(kept) == len(texts)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Runs of 1,000 and of 21,000 timed results, by their sizes."""
    with Session(threads=1) as session:
        run = session.run("matmul", "2x3:3x4", fix_times_per_prb=5)
    folder = tmp_path_factory.mktemp("long")
    for size in (1000, 21_000):
        results = (replace(run[0], index=n, problem=f"--matmul {n + 1}x3:3x4") for n in range(size))
        header = replace(run.info, problems=size)
        (folder / f"{size}.jsonl").write_text("".join(map(encode, [header, *results])))
    return folder


def peak_bytes(words, folder):
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, *COMMAND, *words.split()]
    return 1024 * int(subprocess.check_output(command, cwd=folder, env=environment()))


@pytest.mark.parametrize("command", ["report {0}.jsonl", "compare {0}.jsonl {0}.jsonl"])
def test_a_result_takes_far_less_memory_than_its_rows_in_all_formats(files, command):
    words = f"{command} -o o.md -o o.xml -o o.html -o o.jsonl"
    short, long = (peak_bytes(words.format(size), files) for size in (1000, 21_000))
    assert (long - short) / 20_000 < 1200

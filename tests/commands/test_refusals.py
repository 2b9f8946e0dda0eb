"""Bad input and bad surroundings get one clear line, and nothing is lost."""

import gzip
import os
import select
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests.support import COMMAND, ROOT, benchpy, environment, recorded

LOG = (ROOT / "tests" / "released" / "files" / "model.log").read_bytes()
GATE = "gate --base=bundled --new=3.13 --mode=C"


@pytest.fixture(autouse=True)
def among_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("shapes.csv").write_text("2x3:3x4")
    Path("outer").write_text("--batch=shapes.csv")
    Path("suite.yaml").write_text("runs: [{driver: matmul, batch: shapes.csv}]")
    Path("link.md").symlink_to("shapes.csv")
    Path("comments").write_text("# none yet\n")
    Path("model.log").write_bytes(LOG)
    Path("model.gz").write_bytes(gzip.compress(LOG))
    Path("wide.log").write_bytes(LOG.decode().encode("utf-16"))
    Path("half.log").write_bytes(LOG + LOG.decode().encode("utf-16"))
    aliases = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12))
    Path("aliases.yaml").write_text("a0: &a0 x\n" + "".join(aliases))
    np.savez("empty.npz")
    np.savez("zeros.npz", src=np.zeros((4, 4)))
    Path("corrupt.npz").write_bytes(Path("zeros.npz").read_bytes()[:100])


def in_shell(line, **variables):
    """`benchpy` in the line stands for the command."""
    line = line.replace("benchpy", shlex.join(COMMAND))
    env = environment(**variables)
    return subprocess.run(
        ["bash", "-c", line], capture_output=True, text=True, env=env, timeout=300
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("matmul --batch shapes.csv -o shapes.csv", "would overwrite the input"),
        ("matmul --batch outer -o link.md", "would overwrite the input"),
        ("--matmul --batch=outer -o shapes.csv", "would overwrite the input"),
        (f"{GATE} matmul --batch shapes.csv -o shapes.csv", "would overwrite the input"),
        ("run suite.yaml -o shapes.csv", "would overwrite the input"),
        ("shrink matmul --data zeros.npz 4x4:4x4 -o zeros.npz", "would overwrite the input"),
        ("shrink matmul --data nope.npz 2x4:4x3", "nope.npz: No such file"),
        ("fuzz matmul --count=3 --data nope.npz", "--data nope.npz"),
        ("matmul --data empty.npz 2x4:4x3", "empty.npz holds no input array"),
        ("matmul --data corrupt.npz 4x4:4x4", "corrupt.npz is no .npy or .npz file"),
        ("matmul --attr-post-ops=dw:k3s1p1 2x3:3x2", "only conv can fuse"),
        ("conv --attr-scales=dst:common:inf ic8ih5oc8kh3", "not a finite number"),
        ("pool --attr-post-ops=add:f32:1:grouped ic2iw4kw2", "pool has no --grouped"),
        ("bnorm ic32iw9eps1e309", "field 'eps'"),
        ("conv --timeout 1 ic19ih7oc21oh7kh2147483647ph1", "at most 16,777,216 taps"),
        ("run aliases.yaml", "at most 2,000,000 characters"),
        (f"matmul '--match=^.*(a|aa)*[cd]$' 2x2:2x2_n{'a' * 99}b", "takes over 1 s"),
        ("matmul --batch ~nosuchuser/x", "no such file"),
        ("matmul --lib ~nosuchuser/x 2x2:2x2", "no library at"),
        ("matmul --data ~nosuchuser/x 2x2:2x2", "No such file"),
        ("replay model.gz", "unpack it with gzip"),
        ("replay wide.log", "wide.log:1: this text is UTF-16"),
        ("compare model.log half.log", "this text is UTF-16"),
        ("conv --batch comments", "no descriptor in comments"),
        ("matmul --mb=1,2 2x2:2x2", "matmul has no --mb; see"),
        ("conv --batch model.log", "use: benchpy replay model.log"),
        ("libs install 0.7", "it offers "),
    ],
)
def test_bad_input_is_refused_in_one_line(words, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = benchpy(words)
    assert (run.code, run.out, run.err.count("\n")) == (2, "", 1), run.err
    assert message in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_array_is_used_under_the_name_that_it_is_given():
    assert recorded("matmul --mode=C --data wei=zeros.npz 2x4:4x4").statuses == ["mistrusted"]


def test_a_file_called_smoke_changes_nothing_that_fuzz_draws():
    before = benchpy("fuzz binary --mode=L --count=20").out
    Path("smoke").write_text("4x4:4x4")
    assert benchpy("fuzz binary --mode=L --count=20").out == before != ""


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("benchpy matmul 2x2:2x2 > /dev/full", "No space left"),
        ("benchpy --matmul 2x2:2x2 > /dev/full", "No space left"),
        ("benchpy info > /dev/full", "No space left"),
        ("benchpy matmul 2x2:2x2 >&-", "standard output is closed"),
        ("ulimit -n 24; benchpy conv --jobs=100 --mode=C --batch=smoke", "try fewer --jobs"),
    ],
)
def test_bad_surroundings_end_a_run_with_one_line(line, message):
    done = in_shell(line, BENCHPY_LIB="3.13")
    *_, last = done.stderr.splitlines()
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert last.startswith("error: ") and message in last


def test_a_closed_or_full_standard_error_hides_no_exit_status():
    assert in_shell("benchpy matmul --mode=L 2x2:2x2 2>&-").stdout == "--matmul 2x2:2x2\n"
    assert in_shell("benchpy matmul 2x2:3x3 2> /dev/full").returncode == 2


def test_an_ascii_terminal_gets_a_table_and_escaped_names():
    ours, theirs = os.openpty()
    command = [*COMMAND, "matmul", "--mode=C", "2x2:2x2_n層"]
    done = subprocess.run(command, stdout=theirs, env=environment(PYTHONIOENCODING="ascii"))
    text = os.read(ours, 1 << 16).decode("ascii")
    assert done.returncode == 0 and "\\u5c64" in text and "------" in text


def test_a_buffer_that_cannot_be_allocated_is_skipped():
    done = in_shell("ulimit -v 3000000; benchpy eltwise --alg=relu 1000x1000x1000 9 -o r.csv")
    rows = Path("r.csv").read_text().splitlines()[1:]
    assert (done.returncode, [row.split(",")[7] for row in rows]) == (0, ["skipped", "passed"])


def test_a_worker_that_is_stopped_from_outside_is_given_up():
    words = ["matmul", "--mode=P", "--max-ms-per-prb=1000", "2x2:2x2", "3x3:3x3"]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *words], env=environment(), **streams) as process:
        next(line for line in process.stdout if line.startswith("unchecked"))
        while not select.select([process.stderr], [], [], 0.1)[0]:
            for worker in psutil.Process(process.pid).children():
                with suppress(psutil.NoSuchProcess):
                    worker.send_signal(signal.SIGSTOP)
        out, err = process.communicate(timeout=300)
    assert "was stopped from outside" in err and "3x3:3x3" in out


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("matmul --attr-post-ops=add:f32:1:abcd 2x3:3x2", "skipped", "operand: tag abcd has 4"),
        ("matmul --attr-dropout=0.5:1:abc 2x3:3x2", "skipped", "dropout mask: tag abc has 3"),
        (f"pool --alg=avg_np ic1iw9ow{2**63 - 1}kw2pw0", "skipped", "wholly in the padding"),
        (f"pool --alg=avg_np ic1iw{2**62}kw2", "skipped", "GiB of memory"),
        ("conv ic1ih9oc1oh5kh3sh2147483647ph0", "passed", ""),
        (f"binary {2**63 - 1}x4:1x4", "skipped", "out of memory"),
        ("lrn ic3iw9ls2147483647", "passed", ""),
    ],
)
def test_an_odd_problem_is_no_error_and_does_not_stall(words, status, cause):
    (result,) = recorded(words, "--mode=C --lib=3.13").results
    assert result["status"] == status and cause in result["reason"], result

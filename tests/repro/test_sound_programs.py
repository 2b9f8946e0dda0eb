"""Programs of every driver build without warnings, and end as benchpy does on the real library."""

from collections import Counter

import pytest

from benchmarks import programs
from benchpy import Session, Status
from benchpy.drivers import driver_summaries
from benchpy.runner.compiling import try_program
from tests.ukernel import newest_library_for

# What the harness has code of its own for, and a slice of the smoke problems may lack.
SPECIAL = [
    "--matmul --encoding=csr+0.5:: 4x16:16x8",
    "--matmul --stag=ab --wtag=ba --dtag=ab --runtime_dims_masks=1:2 4x16:16x8",
    "--matmul --attr-scales=wei:per_oc --strides=::9x1 4x16:16x8",
    "--matmul --dt=f32:f32:f8_e4m3 --attr-scales=dst:mx:e8m0:1x32 2x4:4x32",
    "--matmul --attr-dropout=0.5:12345678901234567:abx:7:true 4x16:16x8",
    "--matmul --ctx-init=2 --ctx-exe=1 --impl=ref 4x16:16x8",
    "--conv --dt=s8:s8:f32 --attr-zero-points=src:common:3 ic8ih5oc8kh3",
    "--conv --attr-post-ops=dw:k3s1p1 ic8ih5oc8kh1",
    "--reorder --sdt=f32 --ddt=s8 --stag=ab --dtag=ba --oflag=s8s8_comp:1+zp_comp:1 8x6",
    "--reorder --sdt=f32 --ddt=s4 --stag=ab --dtag=ba 6x4",
    "--eltwise --alg=relu --inplace=true --offset=src:32 2x16",
    "--pool --dir=BWD_D --alg=max mb1ic3ih5kh2",
    "--rnn --cfg=u8u8u8f32 --alg=VANILLA_LSTM l1t2mb2sic4",
    "--rnn --prop=BWD_DW --alg=VANILLA_LSTM l1t2mb2sic4",
    "--gemm --pack=ab 8x16:16x4",
]


@pytest.fixture(scope="module")
def session():
    with Session(threads=2, jobs=1) as opened:
        yield opened


@pytest.mark.parametrize("driver", driver_summaries())
def test_a_slice_of_the_smoke_problems(session, driver):
    endings = list(programs.smoke(session, newest_library_for(driver), (driver,), step=60))
    assert set(endings) == {("programs that pass", "")}


@pytest.mark.parametrize("line", SPECIAL)
def test_what_needs_more_of_the_harness(session, line):
    repro = session.repro(line, lib="3.13", force=True)
    assert "every check holds" in repro.decisive.trial.output, repro.decisive.trial.output


def test_a_program_asks_each_version_for_its_layouts(session):
    problem = "--conv --dir=BWD_WB mb2ic19ih6oc21kh3"
    old, new = (session.repro(problem, lib=lib, force=True) for lib in ("bundled", "3.13"))
    assert try_program(old.program, new.target.library).status is Status.PASSED
    assert try_program(new.program, old.target.library).status is Status.PASSED


@pytest.mark.parametrize(
    ("lib", "bugs"),
    [
        ("3.13", ("lnorm-rms-backward", "concat", "graph", "reduction")),
        ("bundled", ("reorder-zero-points-dropped",)),
    ],
)
def test_a_slice_of_the_known_bugs(session, lib, bugs):
    endings = list(programs.known(session, lib, bugs))
    assert [complaint for _, complaint in endings if complaint] == []
    counts = Counter(ending for ending, _ in endings)
    assert counts["programs that fail as benchpy does"] >= 2
    assert lib == "3.13" or counts["of these, programs that pass on a mended version"]

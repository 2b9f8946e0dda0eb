"""The catalogue's format, and each condition under which a failure is taken for a known bug."""

import re

import pytest

from benchmarks.catalogue_checks import read_catalogue
from benchpy.drivers import parse_problem
from benchpy.known_bugs.recognition import covers_version, recognised
from benchpy.model.errors import InputError
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.outcome import Outcome
from benchpy.model.settings import Settings
from benchpy.model.target import LibraryInfo, Target
from benchpy.parsers.words import BUNDLED_INPUTS

LINE = "--lnorm --dir=BWD_DW --flags=M 2x3"
ENTRY = f"""
[[bug]]
id = "lnorm-one"
class = "wrong result"
summary = "It is wrong."
confirmed = "By calculation."

[[bug.case]]
problem = "{LINE}"
isa = "avx2"
threads = 1
fails = ["3.11.1", "3.13.4"]
impl = "jit:avx2"
faults = ["wrong_result"]
tensor = "diff_src"
"""


@pytest.fixture
def catalogue(tmp_path):
    def read(text):
        (tmp_path / "bugs.toml").write_text(text)
        return read_catalogue([tmp_path / "bugs.toml"])

    return read


def taken_for(
    bugs,
    line=LINE,
    version="3.13.4",
    isa="avx2",
    threads=1,
    impl="jit:avx2",
    kind="wrong_result",
    tensor="diff_src",
    call="",
    answer="",
    also=(),
    **settings,
):
    target = Target(LibraryInfo(version, "libdnnl.so", version), isa, threads)
    others = tuple(Fault(FaultKind(kind), name) for kind, name in also)
    fault = Fault(FaultKind(kind), tensor, call=call, answer=answer, also=others)
    outcome = Outcome(impl=impl).failed_with(fault)
    bug = recognised(parse_problem(line), target, Settings(**settings), outcome, bugs)
    return bug and bug.id


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"line": f'{LINE}_n"layer*3"'},
        {"isa": "avx512_core", "impl": "jit:avx512_core"},
        {"line": LINE.replace(" 2x3", " --attr-scratchpad=user 2x3")},
        {"kind": "nan"},
        {"version": "3.12.0"},
        {"threads": 8},
        {"seed": 5, "check": ("leaks",)},
    ],
)
def test_what_does_not_matter(catalogue, change):
    assert taken_for(catalogue(ENTRY), **change) == "lnorm-one"


@pytest.mark.parametrize(
    "change",
    [
        {"line": "--lnorm --dir=BWD_DW --flags=M 2x4"},
        {"line": "--lnorm --dir=BWD_DW 2x3"},
        {"line": "--lnorm --dir=BWD_DW --dt=bf16 --flags=M 2x3"},
        {"line": "--softmax 2x3"},
        {"version": "3.13.5"},
        {"isa": "asimd"},
        {"impl": "simple:any"},
        {"impl": ""},
        {"kind": "unwritten"},
        {"tensor": "diff_scale"},
        {"also": [("wrong_result", "diff_scale")]},
        {"also": [("dirty_padding", "diff_src")]},
        {"fill": "special"},
        {"data": "mine.npz"},
        {"nth_impl": 2},
    ],
)
def test_any_other_difference_makes_a_failure_new(catalogue, change):
    assert taken_for(catalogue(ENTRY), **change) is None


def test_each_further_fault_must_be_listed(catalogue):
    bugs = catalogue(ENTRY + 'also = { wrong_result = ["diff_scale", "diff_shift"] }')
    assert taken_for(bugs) and taken_for(bugs, also=[("nan", "diff_shift")])
    assert not taken_for(bugs, also=[("nan", "diff_shift"), ("unwritten", "diff_scale")])
    assert not taken_for(bugs, tensor="diff_scale")
    of_any_tensor = catalogue(ENTRY.replace('tensor = "diff_src"', ""))
    assert not taken_for(of_any_tensor, also=[("wrong_result", "diff_scale")])


def test_two_bugs_may_share_a_problem(catalogue):
    second = ENTRY.replace("one", "two").replace("diff_src", "diff_scale")
    also = [("wrong_result", "diff_scale")]
    assert taken_for(catalogue(second + ENTRY), also=also) == "lnorm-one"
    assert not taken_for(catalogue(second.replace("2x3", "2x4") + ENTRY), also=also)


@pytest.mark.parametrize(
    ("line", "impl", "tensor", "bug"),
    [
        ("--lrn --dir=BWD_D --dt=bf16 --tag=axb ic40ih3", "lrn_jit", "diff_src", "lrn-bf16"),
        ("--lrn --dir=BWD_D --dt=bf16 --tag=axb ic48ih3", "lrn_jit", "diff_src", None),
        ("--lrn --dir=BWD_D --dt=bf16 --tag=axb ic9ih3", "lrn_jit", "diff_src", None),
        ("--rnn --cfg=bf16 --alg=VANILLA_GRU l2t2mb3sic50", "ref", "dst_layer", "rnn-gru-bf16"),
        ("--rnn --cfg=bf16 --alg=VANILLA_GRU l2t2mb3sic80", "ref", "dst_layer", None),
        ("--rnn --cfg=bf16f32 --alg=VANILLA_GRU l2t2mb3sic50", "ref", "dst_layer", None),
        ("--lnorm --dir=BWD_D --dt=bf16 --flags=M 9x70", "jit:uni", "diff_src", "lnorm-rms"),
        ("--lnorm --dir=BWD_D --dt=bf16 --flags=GM 9x70", "jit:uni", "diff_src", None),
    ],
)
def test_the_bundled_entries_for_bf16_end_where_their_bugs_do(line, impl, tensor, bug):
    found = taken_for(None, line, isa="avx512_core_amx", threads=8, impl=impl, tensor=tensor)
    assert found.startswith(bug) if bug else found is None


def test_versions_between_two_that_fail_are_covered_and_no_others(catalogue):
    seen = 'fails = ["3.13.4", "3.2.0", "3.11.1"]\npasses = ["2.6.3", "3.9.2"]'
    (case,) = catalogue(re.sub("fails = .*", seen, ENTRY))[0].cases
    covered = ["3.2.0", "3.11.1", "3.11.2", "3.12.0", "3.13.1", "3.13.4"]
    others = ["2.6.3", "3.1.0", "3.2.1", "3.9.2", "3.10.0", "3.11.0", "3.13.10", "3.14.0"]
    assert [version for version in covered + others if covers_version(case, version)] == covered


def test_varies_frees_only_what_it_names(catalogue):
    bugs = catalogue(ENTRY + 'varies = { shape = "2x.*", flags = "C?M", fill = "normal" }')
    assert taken_for(bugs, "--lnorm --dir=BWD_DW --flags=CM 2x9", fill="normal")
    for words in ("--flags=CHM 2x9", "--flags=M 12x9", "--flags=M --inplace=true 2x3"):
        assert not taken_for(bugs, f"--lnorm --dir=BWD_DW {words}")
    assert not taken_for(bugs, fill="special")


def test_others_frees_neither_the_shape_nor_the_fill_nor_a_named_option(catalogue):
    bugs = catalogue(ENTRY + 'varies = { flags = "M", dt = "", others = ".*" }')
    assert taken_for(bugs, "--lnorm --dir=BWD_D --flags=M --inplace=true 2x3")
    for words in ("--flags=M 2x4", "2x3", "--dt=bf16 --flags=M 2x3"):
        assert not taken_for(bugs, f"--lnorm --dir=BWD_D {words}")
    assert not taken_for(bugs, fill="normal")


def test_limits_on_the_target(catalogue):
    entry = ENTRY.replace("threads = 1", "threads = 4") + 'varies = { others = ".*" }\n'
    for limits, expected in (("", [4, 9]), ("min_threads = 2\nmax_threads = 4", [2, 4])):
        bugs = catalogue(entry + limits)
        assert [n for n in (1, 2, 4, 9) if taken_for(bugs, threads=n)] == expected
    assert not taken_for(bugs, LINE.replace(" 2x3", " --ctx-exe=1 2x3"), threads=4)
    bugs = catalogue(ENTRY + 'isas = "avx2?"')
    assert [isa for isa in ("sse41", "avx", "avx2_vnni") if taken_for(bugs, isa=isa)] == ["avx"]


def test_a_case_past_avx2_needs_its_isa(catalogue):
    bugs = catalogue(ENTRY.replace('isa = "avx2"', 'isa = "avx512_core_vnni"'))
    isas = ["avx2", "avx512_core", "avx512_core_vnni", "avx10_2", "Intel AVX 11"]
    assert [isa for isa in isas if taken_for(bugs, isa=isa)] == isas[2:4]


def test_a_crash_must_have_the_phase_and_signal(catalogue):
    entry = ENTRY.replace('"wrong_result"', '"crash"').replace('tensor = "diff_src"', "")
    bugs = catalogue(entry + 'call = "execution"\nanswer = ["SIGSEGV", "SIGBUS"]')
    assert taken_for(bugs, kind="crash", call="execution", answer="SIGBUS")
    assert not taken_for(bugs, kind="crash", call="creation", answer="SIGBUS")
    assert not taken_for(bugs, kind="crash", call="execution", answer="SIGABRT")


def test_a_case_needs_its_settings(catalogue):
    bugs = catalogue(ENTRY + 'settings = "--fill=special --check=cache"')
    assert taken_for(bugs, fill="special", check=("cache", "leaks"))
    assert not taken_for(bugs, fill="special") and not taken_for(bugs, check=("cache",))


def test_a_case_may_need_its_very_data(catalogue):
    bugs = catalogue(ENTRY + "only_default_seed = true")
    assert taken_for(bugs) and not taken_for(bugs, seed=1)


def test_a_bug_of_the_librarys_own_scratchpad_needs_that(catalogue):
    bugs = catalogue(ENTRY + 'settings = "--check=own-scratchpad"')
    with_users = LINE.replace(" 2x3", " --attr-scratchpad=user 2x3")
    assert taken_for(bugs, check=("own-scratchpad",))
    assert not taken_for(bugs, with_users, check=("own-scratchpad",))


def test_a_bug_with_the_very_problem_beats_a_wider_one(catalogue):
    wider = ENTRY.replace("one", "wide").replace("2x3", "1x1") + 'varies = { shape = ".*" }\n'
    bugs = catalogue(wider + ENTRY)
    assert taken_for(bugs) == "lnorm-one"
    assert taken_for(bugs, LINE.replace("2x3", "5x5")) == "lnorm-wide"


def test_a_users_graph_is_not_taken_for_a_bundled_one(catalogue, tmp_path, monkeypatch):
    line = "--graph --case=graphs/mean.json"
    bugs = catalogue(ENTRY.replace(LINE, line))
    assert taken_for(bugs, line)
    (tmp_path / "graphs").mkdir()
    other = (BUNDLED_INPUTS / "graph/graphs/conv_relu.json").read_text()
    (tmp_path / "graphs/mean.json").write_text(other)
    monkeypatch.chdir(tmp_path)
    assert not taken_for(bugs, line)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[[bug]]", "[[bug]", r"bugs.toml: .*line 2"),
        ("[[bug]]", ENTRY + "[[bug]]", "bug lnorm-one: an earlier bug has this id"),
        ("lnorm-one", "Lnorm", r"bug Lnorm: .*\$.id"),
        ('id = "lnorm-one"', "", "bug 1: .*missing required field `id`"),
        ('"wrong result"', '"slow"', r"bug lnorm-one: .*'slow' - at `\$.class`"),
        ('"wrong result"', '"unsupported but not refused"', "`guide` goes with"),
        ("summary", 'source = "a.cpp:1"\nsummary', "`source` and `cause` go together"),
        ("tensor", "tenser", r"unknown field `tenser` - at `\$.case\[0\]`"),
        ("3.11.1", "3.11", r"fails\[0\]"),
        ("impl", 'passes = ["3.11.1"]\nimpl', "case 1: 3.11.1 stands in both"),
        ('isa = "avx2"', 'isa = "avx22"', "did you mean avx2"),
        ("wrong_result", "benchpy_bug", "no fault of the library"),
        ("--lnorm", "--lnrom", "did you mean lnorm"),
        ("--lnorm", "lnorm", "starts with its driver"),
        ("--flags", "--flag", "case 1: .*did you mean --flags"),
        ("2x3", "2x3 2x4", "these words make 2"),
        ("--flags=M", "--flags=M --mode=R", "settings belong in `settings`"),
        ("impl", 'settings = "--mode=R"\nimpl', "only --fill and --check"),
        ("impl", 'varies = { falgs = "M" }\nimpl', "did you mean flags"),
        ("impl", 'varies = { flags = "(" }\nimpl', "`varies.flags` is not a regular expression"),
        ("impl", 'isas = "sse41"\nimpl', "leaves out the case's own avx2"),
        ("impl", "min_threads = 2\nimpl", "must lie between"),
    ],
)
def test_a_bad_entry_is_named_with_its_cause(catalogue, old, new, message):
    with pytest.raises(InputError, match=message):
        catalogue(ENTRY.replace(old, new, 1))

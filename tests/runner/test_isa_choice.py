"""The demand of --isa and the ceiling of ONEDNN_MAX_CPU_ISA, on CPUs that are not at hand.

A stand-in for the workers answers as oneDNN does: it ignores a cap whose spelling it lacks.
"""

import pytest

from benchpy.model.errors import InputError
from benchpy.model.isas import ISAS, isas_under
from benchpy.model.target import Selection
from benchpy.parsers.values import ISA
from benchpy.runner.targets import resolve_targets
from benchpy.worker.messages import LibraryFacts


class Machine:
    """`caps` gives the ISA in effect under each spelling that the library takes."""

    def __init__(self, version, uncapped, caps):
        self.version, self.uncapped, self.caps = version, uncapped, caps
        self.asked = []

    def describe(self, launch):
        self.asked.append(launch.isa_cap)
        facts = dict.fromkeys(LibraryFacts.__annotations__, "") | {
            "isa": self.caps.get(launch.isa_cap, self.uncapped),
            "threads": launch.threads,
            "version": self.version,
            "runtime": "OpenMP",
            "core_path": launch.library_path,
        }
        return LibraryFacts(**facts)

    def start_ahead(self, launch):
        pass

    def discard_idle(self, launch):
        pass


OLD_CAPS = {isa: isa for isa in ("sse41", "avx", "avx2")}
AVX10 = {"avx10_2_512": "avx10_2", "avx10_2_512_amx_2": "avx10_2_amx_2"}
DIAMOND_RAPIDS_3_10 = Machine("3.10.2", "avx10_2_amx_2", AVX10)
DIAMOND_RAPIDS_3_12 = Machine("3.12.0", "avx10_2_amx_2", {"avx10_2": "avx10_2"})
ALDER_LAKE = Machine("3.13.0", "avx2_vnni", OLD_CAPS | {"avx512_core": "avx2"})
SKYLAKE_2_6 = Machine("2.6.3", "avx512_core", OLD_CAPS)
PREVIEW = Machine("3.14.0", "avx10_2", {"avx10_2_ace": "avx10_2_ace"})
FUTURE = Machine("3.20.0", "avx10_4", OLD_CAPS | {"avx10_3": "avx10_3"})
FUTURE_ON_HASWELL = Machine("3.20.0", "avx2", OLD_CAPS)
WITHOUT_CAPS = Machine("3.13.0", "avx2", {})
NEOVERSE_N1 = Machine("3.12.0", "asimd", {})
A64FX = Machine("3.12.0", "sve_512", {"advanced_simd": "asimd"})


@pytest.fixture
def resolve(tmp_path, monkeypatch):
    library = tmp_path / "libdnnl.so"
    library.write_bytes(b"\0cpu_isa_avx10_3\0cpu_isa_avx10_4\0jit:avx10\0")

    def resolved(machine, isas="", ceiling=""):
        monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", ceiling)
        selection = Selection((str(library),), tuple(map(ISA.parse, isas.split())))
        warnings = []
        targets = resolve_targets(machine, selection, warnings.append)
        return targets, " ".join(text for text in warnings if "newer than benchpy" not in text)

    return resolved


@pytest.mark.parametrize(
    ("machine", "isas", "usable"),
    [
        (DIAMOND_RAPIDS_3_10, "avx10_2 avx10_2_amx_2", "avx10_2 avx10_2_amx_2"),
        (DIAMOND_RAPIDS_3_12, "avx10_2_512", "avx10_2"),
        (FUTURE, "avx10_3 AVX10_4", "avx10_3 avx10_4"),
        (FUTURE, "all", "sse41 avx avx2 avx10_4"),
        (PREVIEW, "all", "avx10_2 avx10_2_ace"),
        (NEOVERSE_N1, "all", "asimd"),
        (A64FX, "all", "asimd sve_512"),
        (A64FX, "neon sve_512", "asimd sve_512"),
    ],
)
def test_a_demand_is_met_in_the_librarys_spelling(resolve, machine, isas, usable):
    targets, _ = resolve(machine, isas)
    assert [target.isa for target in targets if not target.unavailable] == usable.split()
    assert len(targets) == len(usable.split())


@pytest.mark.parametrize(
    ("machine", "isa", "reason"),
    [
        (ALDER_LAKE, "avx512_core", "avx512_core is absent"),
        (ALDER_LAKE, "sve_256", "sve_256 is absent"),
        (NEOVERSE_N1, "sse41", "sse41 is absent"),
        (A64FX, "sve_256", "does not take the cap sve_256, and uses sve_512"),
        (FUTURE_ON_HASWELL, "avx10_3", "avx10_3 is absent"),
    ],
)
def test_a_demand_is_never_met_by_another_isa(resolve, machine, isa, reason):
    (target,), _ = resolve(machine, isa)
    assert target.isa == isa and reason in target.unavailable


@pytest.mark.parametrize(
    ("machine", "ceiling", "isa", "warning"),
    [
        (ALDER_LAKE, "AVX512_CORE_AMX", "avx2_vnni", ""),
        (ALDER_LAKE, "AVX512_CORE", "avx2", ""),
        (ALDER_LAKE, "DEFAULT", "avx2_vnni", ""),
        (ALDER_LAKE, "SVE_256", "avx2_vnni", "another architecture"),
        (SKYLAKE_2_6, "AVX2_VNNI_2", "avx2", ""),
        (DIAMOND_RAPIDS_3_10, "AVX10_2", "avx10_2", ""),
        (PREVIEW, "AVX10_2_ACE", "avx10_2_ace", ""),
        (FUTURE, "AVX10_3", "avx10_3", ""),
        (FUTURE_ON_HASWELL, "AVX10_3", "avx2", ""),
        (NEOVERSE_N1, "SVE_512", "asimd", ""),
        (A64FX, "SVE_256", "asimd", "does not take this cap"),
    ],
)
def test_a_ceiling_gives_the_best_isa_under_it(resolve, machine, ceiling, isa, warning):
    (target,), warned = resolve(machine, ceiling=ceiling)
    assert (target.isa, target.unavailable) == (isa, "")
    assert warning in warned and bool(warning) == bool(warned)
    (repeated,), _ = resolve(machine, target.isa_cap)  # as by the repro line
    assert repeated == target


def test_a_ceiling_that_cannot_be_kept_is_refused(resolve):
    with pytest.raises(InputError, match="ignores it, and would use avx2"):
        resolve(WITHOUT_CAPS, ceiling="AVX")


@pytest.mark.parametrize("machine", [ALDER_LAKE, FUTURE, FUTURE_ON_HASWELL])
@pytest.mark.parametrize("name", ["avx10", "avx10_9", "avx512", "sve256"])
@pytest.mark.parametrize("place", ["isas", "ceiling"])
def test_a_misspelling_is_refused(resolve, machine, name, place):
    with pytest.raises(InputError, match=f"unknown ISA '{name}'"):
        resolve(machine, **{place: name})


def test_an_isa_comes_after_those_that_it_extends():
    assert all(isas_under(isa)[0] == isa for isa in ISAS)


def test_all_asks_for_no_isa_above_an_absent_one_unless_it_is_named(resolve):
    haswell = Machine("3.13.0", "avx2", OLD_CAPS)
    targets, _ = resolve(haswell, "all avx512_core_bf16")
    assert haswell.asked == ["", *OLD_CAPS, "avx2_vnni", "avx512_core", "avx512_core_bf16"]
    assert [target.isa for target in targets if target.unavailable] == ["avx512_core_bf16"]


def test_all_finds_isas_that_only_a_cap_unlocks_and_those_above_an_ignored_cap(resolve):
    unlocked = {isa: isa for isa in ("avx512_core_amx", "avx512_core_amx_fp16")}
    targets, _ = resolve(Machine("3.2.0", "avx512_core_fp16", unlocked), "all")
    assert [target.isa for target in targets] == ["avx512_core_fp16", *unlocked]

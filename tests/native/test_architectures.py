"""What depends on the CPU's architecture, as far as it can be checked without such a CPU."""

import platform
import struct
from types import SimpleNamespace

import pytest

from benchpy.machine.resources import cpu_named_in
from benchpy.model.attributes import Attributes, FpMath
from benchpy.model.isas import ISAS, is_aarch64, is_x86
from benchpy.model.operation import Tensor
from benchpy.native.effective_isa import effective_isa
from benchpy.native.primitive import allowed_types
from benchpy.native.registers import machine_code
from benchpy.verify.diagnosis import _int8_source_without_vnni

NUMBER, NAME = "get_effective_cpu_isa", "cpu_isa2str"
WORDS = "_ZN4dnnl4impl3cpu8platform12get_isa_infoEv"


class Answering:
    """A library that has only these functions, each with one answer."""

    def __init__(self, version, answers):
        self.version, self.answers = version, answers

    def has(self, name):
        return name in self.answers

    def declare(self, prototypes):
        pass

    def function(self, name):
        return lambda *_: self.answers[name]


@pytest.mark.parametrize(
    ("machine", "version", "answers", "isa"),
    [
        ("aarch64", (3, 7), {NUMBER: 0x1, NAME: b"cpu_isa_sse41"}, "asimd"),
        ("aarch64", (3, 7), {NUMBER: 0x7, NAME: b"cpu_isa_avx2"}, "sve_256"),
        ("aarch64", (3, 7), {NUMBER: 0x27, NAME: b"cpu_isa_avx512_core"}, "sve_512"),
        ("aarch64", (2, 6), {NUMBER: 0x1F, NAME: b"cpu_isa_avx512_mic_4ops"}, "sve_512"),
        ("arm64", (3, 13), {NUMBER: 0, NAME: b"cpu_isa_default"}, "sme"),
        ("aarch64", (3, 7), {WORDS: b"AArch64 SVE (128 bits)"}, "sve_128"),
        ("x86_64", (3, 10), {NUMBER: 0x201FF, NAME: b"cpu_isa_avx10_2_512"}, "avx10_2"),
        ("x86_64", (3, 7), {WORDS: b"Intel AVX2 with Intel DL Boost"}, "avx2_vnni"),
        ("x86_64", (3, 7), {}, "unknown"),
        ("ppc64le", (3, 7), {NUMBER: 0, NAME: b"cpu_isa_default"}, "default"),
    ],
)
def test_the_isa_in_effect_has_its_architectures_name(monkeypatch, machine, version, answers, isa):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert effective_isa(Answering(version, answers)) == isa


@pytest.mark.parametrize("cap", ["sse41", "avx"])
def test_a_cap_that_leaves_only_reference_code_keeps_its_name(monkeypatch, cap):
    monkeypatch.setenv("DNNL_MAX_CPU_ISA", cap.upper())
    assert effective_isa(Answering((3, 14), {WORDS: b"Intel 64"})) == cap


@pytest.mark.parametrize("isa", ISAS)
def test_register_code_is_of_the_isas_architecture(isa):
    code = machine_code(isa)
    assert is_x86(isa) != is_aarch64(isa)
    assert code.endswith(struct.pack("<I", 0xD65F03C0)) == is_aarch64(isa)
    assert code.endswith(b"\xc3") == isa.startswith(("avx512", "avx10"))


@pytest.mark.parametrize(
    ("isa", "whole", "above_64_bits"),
    [("asimd", 0x4E080C00, 0x4E181C00), ("sve_256", 0x05E03800, 0x05E8A400)],
)
def test_arm_code_fills_all_but_what_the_caller_owns(isa, whole, above_64_bits):
    instructions = [word for (word,) in struct.iter_unpack("<I", machine_code(isa))]

    def written_by(operation):
        return [word % 32 for word in instructions if word - word % 32 == operation]

    assert written_by(whole) == [*range(8), *range(16, 32)]
    assert written_by(above_64_bits) == [*range(8, 16)]


@pytest.mark.parametrize(
    ("isa", "blamed"), [("avx2", "src"), ("avx2_vnni", ""), ("asimd", ""), ("sve_512", "")]
)
def test_only_x86_is_suspected_of_16_bit_sums(isa, blamed):
    tensors = {"src": SimpleNamespace(dtype="u8"), "wei": SimpleNamespace(dtype="s8")}
    loaded = SimpleNamespace(
        case=SimpleNamespace(isa=isa),
        kernel=SimpleNamespace(tensors=tensors, impl="gemm:jit"),
        data=SimpleNamespace(is_own=False),
    )
    assert _int8_source_without_vnni(loaded) == blamed


@pytest.mark.parametrize(
    ("name", "tag", "mode", "types"),
    [
        ("wei", "any", "bf16", ("f32", "bf16")),
        ("wei", "any", "any", ("f32", "bf16")),
        ("wei", "any", "tf32", ("f32",)),
        ("wei", "any", "strict", ("f32",)),
        ("wei", "ab", "bf16", ("f32",)),
        ("dst", "any", "bf16", ("f32",)),
    ],
)
def test_only_free_weights_may_be_narrowed_by_the_fpmath_mode(name, tag, mode, types):
    tensor = Tensor(name, (4, 4), "f32", tag=tag)
    assert allowed_types(tensor, Attributes(fpmath=FpMath(mode))) == types


def test_an_arm_cpu_is_named_by_its_numbers():
    cpuinfo = "processor\t: 0\nCPU implementer\t: 0x41\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\n"
    assert cpu_named_in(cpuinfo * 2) == "Arm CPU 0xd0c of maker 0x41"

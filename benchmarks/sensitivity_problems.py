"""The problems that `sensitivity.py` plants faults in."""

from typing import NamedTuple


class Family(NamedTuple):
    options: str  # with the driver
    types: tuple[str, ...]
    tiny: str
    model: str
    is_plain: bool = False  # a product, a copy or a plain sum


FLOATS = "--dt=f32", "--dt=bf16"
SAME = (*FLOATS, "--dt=s8")
PRODUCT = (*FLOATS, "--dt=u8:s8:u8")
SCALED = (*FLOATS, "--dt=u8:s8:s8 --attr-scales=wei:per_oc --attr-zero-points=src:common:3")
ENDS = tuple(f"--sdt={t} --ddt={t}" for t in ("f32", "bf16", "s8"))
PAIRS = tuple(f"--sdt={t}:{t} --ddt={t}" for t in ("f32", "bf16", "s8"))
CONV = "mb2ic5ih5oc7kh3ph1", "mb8ic256ih28oc256kh3ph1"
DECONV = "mb2ic5ih4oc7kh3sh2ph1", "mb2ic256ih32oc128kh4sh2ph1"
IP = "mb3ic9oc5", "mb128ic4096oc1000"
MAP = "mb2ic5ih3", "mb32ic16ih112"
GROUPS = "g2mb2ic6ih3", "g8mb1ic64ih256"
ROWS = "3x2x7", "8x128x4096"
TENSOR = "2x5x3x3", "8x64x56x56"
POOL = "mb2ic5ih5kh3sh2ph1", "mb8ic64ih112kh3sh2ph1"
GLOBAL_POOL = "mb2ic5ih3kh3", "mb8ic512ih56kh56"
REDUCED = "2x3x9:2x3x1", "2x32x65536:2x32x1"
RESAMPLED = "mb2ic5ih3oh7", "mb2ic64ih64oh128"
LSTM = "l1t2mb2sic4", "l2t25mb16sic512"
ATTENTION = "1x4x5x8:1x2x8x7:1x2x7x8", "1x32x512x128:1x8x128x512:1x8x512x128"
CONV_RELU = "--case=graphs/conv_relu.json"
RNN_TYPES = "--cfg=f32", "--cfg=bf16f32"

FAMILIES = (
    Family("conv --dir=FWD_B", SCALED, *CONV, True),
    Family("conv --dir=FWD_B --attr-post-ops=sum+add:f32:per_oc", PRODUCT, *CONV, True),
    Family("conv --dir=FWD_B --attr-acc-mode=relaxed", FLOATS, *CONV, True),
    Family("conv --dir=BWD_D", FLOATS, *CONV, True),
    Family("conv --dir=BWD_WB", FLOATS, *CONV, True),
    Family("deconv --dir=FWD_B", PRODUCT, *DECONV, True),
    Family("deconv --dir=BWD_D", FLOATS, *DECONV, True),
    Family("deconv --dir=BWD_WB", FLOATS, *DECONV, True),
    Family("ip --dir=FWD_B", PRODUCT, *IP, True),
    Family("ip --dir=BWD_D", FLOATS, *IP, True),
    Family("ip --dir=BWD_WB", FLOATS, *IP, True),
    Family("matmul --bia-dt=f32", SCALED, "3x9:9x5", "384x4096:4096x1024", True),
    Family(
        "matmul --attr-scales=src:common:0.3", FLOATS[:1], "3x9:9x5", "384x4096:4096x1024", True
    ),
    Family(
        "matmul --attr-scales=wei:per_ocic:f32:32x1 --attr-zero-points=wei:per_ocic:u4:32x1",
        ("--dt=f32:u4:f32 --attr-fpmath=strict:true", "--dt=bf16:u4:bf16 --attr-fpmath=bf16:true"),
        "2x64:64x6",
        "1x4096:4096x1024",
        True,
    ),
    Family(
        "gemm --beta=1",
        ("--dt=f32", "--dt=bf16", "--dt=u8:s8:s32"),
        "3x9:9x5",
        "384x4096:4096x1024",
        True,
    ),
    Family("brgemm --beta=1 --bs=4", PRODUCT, "3x9:9x5", "32x256:256x64", True),
    Family("bnorm --dir=FWD_D --flags=CH", FLOATS, *MAP),
    Family("bnorm --dir=FWD_I --flags=GCH --tag=axb", SAME, *MAP),
    Family("bnorm --dir=BWD_DW --flags=CHR", FLOATS, *MAP),
    Family("gnorm --dir=FWD_D --flags=CH", SAME, *GROUPS),
    Family("gnorm --dir=BWD_DW --flags=CH", FLOATS, *GROUPS),
    Family("lnorm --dir=FWD_D --flags=CH", SAME, *ROWS),
    Family("lnorm --dir=FWD_I --flags=CM", FLOATS, *ROWS),
    Family("lnorm --dir=BWD_DW --flags=CH", FLOATS, *ROWS),
    Family("softmax --dir=FWD_D", ENDS[:2], "5x7", "16x128256"),
    Family("softmax --attr-scales=dst:common:0.004", ("--sdt=s8 --ddt=u8",), "5x7", "1536x128"),
    Family("softmax --dir=BWD_D", ENDS[:2], "5x7", "16x128256"),
    Family("softmax --alg=LOGSOFTMAX --dir=FWD_D", ENDS[:2], "5x7", "16x128256"),
    Family("softmax --alg=LOGSOFTMAX --dir=BWD_D", ENDS[:2], "5x7", "16x128256"),
    Family("pool --tag=axb --alg=max --dir=FWD_I", SAME, *POOL, True),
    Family("pool --tag=axb --alg=max --dir=BWD_D", FLOATS, *POOL, True),
    Family("pool --tag=axb --alg=avg_np --dir=FWD_I", SAME, *GLOBAL_POOL, True),
    Family("pool --tag=axb --alg=avg_p --dir=BWD_D", FLOATS, POOL[0], "mb1ic256ih20kh13ph6"),
    Family("lrn --dir=FWD_D", FLOATS, "mb2ic7ih3", "mb8ic96ih55"),
    Family("lrn --dir=BWD_D", FLOATS, "mb2ic7ih3", "mb8ic96ih55"),
    Family("resampling --alg=nearest --dir=FWD_D", ENDS, *RESAMPLED, True),
    Family("resampling --alg=nearest --dir=BWD_D", ENDS[:2], *RESAMPLED, True),
    Family("resampling --alg=linear --dir=FWD_D", ENDS, *RESAMPLED),
    Family("resampling --alg=linear --dir=BWD_D", ENDS[:2], *RESAMPLED),
    Family("eltwise --alg=relu --alpha=0.25", SAME, *TENSOR, True),
    Family("eltwise --alg=gelu_erf", FLOATS, *TENSOR),
    Family("eltwise --alg=tanh --dir=BWD_D", FLOATS, *TENSOR),
    Family("binary --alg=add", PAIRS, "2x5x3:1x5x1", "8x64x56x56:8x64x56x56", True),
    Family("binary --alg=div", PAIRS, "2x5x3:1x5x1", "8x64x56x56:1x64x1x1"),
    Family(
        "prelu",
        ("--sdt=f32", "--sdt=bf16", "--sdt=s8"),
        "2x5x3:1x5x1",
        "8x64x56x56:1x64x1x1",
        True,
    ),
    Family(
        "prelu --dir=BWD_DW",
        ("--sdt=f32", "--sdt=bf16"),
        "2x5x3:1x5x1",
        "8x64x56x56:1x64x1x1",
        True,
    ),
    Family("reduction --alg=sum", ENDS, *REDUCED, True),
    Family("reduction --alg=mean", ENDS, *REDUCED, True),
    Family("reduction --alg=max", ENDS, *REDUCED, True),
    Family("reduction --alg=mul", ENDS, *REDUCED),
    Family("reduction --alg=norm_lp_sum --p=2", ENDS[:2], *REDUCED),
    Family("reorder --sdt=f32 --dtag=axb", ("--ddt=f32", "--ddt=bf16", "--ddt=s8"), *TENSOR, True),
    Family("concat --dtag=abx", ENDS, "2x3x4:2x5x4", "8x64x56x56:8x32x56x56", True),
    Family("sum --dtag=abx --scales=0.5:2", PAIRS, *TENSOR, True),
    Family("shuffle --dir=FWD_D --group=2", SAME, "2x6x3", TENSOR[1], True),
    Family("shuffle --dir=BWD_D --group=2", FLOATS, "2x6x3", TENSOR[1], True),
    Family("zeropad --tag=aBx16b", SAME, "2x5x3", "8x3x224x224", True),
    Family("rnn --alg=VANILLA_LSTM --prop=FWD_I", (*RNN_TYPES, "--cfg=u8u8u8u8"), *LSTM),
    Family("rnn --alg=VANILLA_LSTM --prop=BWD_DW", RNN_TYPES, *LSTM),
    Family("rnn --alg=VANILLA_GRU --prop=FWD_I", RNN_TYPES, *LSTM),
    Family("rnn --alg=VANILLA_GRU --prop=BWD_DW", RNN_TYPES, *LSTM),
    Family("sdpa --mask=causal_top_left", FLOATS, *ATTENTION),
    Family("sdpa --mask=buffer", FLOATS, *ATTENTION),
    Family("sdpa --dir=BWD_D", FLOATS, *ATTENTION),
    Family("mlp --group=32", (*FLOATS, "--dt=bf16:u4:bf16"), "2x32:32x64", "4x4096:4096x14336"),
    Family("graph", FLOATS, CONV_RELU, f"--in-shapes=0:8x256x28x28+1:32x256x3x3 {CONV_RELU}"),
)


class Sums(NamedTuple):
    """A problem whose sums have about `length` terms, which stands for {n} in its line."""

    line: str
    types: tuple[str, ...]
    length: int
    terms: dict[str, tuple[int, ...]]  # the axes that each input is summed over
    neutral: float = 0  # what a lost term counts as
    only_in_sums: bool = False  # the element of dst in the term's own place stays right


MATRICES = {"src": (1,), "wei": (0,)}
IMAGES = (0, 2, 3)
INT4 = tuple(f"--dt={t}:s4:{t} --attr-fpmath=bf16:true" for t in ("f32", "bf16"))

SUMS = (
    Sums("matmul 1x{n}:{n}x64", (*PRODUCT, "--dt=s8:s8:s8", *INT4), 4096, MATRICES),
    Sums("matmul 3x{n}:{n}x5", PRODUCT, 2, MATRICES),
    Sums("matmul 64x{n}:{n}x1", PRODUCT, 25088, MATRICES),
    Sums("matmul --attr-post-ops=tanh 4x{n}:{n}x16", ("--dt=u8:s8:f32",), 4096, MATRICES),
    Sums("matmul --attr-acc-mode=relaxed 4x{n}:{n}x16", FLOATS, 4096, MATRICES),
    Sums("gemm 1x{n}:{n}x16", ("--dt=f32", "--dt=bf16", "--dt=u8:s8:s32"), 4096, MATRICES),
    Sums("brgemm --bs=4 1x{n}:{n}x16", PRODUCT, 1024, MATRICES),
    Sums("ip mb1ic{n}oc16", PRODUCT, 4096, {"src": (1,), "wei": (1,)}),
    Sums("ip --dir=BWD_D mb1ic16oc{n}", FLOATS, 4096, {"diff_dst": (1,), "wei": (0,)}),
    Sums("ip --dir=BWD_W mb{n}ic8oc8", FLOATS, 16384, {"src": (0,), "diff_dst": (0,)}),
    Sums("conv mb1ic{n}ih4oc16kh3ph1", PRODUCT, 512, {"src": (1,), "wei": (1, 2, 3)}),
    Sums("conv --dir=BWD_D mb1ic16ih4oc{n}kh3ph1", FLOATS, 512, {"diff_dst": (1,), "wei": IMAGES}),
    Sums("conv --dir=BWD_W mb{n}ic4ih56oc4kh1", FLOATS, 16, {"src": IMAGES, "diff_dst": IMAGES}),
    Sums("deconv mb1ic{n}ih4oc16kh3ph1", PRODUCT, 512, {"src": (1,), "wei": (1, 2, 3)}),
    Sums("deconv --dir=BWD_D mb1ic8ih4oc{n}kh3ph1", FLOATS, 512, {"diff_dst": (1,), "wei": IMAGES}),
    Sums("deconv --dir=BWD_W mb{n}ic4ih56oc4kh1", FLOATS, 16, {"src": IMAGES, "diff_dst": IMAGES}),
    Sums("bnorm --flags=CH mb{n}ic1ih112", FLOATS, 32, {"src": IMAGES}, only_in_sums=True),
    Sums("bnorm --dir=BWD_DW --flags=CH mb{n}ic1ih112", FLOATS, 32, {"diff_dst": IMAGES}),
    Sums("gnorm --dir=FWD_I --flags=CH g1mb1ic4ih{n}", SAME, 256, {"src": (1, 2, 3)}, 0, True),
    Sums("gnorm --dir=BWD_D g1mb1ic4ih{n}", FLOATS, 256, {"diff_dst": (1, 2, 3)}),
    Sums("lnorm --dir=FWD_I --flags=CH 1x{n}", SAME, 4096, {"src": (1,)}, only_in_sums=True),
    Sums("lnorm --flags=CH 2x{n}", SAME, 3, {"src": (1,)}, only_in_sums=True),
    Sums("lnorm --dir=BWD_DW --flags=CH {n}x16", FLOATS, 16384, {"diff_dst": (0,)}),
    Sums("softmax 1x{n}", ENDS[:2], 128256, {"src": (1,)}, -1e30, only_in_sums=True),
    Sums("softmax 1x{n}", ENDS[:2], 1000, {"src": (1,)}, -1e30, only_in_sums=True),
    Sums("softmax --dir=BWD_D 1x{n}", ENDS[:2], 32000, {"diff_dst": (1,)}),
    Sums("pool --tag=axb --dir=FWD_I mb1ic2ih{n}kh{n}", SAME, 7, {"src": (2, 3)}, -1e30),
    Sums("pool --tag=axb --dir=FWD_I --alg=avg_p mb1ic2ih{n}kh{n}", SAME, 56, {"src": (2, 3)}),
    Sums("pool --alg=avg_p --dir=BWD_D mb1ic2ih{n}kh13ph6", FLOATS, 20, {"diff_dst": (2, 3)}),
    Sums("reduction --alg=sum 2x{n}:2x1", ENDS, 65536, {"src": (1,)}),
    Sums("reduction --alg=mean 2x{n}:2x1", ENDS, 65536, {"src": (1,)}),
    Sums("reduction --alg=max 2x{n}:2x1", ENDS, 1000, {"src": (1,)}, -1e30),
    Sums("reduction --alg=min 2x{n}:2x1", ENDS, 1000, {"src": (1,)}, 1e30),
    Sums("reduction --alg=mul 2x{n}:2x1", ENDS, 1000, {"src": (1,)}, 1),
    Sums("reduction --alg=norm_lp_sum --p=2 2x{n}:2x1", ENDS[:2], 65536, {"src": (1,)}),
    Sums("prelu --dir=BWD_DW 2x{n}:1x1", ("--sdt=f32", "--sdt=bf16"), 32768, {"src": (0, 1)}),
    Sums("lrn mb1ic{n}ih2", FLOATS, 96, {"src": (1,)}, only_in_sums=True),
    Sums("resampling --dir=BWD_D mb1ic2ih2oh{n}", ENDS[:2], 8, {"diff_dst": (2, 3)}),
    Sums("sdpa 1x32x1x128:1x32x128x{n}:1x32x{n}x128", FLOATS, 2048, {"value": (2,), "key": (2,)}),
    Sums("mlp 1x64:64x{n}", FLOATS, 14336, {"wei_down": (0,), "wei_up": (0,), "src": (1,)}),
    Sums(
        "rnn --alg=VANILLA_LSTM --prop=FWD_I l1t2mb2sic16slc{n}",
        (*RNN_TYPES, "--cfg=u8u8u8u8"),
        1024,
        {"src_layer": (2,), "wei_layer": (2,)},
    ),
)

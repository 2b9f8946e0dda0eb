import random
import re

import pytest

from benchpy.parsers.log.reading import read_log
from benchpy.replay.workload import checked_log, workload_of

TENSORS = "src:f32::blocked:ab::f0 wei:f32::blocked:ba::f0 dst:f32::blocked:ab::f0"
BODY = f"cpu,matmul,brg_matmul:avx2,undef,{TENSORS},,,3x5:5x7"
LINE = f"onednn_verbose,v1,primitive,exec,{BODY},0.25"
GEMM = (
    "exec,cpu,gemm_api,,undef,src_f32::blocked:ab:f0 wei_f32::blocked:ab:f0 "
    "dst_f32::blocked:ab:f0,,,3x5:5x7"
)


@pytest.mark.parametrize(
    "line",
    [
        LINE + "\r\n",
        f"[rank 1] 12:00:01,250 {LINE}",
        f"> `{LINE}`",
        f" 10%|#  | 1/10\r 20%|## | 2/10{LINE}\x1b[0m",
        f'{{"log": "{LINE}\\n", "stream": "stdout"}}',
        f"dnnl_verbose,exec,{BODY},0.25",
        f"onednn_verbose,1712345678901.250000,exec,{BODY},2.5e-01",
        f"onednn_verbose,v1,1712345678901,250000,primitive,exec,{BODY},0,25",
    ],
)
def test_surroundings_change_nothing(line):
    log = read_log([LINE, "epoch 2", line, line])
    (tally,) = log.executions.values()
    assert (tally.lines.numbers, tally.total_ms, log.left_out) == ([1, 3, 4], 0.75, {})


def test_a_mangled_line_is_used_or_reported():
    rng = random.Random(0)
    sample = LINE.replace(",,,", ",attr-scales:wei:0:f32 attr-post-ops:eltwise_elu:2+prelu:2,,")
    for _ in range(2000):
        start = rng.randrange(len("onednn_verbose,"), len(sample))
        noise = "".join(rng.choices(",: +x9*_", k=rng.randrange(3)))
        line = sample[:start] + noise + sample[start + rng.randrange(9) :]
        workload = workload_of("log", log := checked_log([line]))
        damaged = log.lost.count + log.cut_short.count
        assert len(workload.entries) + len(log.left_out) + log.diagnostics + damaged == 1, line


@pytest.mark.parametrize(
    "text",
    [
        "cpu,debuginfo,platform,cache,L1d:48KB",
        "cpu,acl,unsupported: no such kernel",
        "primitive,warning,primitive,a slow path,file.cpp:3",
        "primitive,exec:external,CpuGemmAssemblyWrapperKernel,0.5",
        "common,error,runtime,out of memory,file.cpp:4",
        "norm : type:f32:f32 ndims:2",
    ],
)
def test_a_remark_of_the_library_is_no_lost_call(text):
    log = read_log([f"onednn_verbose,v1,{text}\n", LINE])
    assert (log.diagnostics, log.lost.count, log.left_out) == (1, 0, {})


def test_other_lines_are_counted_by_kind():
    log = read_log(
        [
            "onednn_verbose,v1,info,oneDNN v3.9.1 (commit N/A)",
            "onednn_verbose,v1,info,cpu,runtime:OpenMP,nthr:8",
            LINE.replace("exec", "create:cache_miss"),
            LINE.replace("exec", "create_nested:cache_miss"),
            "onednn_verbose,v1,primitive,exec:check,primitive,bad argument,file.cpp:1",
            "onednn_verbose,v1,primitive,create:dispatch,matmul,unsupported isa,file.cpp:2",
            LINE.replace("cpu", "gpu:0"),
            "onednn_verbose,v1,graph,exec,cpu,100002,sdp,matmul;softmax,,,fpm:strict,dnnl,0.5",
        ]
    )
    assert log.header == {"version": "3.9.1", "threads": "8"}
    assert (log.executions, log.creations, log.creation_ms, log.diagnostics) == ({}, 1, 0.25, 2)
    assert [lines.numbers for lines in log.left_out.values()] == [[7]]
    assert list(log.partitions) == [("sdp", "matmul;softmax", "", "")]


@pytest.mark.parametrize(
    ("kernel", "ms", "stamps", "inner", "total"),
    [
        ("conv_fwd_t", 0.6, ["", "", "", ""], 0.5, 0.85),  # the first primitive does not fit
        ("conv_fwd_t", 0.9, ["1.0,", "5.1,", "5.4,", "5.0,"], 0.5, 1.15),
        ("sdp_decomp_kernel_t", 0.4, ["", "", "", ""], 0.4, 0.4),  # on two threads at once
    ],
)
def test_a_partitions_primitives_count_once(kernel, ms, stamps, inner, total):
    graph = "onednn_verbose,v1,graph,exec,cpu,1,kind,a;b,,in0_f32,fpm:strict,"
    graph += f"{kernel},dnnl_backend,{ms}"
    lines = [
        re.sub(r"_verbose,(v1,)?", rf"\g<0>{stamp}", line)
        for line, stamp in zip([LINE, LINE, LINE, graph], stamps, strict=True)
    ]
    log = read_log(["onednn_verbose,v1,info,cpu,runtime:OpenMP,nthr:2", *lines])
    (partition,), (primitive,) = log.partitions.values(), log.executions.values()
    assert (partition.nested_ms, partition.own_ms + primitive.own_ms) == pytest.approx(
        (inner, total)
    )


@pytest.mark.parametrize(
    ("impl", "stamps", "total"),
    [
        ("gemm:jit", ("", ""), 3),
        ("brgemm:avx2", ("", ""), 5),
        ("ref:any", ("10.5,", "10.0,"), 3),
        ("gemm:jit", ("7.5,", "10.0,"), 5),
    ],
)
def test_a_gemm_inside_a_primitive_counts_once(impl, stamps, total):
    caller = BODY.replace("brg_matmul:avx2", impl)
    log = read_log(
        [f"onednn_verbose,{stamps[0]}{GEMM},2", f"onednn_verbose,{stamps[1]}exec,{caller},3"]
    )
    assert sum(tally.own_ms for tally in log.executions.values()) == total

"""Lines for small verbose logs."""

from benchpy.replay.workload import checked_log, workload_of

START = "onednn_verbose,v1,primitive"


def header(version="3.13.0", threads=1, isa="Intel SSE4.1"):
    facts = (
        f"oneDNN v{version} (commit N/A)",
        f"cpu,runtime:OpenMP,nthr:{threads}",
        f"cpu,isa:{isa}",
    )
    return [f"onednn_verbose,v1,info,{fact}\n" for fact in facts]


def matmul(shape, ms=1, wtag="ab", attributes="", operation="exec"):
    tag = "abc" if shape.count("x") > 2 else "ab"
    wtag = tag if wtag == "ab" else wtag
    tensors = f"src:f32::blocked:{tag}::f0 wei:f32::blocked:{wtag}::f0 dst:f32::blocked:{tag}::f0"
    return f"{START},{operation},cpu,matmul,brg:avx2,undef,{tensors},{attributes},,{shape},{ms}\n"


def reorder(shape, tag, ms=1):
    tensors = f"src:f32::blocked:ab::f0 dst:f32::blocked:{tag}::f0"
    return f"{START},exec,cpu,reorder,jit:uni,undef,{tensors},,,{shape},{ms}\n"


def workload(lines):
    return workload_of("log", checked_log(lines))

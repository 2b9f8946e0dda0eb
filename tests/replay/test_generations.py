"""Forms of versions that the round trip cannot run."""

import pytest

from benchpy.drivers import get_driver
from benchpy.model.problem import without_name
from benchpy.parsers.log.reading import read_log
from benchpy.replay.workload import workload_of

WINDOW = "ic8oc8_ih5oh5kh1sh1dh0ph0_iw5ow5kw1sw1dw0pw0"
INT8 = "src_u8::blocked:ab:f0 wei_s8::blocked:ab:f0 dst_f32::blocked:ab:f0"
DATA = "data_f32::blocked:ab:f0 diff_undef::undef::f0"
CASES = {
    "convolution,jit:avx2,backward_data,fsrc:nChw8c fwei:OIhw8o8i fbia:undef fdst:nChw8c,"
    f"alg:convolution_direct,mb3_g1{WINDOW}": (
        "--conv --dir=BWD_D --stag=aBcd8b --dtag=aBcd8b mb3ic8ih5oc8kh1"
    ),
    "reorder,jit:uni,undef,in:f32_nchw out:s8_nhwc,num:1,2x3x4x5": (
        "--reorder --ddt=s8 --stag=abcd --dtag=acdb 2x3x4x5"
    ),
    "batch_normalization,jit:avx2,forward_inference,fdata:nchw fdiff:undef,flags:3,mb2ic8ih3iw3": (
        "--bnorm --dir=FWD_I --tag=abcd --flags=GCH mb2ic8ih3"
    ),
    "pooling,jit:avx,forward_training,fdata:nchw fws:undef,alg:pooling_max,"
    "mb2ic8_ih4oh2kh2sh2ph0_iw4ow2kw2sw2pw0": "--pool --tag=abcd mb2ic8ih4kh2sh2",
    f"cpu,eltwise,jit:avx2,forward_training,{DATA},alg:eltwise_bounded_relu alpha:6 beta:0,4x8": (
        "--eltwise --tag=ab --alg=clip --beta=6 4x8"
    ),
    f"cpu,logsoftmax,ref:any,forward_training,{DATA},,axis:0,4x8": (
        "--softmax --stag=ab --dtag=ab --alg=LOGSOFTMAX --axis=0 4x8"
    ),
    f"cpu,matmul,gemm:jit,undef,{INT8},oscale:0:0.25;zero_points:'src:0:3_dst:0:-1';"
    "post_ops:'sum:2;eltwise_relu:0:0:4;';,,m3n7k5": (
        "--matmul --dt=u8:s8:f32 --stag=ab --wtag=ab --dtag=ab --attr-scales=wei:common:0.25 "
        "--attr-zero-points=src:common:3+dst:common:-1 --attr-post-ops=sum:2+relu+linear:4 3x5:5x7"
    ),
}


def test_the_rnn_of_version_0_is_left_out_and_not_lost():
    body = "rnn,ref:any,forward_inference,fdata:tnc-ldsnc fwei:ldigo-ldgo,alg:lstm,l1t2mb3sic4slc4"
    workload = workload_of("log", read_log([f"mkldnn_verbose,exec,{body},0.5"]))
    assert workload.gaps("log") == ()
    assert "of an RNN" in workload.omissions("log")[0]


@pytest.mark.parametrize(("body", "expected"), CASES.items())
def test_an_old_line(body, expected):
    workload = workload_of("log", read_log([f"mkldnn_verbose,exec,{body},0.5"]))
    problem = get_driver(expected.split()[0][2:]).problem(expected)
    assert workload.left_out() == []
    assert [without_name(str(entry.problem)) for entry in workload.entries] == [str(problem)]

"""The zeroing of a blocked layout's padding."""

import numpy as np

from benchpy.drivers.common.base import LoggedOptions, tag_option
from benchpy.drivers.common.streaming import OneShapeDriver
from benchpy.model.dtypes import DTYPES
from benchpy.model.fills import Reals
from benchpy.model.layout import layout_of_tag
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Problem
from benchpy.native import signatures
from benchpy.parsers.log.call import LoggedCall
from benchpy.parsers.log.tensors import Mangled
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE
from benchpy.ref.bounded import Bounded

_DT = Option("dt", DTYPE, "f32", "Data type.")
_TAG = tag_option("tag", "abx", "the tensor")


class ZeroPad(OneShapeDriver):
    example = "--tag=aBx16b 8x3x56x56"
    log_names = ("zero_pad",)
    csv_columns = ("dt", "tag")
    own_options = (_DT, _TAG)
    attribute_options = ()

    def plan(self, problem: Problem) -> Plan:
        dims, dtype, tag = problem.shape, problem[_DT], problem[_TAG]
        # To us the padding is data, and none of it is zero before the call.
        padded = layout_of_tag(dims, dtype, tag).padded_dims
        nonzero = Reals(1, min(100, DTYPES[dtype].highest))
        dst = Tensor("dst", padded, dtype, tag, fill=nonzero, role=Role.IN_OUT, is_data=False)
        inside = tuple(map(slice, dims))

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            result = np.zeros_like(inputs["dst"])
            result[inside] = inputs["dst"][inside]
            return {"dst": Bounded(result)}

        operation = Operation(signatures.ZERO_PAD, {"dims": dims}, (dst,))
        traffic = 0, dst.nbytes - dst._replace(dims=dims).nbytes
        return Plan(operation, reference=reference, zeros_are_informative=True, traffic=traffic)

    def from_log(self, call: LoggedCall) -> LoggedOptions:
        if not call.tensors:
            raise Mangled
        return {_DT: call.tensors[0].dtype, _TAG: call.exact_tag(call.tensors[0])}

"""The zeroing of a blocked layout's padding."""

import numpy as np

from benchpy.drivers.common.base import tag_option
from benchpy.drivers.common.streaming import OneShapeDriver, check_tags
from benchpy.model.fills import Integers
from benchpy.model.layout import layout_of_tag
from benchpy.model.operation import Operation, Role, Tensor
from benchpy.model.plan import Inputs, Plan
from benchpy.model.problem import Options, Problem
from benchpy.model.shapes import Dims
from benchpy.parsers.options import Option
from benchpy.parsers.values import DTYPE
from benchpy.ref.bounded import Bounded


class ZeroPad(OneShapeDriver):
    name = "zeropad"
    example = "--tag=aBx16b 8x3x56x56"
    own_options = (Option("dt", DTYPE, "f32", "Data type."), tag_option("tag", "abx", "the tensor"))
    attribute_options = ()

    def check(self, options: Options, shape: Dims) -> None:
        check_tags(len(shape), options.values["tag"])

    def plan(self, problem: Problem) -> Plan:
        dims, dtype, tag = problem.shape, problem["dt"], problem["tag"]
        # To us the padding is data, and none of it is zero before the call.
        padded = layout_of_tag(dims, dtype, tag).padded_dims
        dst = Tensor("dst", padded, dtype, tag, Integers(1, 100), Role.IN_OUT, is_data=False)
        inside = tuple(map(slice, dims))

        def reference(inputs: Inputs) -> dict[str, Bounded]:
            result = np.zeros_like(inputs["dst"])
            result[inside] = inputs["dst"][inside]
            return {"dst": Bounded(result)}

        operation = Operation("zeropad", {"dims": dims}, (dst,))
        traffic = 0, dst.nbytes - dst._replace(dims=dims).nbytes
        return Plan(operation, reference, zeros_are_informative=True, traffic=traffic)


DRIVER = ZeroPad()

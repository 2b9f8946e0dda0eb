"""D = post-ops(scales (C + the sum of A_i B_i)), where the batch lies along K."""

from copy import copy

from benchpy.model.attributes import Attributes
from benchpy.model.plan import Inputs
from benchpy.ref.bounded import Bounded
from benchpy.ref.epilogue import finish
from benchpy.ref.gemm import gemm


def brgemm(inputs: Inputs, attributes: Attributes, old_c: str | None) -> dict[str, Bounded]:
    """The outputs of a batch-reduce GEMM.

    `old_c` names the input that the products are added to. The scales apply to it too.
    """
    unscaled = copy(inputs)
    scales = [unscaled.pop(name) for name in ("scales.src", "scales.wei") if name in inputs]
    if old_c:
        unscaled["dst"] = inputs[old_c]
    given = {"alpha": 1, "beta": 1 if old_c else 0, "src_offset": 0, "wei_offset": 0}

    def scaled(x: Bounded) -> Bounded:
        for scale in scales:
            x = x * scale
        return x

    return finish(gemm(unscaled, given).then(scaled), attributes, inputs)

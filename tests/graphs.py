"""Writes graphs as oneDNN dumps them, from a short notation."""

import json
from itertools import accumulate
from operator import mul

from benchpy.model.graph.kinds import ATTRIBUTE_TYPES

UNKNOWN = -(2**63)


def op(kind, inputs, outputs, **attributes):
    """Tensors are `ID`, or `ID:TYPE[:SHAPE[:PROPERTY]]` where they first occur. `-` is a scalar."""
    return kind, inputs.split(), outputs.split(), attributes


def document(*ops, **header):
    tensors = {}

    def tensor(text):
        number, dtype, shape, role = [*text.split(":"), "", "", ""][:4]
        dims = [int(size) for size in shape.split("x")] if shape.strip("-") else []
        strides = list(accumulate([1, *dims[:0:-1]], mul))[: len(dims)][::-1]
        written = {
            "id": int(number),
            "dtype": dtype or "f32",
            "shape": dims if shape else [UNKNOWN],
            "stride": strides if shape else [UNKNOWN],
            "layout_type": "strided",
            "property_type": role or "variable",
        }
        return tensors.setdefault(number, written)

    graph = [
        {
            "id": number,
            "name": kind.lower(),
            "kind": kind,
            "attrs": {
                name: {"type": ATTRIBUTE_TYPES[name], "value": int(v) if v is True else v}
                for name, v in attributes.items()
            },
            "inputs": list(map(tensor, inputs)),
            "outputs": list(map(tensor, outputs)),
        }
        for number, (kind, inputs, outputs, attributes) in enumerate(ops)
    ]
    usual = {"version": "3.13.4", "engine_kind": "cpu", "fpmath_mode": "strict"}
    return {**usual, **header, "graph": graph}


def write(path, *ops, **header):
    path.write_text(json.dumps(document(*ops, **header)))
    return path


def window(rank=2, stride=1, padding=1, **others):
    """The attributes of a convolution or a pool, with the channels first."""
    lists = {"strides": stride, "pads_begin": padding, "pads_end": padding}
    return {name: [value] * rank for name, value in lists.items()} | {"data_format": "NCX"} | others


def convolution(weights_format="OIX", **others):
    return window(dilations=[1, 1], weights_format=weights_format, **others)

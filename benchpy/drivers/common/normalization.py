"""The plan of a normalization, in any direction: bnorm, gnorm and lnorm."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np

from benchpy.drivers.common.attribute_tensors import MaskRule, with_attributes
from benchpy.drivers.common.base import DIR, INPLACE, direction_option, forward_kind, is_forward
from benchpy.drivers.common.feature_map import gradient_of, values_for
from benchpy.drivers.common.normalization_data import Groups, SourceData, gradient_data, source_data
from benchpy.drivers.common.splits import Splits, split_along
from benchpy.drivers.common.streaming import overwriting
from benchpy.model.attributes import Attributes
from benchpy.model.dtypes import DTYPES, is_integer
from benchpy.model.errors import InputError
from benchpy.model.fills import Computed, Reals
from benchpy.model.operation import Operation, OperationKind, Role, Tensor
from benchpy.model.plan import Inputs, Plan, Split
from benchpy.model.problem import OptionKey, Problem
from benchpy.model.shapes import Dims
from benchpy.native.signatures import Passes
from benchpy.parsers.log.call import LoggedCall, types_of
from benchpy.parsers.options import Option
from benchpy.parsers.values import Flags
from benchpy.ref.bounded import Bounded
from benchpy.ref.eltwise import eltwise
from benchpy.ref.epilogue import finish
from benchpy.ref.normalization import Normalization, through_relu
from benchpy.ref.storage import Array

DIRECTION = direction_option("FWD_D", "FWD_I", "BWD_D", "BWD_DW")
DEFAULT_EPS = 1 / 16
FLAGS: OptionKey[str] = OptionKey("flags")
_ALONG_CHANNELS = ("mean", "variance", "scale", "shift", "diff_scale", "diff_shift")
_MEANINGS = {
    "G": ("use_global_stats", "given statistics"),
    "C": ("use_scale", "scale"),
    "H": ("use_shift", "shift"),
    "R": ("fuse_norm_relu", "ReLU"),
    "A": ("fuse_norm_add_relu", "add, then ReLU"),
    "M": ("rms_norm", "RMS normalization"),
}


class _Flags(Flags):
    def parse(self, text: str) -> str:
        return super().parse(text.replace("S", "CH"))  # scale and shift were once one tensor


def flags_option(letters: str) -> Option[str]:
    """Declares --flags, which `FLAGS` reads."""
    meanings = "; ".join(f"{letter} {_MEANINGS[letter][1]}" for letter in letters)
    return Option(FLAGS.name, _Flags(letters), "", f"{meanings}.")


def logged_flags(call: LoggedCall) -> str:
    flags = call["flags"]
    if flags.isdigit():
        flags = "".join(letter for bit, letter in enumerate("GSR") if int(flags) >> bit & 1)
    call.assumed.add("a normalization has the default epsilon")
    return flags


def logged_ends(call: LoggedCall) -> tuple[str, str]:
    """The types and the tags of the source and the destination, as options take them."""
    dst = call.result or call.data
    return types_of(call.data, dst), f"{call.data_tag}:{call.tag(dst)}"


def read_eps(fields: Mapping[str, Any]) -> float:
    if (eps := fields.get("eps", DEFAULT_EPS)) < 0:
        raise InputError("eps cannot be negative")
    return float(eps)


@dataclass(frozen=True)
class Norm:
    """One normalization, from which its plan is made.

    The reference sees the data as (samples, groups, channels of a group, positions).
    """

    problem: Problem
    passes: Passes
    src: Tensor
    dst: Tensor
    statistic: Tensor  # the form of the mean and of the variance
    channel_axis: int
    groups: int | None  # None: each channel is a group, which spans the samples too
    eps: float
    arguments: Mapping[str, Any] = field(default_factory=dict)
    parameter_dtype: str = "f32"
    gradient_tag: str = "any"  # of diff_src
    mask_rule: MaskRule | None = None
    backward_takes_shift: bool = False  # no gradient depends on it, but old libraries may insist

    @cached_property
    def flags(self) -> str:
        return self.problem[FLAGS]

    @property
    def _channels(self) -> int:
        return self.src.dims[self.channel_axis]

    @property
    def _groups(self) -> Groups:
        return Groups(self.src.dims, self.channel_axis, self.groups)

    @cached_property
    def _source_data(self) -> SourceData:
        # Going backward, only a fused ReLU makes the library work out the statistics.
        runs_forward = is_forward(self.problem[DIR]) or bool({"R", "A"} & set(self.flags))
        has_sums = runs_forward and "G" not in self.flags
        return source_data(self._groups, self.src.dtype, "M" not in self.flags, has_sums)

    def _formula(self, inputs: Inputs) -> Normalization:
        return Normalization(
            (2, 3) if self.groups else (0, 2, 3),
            self.eps,
            centred="M" not in self.flags,
            inexact_terms=self._source_data.inexact_terms if inputs.is_own else None,
            may_drift=not inputs.is_own,
        )

    def plan(self) -> Plan:
        if not is_forward(self.problem[DIR]):
            return self._plan_backward()
        tensors, attributes = with_attributes(
            self.problem.attributes, self._forward_tensors(self.problem[INPLACE]), self.mask_rule
        )
        prop = forward_kind(self.problem[DIR])
        return Plan(
            self._operation(self.passes.forward, prop, tensors, attributes),
            reference=partial(self._forward, attributes),
            splits=self._splits(tensors),
        )

    def _plan_backward(self) -> Plan:
        forward = self._forward_tensors(in_place=False)
        unread = ("dst", "src1") if self.backward_takes_shift else ("dst", "src1", "shift")
        inputs = {tensor.name: tensor for tensor in forward if tensor.name not in unread}
        if "G" not in self.flags:
            for name in inputs.keys() & {"mean", "variance"}:
                inputs[name] = inputs[name]._replace(role=Role.IN, fill=Computed.BY_DRIVER)
        diff_dst = gradient_of(
            self.dst, fill=gradient_data(self._groups, self.dst.dtype, self.src.dtype)
        )
        diff_src = gradient_of(self.src, role=Role.OUT, tag=self.gradient_tag)
        if self.problem[INPLACE] and diff_dst.tag == "any":
            diff_dst = diff_dst._replace(tag=diff_src.tag)
        gradients = [diff_dst, overwriting(diff_src, diff_dst, self.problem[INPLACE])]
        learns = self.problem[DIR] == "BWD_DW"
        for tensor in forward:
            if tensor.name == "src1" or (learns and tensor.name in ("scale", "shift")):
                gradients.append(gradient_of(tensor, role=Role.OUT, fill=None))
            elif tensor.name in ("scale", "shift"):  # BWD_D demands them, and may write anything
                gradients.append(gradient_of(tensor, role=Role.IN_OUT, is_data=False))
        tensors, attributes = with_attributes(
            self.problem.attributes, [*inputs.values(), *gradients], self.mask_rule
        )
        prop = "backward" if learns else "backward_data"
        return Plan(
            self._operation(self.passes.backward, prop, tensors, attributes),
            reference=self._backward,
            splits=self._splits((*forward, *tensors)),
            forward=self._operation(self.passes.forward, "forward_training", tuple(forward)),
            derive=None if "G" in self.flags else self._derive_statistics,
            derives_by_slice=True,
            zeros_are_informative=True,  # of sums of nothing, and where no gradient comes in
        )

    def _operation(self, kind: OperationKind, prop: str, *rest: Any) -> Operation:
        flags = [_MEANINGS[letter][0] for letter in self.flags]
        arguments = {**self.arguments, "prop": prop, "eps": self.eps, "flags": flags}
        return Operation(kind, arguments, *rest)

    def _forward_tensors(self, in_place: bool) -> list[Tensor]:
        data = values_for(self.src.dtype)
        src, dst = self.src._replace(fill=self._source_data.fill), self.dst._replace(role=Role.OUT)
        tensors = [src, overwriting(dst, src, in_place)]
        statistics = {
            "mean": Reals(data.low / 2, data.high / 2),
            "variance": Reals(data.high**2 / 64, data.high**2 / 2),
        }
        if "M" in self.flags:
            del statistics["mean"]
        for name, fill in statistics.items():
            tensor = self.statistic._replace(name=name, is_data=False)
            if "G" in self.flags:
                tensors.append(tensor._replace(fill=fill))
            elif self.problem[DIR] != "FWD_I":
                # The statistics of nothing are undefined, so they may stay unwritten.
                role = Role.IN_OUT if 0 in src.dims else Role.OUT
                tensors.append(tensor._replace(role=role, fill=fill))
        size = 16 if is_integer(dst.dtype) else 2
        parameters = Reals(-size / 2 if DTYPES[dst.dtype].lowest < 0 else size / 8, size)
        channels = (src.dims[self.channel_axis],)
        tensors += [
            Tensor(name, channels, self.parameter_dtype, "abx", parameters)
            for letter, name in (("C", "scale"), ("H", "shift"))
            if letter in self.flags
        ]
        if "A" in self.flags:
            tensors.append(src._replace(name="src1", fill=data))
        return tensors

    def _splits(self, tensors: tuple[Tensor, ...]) -> Splits:
        """Cuts between samples, and then between groups."""
        data, axis = ("src", "src1", "dst", "diff_src", "diff_src1", "diff_dst"), self.channel_axis
        splits: Splits = ()
        for sample_axis in range(axis if self.groups else 0):
            splits += split_along(sample_axis, tensors, *data, "mean", "variance")
        if self.groups == 1:
            return splits
        per_channel = {t.name: len(t.dims) - 1 for t in tensors if t.name in _ALONG_CHANNELS}
        granule = max(1, self._channels // self.groups) if self.groups else 1
        by_group = split_along(axis, tensors, *data)
        return splits + tuple(Split({**split.axes, **per_channel}, granule) for split in by_group)

    def _groups_in(self, dims: Dims) -> int:
        """The number of groups in one sample of a slice."""
        channels = dims[self.channel_axis]
        return self.groups * channels // self._channels if self.groups else channels

    def _statistics_of(self, dims: Dims) -> Dims:
        """The shape of the statistics for a slice of the source."""
        if 0 in dims:
            return self.statistic.dims
        samples = dims[: self.channel_axis] if self.groups else ()
        has_group_axis = len(self.statistic.dims) > len(samples)
        return (*samples, self._groups_in(dims)) if has_group_axis else samples

    def _views(self, inputs: Inputs) -> dict[str, Array]:
        dims, axis = inputs["src"].shape, self.channel_axis
        groups = self._groups_in(dims)
        data = prod(dims[:axis]), groups, dims[axis] // groups, prod(dims[axis + 1 :])
        shapes = {
            **dict.fromkeys(("src", "src1", "diff_dst"), data),
            **dict.fromkeys(("scale", "shift"), (1, *data[1:3], 1)),
            **dict.fromkeys(("mean", "variance"), (data[0] if self.groups else 1, groups, 1, 1)),
        }
        absent = {"scale": np.ones(1, "f"), "shift": np.zeros(1, "f"), "mean": np.zeros(1, "f")}
        return absent | {n: inputs[n].reshape(shape) for n, shape in shapes.items() if n in inputs}

    def _normalized(
        self, inputs: Inputs, views: Mapping[str, Array]
    ) -> tuple[Bounded, Bounded, Bounded]:
        """The result before any ReLU, the mean and the variance."""
        formula = self._formula(inputs)
        if "G" in self.flags:
            mean, variance = Bounded(views["mean"]), Bounded(views["variance"])
        else:
            mean, variance = formula.statistics(views["src"])
        dst = formula.forward(views["src"], mean, variance, views["scale"], views["shift"])
        return dst + views["src1"] if "src1" in views else dst, mean, variance

    def _forward(self, attributes: Attributes, inputs: Inputs) -> dict[str, Bounded]:
        dims = inputs["src"].shape
        if 0 in dims:
            return dict.fromkeys(
                ("mean", "variance"), Bounded(np.ones(self.statistic.dims), np.inf)
            )
        dst, mean, variance = self._normalized(inputs, self._views(inputs))
        dst = _shaped(dst, dims)
        if "R" in self.flags or "A" in self.flags:
            dst = eltwise("relu", dst)
        if "scales.src" in inputs:  # it scales the normalized value, or it would cancel out
            dst = dst * inputs["scales.src"]
        form = self._statistics_of(dims)
        statistics = {"mean": mean, "variance": variance} if "G" not in self.flags else {}
        if "M" in self.flags:
            statistics.pop("mean", None)
        return finish(dst, attributes, inputs) | {
            name: _shaped(value, form) for name, value in statistics.items()
        }

    def _derive_statistics(self, inputs: Inputs) -> dict[str, Array]:
        dims = self._statistics_of(inputs["src"].shape)
        mean, variance = np.ones(dims), np.ones(dims)
        if inputs["src"].size:
            statistics = self._formula(inputs).statistics(self._views(inputs)["src"])
            mean, variance = (statistic.value for statistic in statistics)
        derived = {"variance": variance} | ({} if "M" in self.flags else {"mean": mean})
        return {name: values.reshape(dims) for name, values in derived.items()}

    def _backward(self, inputs: Inputs) -> dict[str, Bounded]:
        dims = inputs["src"].shape
        learns = self.problem[DIR] == "BWD_DW"
        unsummed = Bounded(np.zeros(dims[self.channel_axis]), 0.0 if learns else np.inf)
        gradients = dict.fromkeys(("diff_scale", "diff_shift"), unsummed)
        if 0 in dims:
            return gradients
        views = self._views(inputs)
        diff_dst = Bounded(views["diff_dst"])
        if "R" in self.flags or "A" in self.flags:
            diff_dst = through_relu(views["diff_dst"], self._normalized(inputs, views)[0])
        diff_src, *parameters = self._formula(inputs).backward(
            views["src"],
            diff_dst,
            (views["mean"], views["variance"]),
            views["scale"],
            constant_statistics="G" in self.flags,
            parameter_axes=(0, 3) if learns and {"C", "H"} & set(self.flags) else None,
            slices=prod(self.src.dims) / prod(dims) * dims[self.channel_axis] / self._channels,
        )
        gradients |= {"diff_src": _shaped(diff_src, dims), "diff_src1": _shaped(diff_dst, dims)}
        for name, gradient in zip(("diff_scale", "diff_shift"), parameters, strict=False):
            gradients[name] = _shaped(gradient, (-1,))
        return gradients


def _shaped(x: Bounded, dims: Dims) -> Bounded:
    return x.moved(lambda values: values.reshape(dims))

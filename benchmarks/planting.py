"""Plants faults around the real library's kernels, and asks the verifier whether it sees them.

The library runs in this process. It must be opened before this module brings in numpy.
"""

from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace

import numpy as np

from benchpy.drivers import parse_problem
from benchpy.model.dtypes import DTYPES
from benchpy.model.operation import Role
from benchpy.model.settings import Mode, Settings
from benchpy.model.tensor_names import is_private
from benchpy.native.backend import make_kernel
from benchpy.native.effective_isa import effective_isa
from benchpy.parsers.options import impl_filter
from benchpy.ref.storage import round_to, spacing
from benchpy.verify.buffers import GuardedAllocator
from benchpy.verify.case import Case
from benchpy.verify.check import compare_outputs
from benchpy.verify.expectation import expected_parts, judged_outputs
from benchpy.verify.loading import load
from benchpy.verify.packing import pack
from benchpy.worker.creation import planned


@contextmanager
def subject(api, line, seed=0):
    """A problem on the library, after one clean run. Raises `ProblemEnded` if it cannot run."""
    problem = parse_problem(f"--{line}")
    plan = planned(problem, guards_scratchpad=True)
    plan = replace(plan, reference=_remembering(plan.reference))
    with ExitStack() as owner, np.errstate(all="ignore"):
        forward = make_kernel(api, owner, plan.forward) if plan.forward else None
        kernel = make_kernel(api, owner, plan.operation, impl_filter(problem), forward)
        kernel.create()
        settings, isa = Settings(mode=Mode.VERIFY, seed=seed), effective_isa(api.library)
        case = Case(plan, kernel, forward, settings, owner, nullcontext(), str(problem), isa)
        yield Subject(load(case, GuardedAllocator()))


def _remembering(reference):
    """Caches each slice's reference, which is safe since no fault changes what it is given."""
    known = {}

    def remembered(inputs):
        place = repr(inputs.regions)
        if place not in known:
            known[place] = reference(inputs)
        return known[place]

    return remembered


class Subject:
    """A loaded problem, whose right outputs are known."""

    def __init__(self, loaded):
        self.loaded, tensors = loaded, loaded.kernel.tensors
        # A gradient that was not asked for may hold anything.
        self.outputs = [
            name
            for name in judged_outputs(loaded.case)
            if not (name.startswith("diff_") and not tensors[name].is_data)
            or tensors[name].role is Role.OUT
        ]
        loaded.run()
        self.right = {name: loaded.read(name, ()).copy() for name in self.outputs}
        self.passes = not self._fails()
        self.inputs = [
            name
            for name, tensor in tensors.items()
            if tensor.role is not Role.OUT and not is_private(name)
            if tensor.role is Role.IN or name in self.outputs
        ]

    def dtype(self, name):
        tensor = self.loaded.kernel.tensors[name]
        return tensor.fill_dtype or tensor.dtype

    def is_read(self, name):
        """Whether any result depends on an input. The API demands some that none does."""
        is_backward = any(output.startswith("diff_") for output in self.outputs)
        return not (is_backward and name in ("shift", "bia", "dst_layer", "dst_iter", "dst_iter_c"))

    def expected(self, name):
        """The reference's values, before their rounding."""
        values = np.empty(self.right[name].shape)
        for part in expected_parts(self.loaded.case, self.loaded.data):
            if part.name == name:
                values[part.region] = part.expected.value
        return values

    def catches_in_output(self, name, fault):
        """Whether a fault in an output is caught. None if it changes nothing that is stored."""
        spoiled = round_to(fault(self.right[name].astype(float)), self.dtype(name))
        if np.array_equal(spoiled, self.right[name], equal_nan=True):
            return None
        for each, values in (self.right | {name: spoiled}).items():
            self._write(each, values)
        return self._fails()

    def catches_in_input(self, name, fault, spared=None):
        """Whether a fault in an input is caught. dst keeps its right values at `spared`."""
        loaded = self.loaded
        right = loaded.data.values[name]
        spoiled = round_to(fault(right[()].astype(float)), self.dtype(name))
        loaded.data.values[name] = spoiled
        loaded.store_inputs()
        loaded.data.values[name] = right
        loaded.run()
        if spared is not None:
            dst = loaded.read("dst", ()).copy()
            dst[spared] = self.right["dst"][spared]
            self._write("dst", dst)
        return self._fails()

    def _write(self, name, values):
        pack(self.loaded.buffers[name].raw, self.loaded.kernel.layouts[name], values)

    def _fails(self):
        return any(check.fails for check in compare_outputs(self.loaded))


def off_by(share, dtype, in_one=False):
    """A fault that puts f32 values off by that share, and others by so many steps of their type."""
    info = DTYPES[dtype]

    def fault(values):
        if dtype == "f32":
            spoiled = values * (1 + share)
        elif info.is_integer:
            spoiled = np.where(values + share > info.highest, values - share, values + share)
        else:
            spoiled = values + np.sign(values) * spacing(values, dtype) * share
        if not in_one:
            return spoiled
        candidates = np.flatnonzero((values != 0) & np.isfinite(values))
        values.flat[candidates[-1:]] = spoiled.flat[candidates[-1:]]
        return values

    return fault


def swapped(values):
    """Swaps the last two places of the last axis that has two."""
    axis = _last_long_axis(values)
    order = np.arange(values.shape[axis])
    order[-2:] = order[-2:][::-1].copy()
    return values.take(order, axis)


def shifted(values):
    """Shifts the values by one channel, or by one place of the last axis that has two."""
    has_channels = values.ndim > 2 and values.shape[1] > 1
    return np.roll(values, 1, 1 if has_channels else _last_long_axis(values))


def truncated(exact, dtype):
    """Rounds the reference's values toward zero."""
    step = spacing(exact, dtype)
    return lambda right: np.where(np.isfinite(right), np.trunc(exact / step) * step, right)


def with_digits(digits):
    def fault(values):
        fraction, exponent = np.frexp(values)
        return np.ldexp(np.trunc(np.ldexp(fraction, digits)), exponent - digits)

    return fault


def term_index(rank, axes, end):
    return tuple(end if axis in axes else slice(None) for axis in range(rank))


def without_term(axes, end, neutral=0.0):
    """A fault that loses the first (0) or last (-1) term of each sum over `axes`."""

    def fault(values):
        values[term_index(values.ndim, axes, end)] = neutral
        return values

    return fault


def _last_long_axis(values):
    return max((axis for axis, size in enumerate(values.shape) if size > 1), default=0)

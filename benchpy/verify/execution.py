"""Runs a kernel twice over different garbage, and checks all that needs no reference."""

from collections import Counter
from math import prod

import numpy as np
from xxhash import xxh3_64
from xxhash import xxh3_64_intdigest as digest

from benchpy.model.dtypes import DTYPES
from benchpy.model.fault import Fault, FaultKind
from benchpy.model.layout import Layout
from benchpy.model.operation import Role
from benchpy.model.records import replace
from benchpy.model.tensor_names import is_private
from benchpy.model.wording import counted
from benchpy.native.kernel import Kernel
from benchpy.native.registers import machine_code
from benchpy.ref.storage import Array
from benchpy.verify.expectation import judged_outputs
from benchpy.verify.loading import Loaded
from benchpy.verify.packing import POISON, Unpacker, gaps, geometry, regions_of
from benchpy.verify.unpromised import NAN_INPUTS, has_nan

OTHER_POISON = 0x4B  # a finite number in every type


class ExecutionCheck:
    def __init__(self, loaded: Loaded):
        self.loaded, self.layouts = loaded, loaded.kernel.layouts
        tensors = loaded.kernel.tensors.values()
        self.outputs = judged_outputs(loaded.case)
        shared = [t.shares for t in tensors if t.shares]
        self._poisoned = [t.name for t in tensors if t.role is Role.OUT and not t.shares]
        # What a run may overwrite, and must find restored.
        self._consumed = shared + [
            t.name
            for t in tensors
            if t.role is Role.IN_OUT or (t.role is Role.IN and is_private(t.name))
        ]
        self._inputs = {
            t.name: digest(self._raw(t.name).data)
            for t in tensors
            if t.role is Role.IN and t.name not in self._consumed
        }
        self._is_first_run = True
        self._digests: dict[str, int] = {}  # of the outputs, once `faults` has run
        self._faults: list[Fault] = []
        self._with_dirty_padding: set[str] = set()

    def _raw(self, name: str) -> Array:
        return self.loaded.buffers[name].raw

    def faults(self) -> list[Fault]:
        """Runs and checks the kernel, and leaves its result in the buffers.

        No fault ends the check, so that none hides another. One may be listed for each run.
        """
        first, second = self._run(POISON), self._run(OTHER_POISON)
        self._digests = second
        for name in self.outputs:
            self._check_padding(name)
        if first != second and self._with_dirty_padding:
            # The padding may be all that differs, so compare those outputs again without it.
            for digests, poison in ((first, POISON), (second, OTHER_POISON)):
                again = self._run(poison)
                digests.update({name: again[name] for name in self._with_dirty_padding})
        if first != second:
            self._explain_differences(first, second)
        return self._faults

    def run_instead(self, kernel: Kernel) -> tuple[list[Fault], bool]:
        """Runs another kernel once on the buffers, after one without faults.

        Gives the faults of that run, and whether it wrote the same bits.
        """
        self.loaded.bind(kernel)
        is_same = self._run(OTHER_POISON) == self._digests
        return self._faults, is_same

    def _run(self, poison: int, scratchpad: int = 0, registers: int = 0) -> dict[str, int]:
        """Runs the kernel over `poison`, checks its buffers, and gives each output's digest.

        The scratchpad and the registers get `poison` too, unless they are given another.
        """
        for name in self._poisoned:
            self._raw(name).fill(scratchpad if scratchpad and name == "scratchpad" else poison)
        if not self._is_first_run:
            for name in self._consumed:
                self.loaded.store(name)
        self._is_first_run = False
        self.loaded.run(registers or poison)
        self._check_surroundings()
        self._check_inputs()
        for name in self.outputs:
            if not geometry(layout := self.layouts[name]).is_plain and layout.strides:
                end = layout.element_bytes  # compensation sums follow, aligned to 4 bytes
                self._raw(name)[end : end + -end % 4] = 0
                # oneDNN 2 reserves more room for them than it writes.
                tensors = self.loaded.kernel.tensors.values()
                if ends := [t.within[1] + t.nbytes for t in tensors if t.within]:
                    self._raw(name)[max(ends) :] = 0
            elif geometry(layout).has_gaps:
                self._check_gaps(name, poison if name in self._poisoned else POISON)
        return {name: self._digest(name) for name in self.outputs}

    def _check_surroundings(self) -> None:
        for name, buffer in self.loaded.buffers.items():
            tensor = self.loaded.kernel.tensors[name]
            if tensor.shares or tensor.within:  # it lies in another tensor's buffer
                continue
            if distance := buffer.underrun():
                detail = f"{distance} bytes from it"
                if distance <= len(buffer.before):
                    detail += f", inside its offset of {self.layouts[name].offset} elements"
                self._faults.append(Fault(FaultKind.WRITE_BEFORE_START, name, detail=detail))
            if distance := buffer.overrun():
                detail = f"{counted(distance, 'byte')} from it"
                self._faults.append(Fault(FaultKind.WRITE_PAST_END, name, detail=detail))

    def _check_inputs(self) -> None:
        for name, before in self._inputs.items():
            if digest(self._raw(name).data) != before:
                self._faults.append(Fault(FaultKind.CHANGED_INPUT, name))
                self.loaded.store(name)  # or the next run would give another result

    def _digest(self, name: str) -> int:
        layout = self.layouts[name]
        if DTYPES[layout.dtype].bits > 4 and name not in self._with_dirty_padding:
            return digest(self._raw(name).data)
        # Only the elements count. With four bits, the other half of an element's byte may belong to
        # nothing, and keep its garbage.
        total, unpacker = xxh3_64(), self.loaded.unpacker(name)
        for region in regions_of(layout):
            total.update(unpacker.stored(region).tobytes())
        return total.intdigest()

    def _check_gaps(self, name: str, poison: int) -> None:
        for run, is_gap in gaps(self.layouts[name]):
            raw = self._raw(name)[run]
            if len(written := np.flatnonzero(is_gap & (raw != poison))):
                detail = f"first at byte {run.start + written[0]}"
                self._faults.append(Fault(FaultKind.WRITE_INTO_GAPS, name, detail=detail))
            raw[is_gap] = 0  # so that runs over different poisons compare equal

    def _check_padding(self, name: str) -> None:
        if not (geometry(self.layouts[name]).has_padding and self.layouts[name].size):
            return
        # Kernels compute padding as a product with 0, so it too may depend on a NaN.
        unpacker, data = self.loaded.unpacker(name), self.loaded.data
        count, example = unpacker.dirty_padding(may_be_nan=bool(data.tainted))
        if count:
            fault = Fault(FaultKind.DIRTY_PADDING, name, wrong=count, detail=f"as {list(example)}")
            if not data.is_own and has_nan(data) and not unpacker.dirty_padding(may_be_nan=True)[0]:
                fault = replace(fault, unpromised=NAN_INPUTS)
            self._faults.append(fault)
            self._with_dirty_padding.add(name)

    def _explain_differences(self, first: dict[str, int], second: dict[str, int]) -> None:
        """Finds what each output that differs between the two runs depends on."""
        names = [name for name in first if first[name] != second[name]]
        if self._run(POISON) != first or self._run(OTHER_POISON) != second:
            self._faults += [Fault(FaultKind.NOT_REPEATABLE, name) for name in names]
            return
        over_other = {name: self._raw(name).copy() for name in names}
        trials = []
        if "scratchpad" in self._poisoned:
            trials.append((FaultKind.READS_OLD_SCRATCHPAD, {"scratchpad": OTHER_POISON}))
        if machine_code(self.loaded.case.isa):
            trials.append((FaultKind.READS_OLD_REGISTERS, {"registers": OTHER_POISON}))
        else:  # the registers get no garbage, so only a race can change the result
            trials.append((FaultKind.NOT_REPEATABLE, {}))
        for kind, garbage in trials:
            digests = self._run(POISON, **garbage)
            self._faults += [Fault(kind, name) for name in names if digests[name] != first[name]]
            names = [name for name in names if digests[name] == first[name]]
        for name in names:  # the last run was over `POISON`, and gave their first result
            self._check_padding(name)
            layout, over_poison = self.layouts[name], self._raw(name)
            fault = _dependence_on_old_output(name, layout, over_poison, over_other[name])
            if fault.wrong or name not in self._with_dirty_padding:
                self._faults.append(fault)


def _dependence_on_old_output(
    name: str, layout: Layout, over_poison: Array, over_other: Array
) -> Fault:
    """Counts the elements that kept both poisons or, if there are none, those that differ."""
    bits = DTYPES[layout.dtype].bits
    counts: Counter[FaultKind] = Counter()
    firsts: dict[FaultKind, list[int]] = {}
    for region in regions_of(layout):
        a, b = (Unpacker(raw, layout).stored(region) for raw in (over_poison, over_other))
        a, b = a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}")
        if bits == 4:
            untouched = (a == POISON & 15) & np.isin(b, divmod(OTHER_POISON, 16))
        else:
            each_byte = (2**bits - 1) // 255
            untouched = (a == POISON * each_byte) & (b == OTHER_POISON * each_byte)
        for kind, mask in ((FaultKind.UNWRITTEN, untouched), (FaultKind.READS_OLD_OUTPUT, a != b)):
            if found := int(np.count_nonzero(mask)):
                place = (np.argwhere(mask)[0] + [part.start for part in region]).tolist()
                counts[kind] += found
                firsts[kind] = min(firsts.get(kind, place), place)
    kind = FaultKind.UNWRITTEN if counts[FaultKind.UNWRITTEN] else FaultKind.READS_OLD_OUTPUT
    detail = f"first at {firsts[kind]}" if counts[kind] else ""
    return Fault(kind, name, wrong=counts[kind], total=prod(layout.dims), detail=detail)

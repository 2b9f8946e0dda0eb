"""Prints the smallest planted fault that verification catches, for every driver and direction.

The exit status is 1 if a target is missed:
- f32: an error of 1e-4 in all elements of an output, or of 1e-3 in its last; 1e-5 for products,
  copies and plain sums. An f32 output of a bf16 or int8 problem: 1e-2 in all.
- bf16 and integers: two steps of the type in all elements.
- A lost first or last term of each input, at each of 20 neighbouring sizes.
Swaps, wrong rounding, shifted inputs and lost digits have no target, and are counted.
"""

import argparse
import sys
from bisect import bisect_left
from collections import Counter
from math import inf

from sensitivity_problems import FAMILIES, SUMS

from benchpy.libraries.discovery import find_library
from benchpy.model.dtypes import DTYPES
from benchpy.model.errors import ProblemEnded
from benchpy.native.backend import open_library

SHARES = (2e-7, 1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3)
STEPS = (1, 2, 4, 8, 16, 32, 64)
DIGITS_KEPT = {"f32": 11, "bf16": 6}  # as tf32 has, and two fewer than bf16 has


class Benchmark:
    def __init__(self, arguments):
        self.api = open_library(str(find_library(arguments.lib)))
        import planting  # only now: numpy may bring in a libstdc++ that is too old for oneDNN

        self.planting, self.arguments = planting, arguments
        self.misses, self.not_run = [], []
        self.planted, self.caught = Counter(), Counter()

    def lines(self, options, types, shape=""):
        driver, _, rest = options.partition(" ")
        lines = (" ".join(f"{driver} {dtype} {rest} {shape}".split()) for dtype in types)
        return [line for line in lines if self.arguments.only in line]

    def run(self):
        print("| problem | output | in all | in one | other faults not caught |")
        print("| --- | --- | --- | --- | --- |")
        for family in FAMILIES:
            shapes = (family.tiny,) if self.arguments.quick else (family.tiny, family.model)
            for shape in shapes:
                for line in self.lines(family.options, family.types, shape):
                    self.attempt(line, lambda s, f=family, n=line: self.measure(s, n, f.is_plain))
        print("\n| problem | sizes with every lost end caught |\n| --- | --- |")
        for sums in SUMS:
            for line in self.lines(sums.line, sums.types):
                self.lose_terms(line, sums)
        self.conclude()
        return not self.misses and bool(self.planted)

    def attempt(self, line, work):
        try:
            with self.planting.subject(self.api, line, self.arguments.seed) as subject:
                if subject.passes:
                    return work(subject)
                self.misses.append(f"{line}: fails without a fault")
        except ProblemEnded:
            self.not_run.append(line)
        return None

    def measure(self, subject, line, is_plain):
        is_f32 = all(subject.dtype(name) == "f32" for name in subject.inputs[:1])
        unseen = self.spoil_inputs(subject)
        for name in subject.outputs:
            dtype = subject.dtype(name)
            found = [self.smallest(subject, name, in_one) for in_one in (False, True)]
            if dtype != "f32":
                targets = 2, inf
            elif not is_f32:
                targets = 1e-2, inf
            elif is_plain:
                targets = 1e-5, 1e-5
            else:
                targets = 1e-4, 1e-3
            for where, smallest, target in zip(("all", "one"), found, targets, strict=True):
                if target < inf and not self.count(f"error in {where}", smallest <= target):
                    self.misses.append(f"{line}: {name}: {smallest:g} in {where}, not {target:g}")
            unseen += self.spoil_output(subject, name)
            unit = "" if dtype == "f32" else " steps"
            figures = " | ".join(f"{n:g}{unit}" for n in found)
            print(f"| {line} | {name} | {figures} | {', '.join(unseen)} |", flush=True)
            unseen = []

    def smallest(self, subject, name, in_one):
        dtype = subject.dtype(name)
        sizes = SHARES if dtype == "f32" else STEPS

        def is_caught(size):
            return bool(subject.catches_in_output(name, self.planting.off_by(size, dtype, in_one)))

        return (*sizes, inf)[bisect_left(sizes, True, key=is_caught)]

    def spoil_output(self, subject, name):
        faults, dtype = {"swap": self.planting.swapped}, subject.dtype(name)
        if DTYPES[dtype].digits < 24:
            faults["truncation"] = self.planting.truncated(subject.expected(name), dtype)
        outcomes = {kind: subject.catches_in_output(name, f) for kind, f in faults.items()}
        return [k for k, seen in outcomes.items() if seen is not None and not self.count(k, seen)]

    def spoil_inputs(self, subject):
        unseen = []
        for name in subject.inputs:
            tensor, faults = subject.loaded.kernel.tensors[name], {}
            is_stated = max(tensor.dims) == 1 and not tensor.is_data
            if is_stated or not subject.is_read(name):
                continue
            if max(tensor.dims) > 1:
                faults["shift"] = self.planting.shifted
            # A narrower result hides the last digits of an input.
            is_visible = all(subject.dtype(n) in (tensor.dtype, "f32") for n in subject.outputs)
            if tensor.dtype in DIGITS_KEPT and is_visible:
                faults["lost digits"] = self.planting.with_digits(DIGITS_KEPT[tensor.dtype])
            for kind, fault in faults.items():
                if not self.count(kind, subject.catches_in_input(name, fault)):
                    unseen.append(f"{kind} of {name}")
        return unseen

    def lose_terms(self, template, sums):
        def catches_all(subject):
            outcomes = []
            for name, axes in sums.terms.items():
                rank = len(subject.loaded.kernel.tensors[name].dims)
                for end in (0, -1):
                    fault = self.planting.without_term(axes, end, sums.neutral)
                    own = self.planting.term_index(rank, axes, end) if sums.only_in_sums else None
                    outcomes.append(subject.catches_in_input(name, fault, own))
            return all(outcomes)

        sizes = range(sums.length, sums.length + (2 if self.arguments.quick else 20))
        outcomes = [self.attempt(template.format(n=size), catches_all) for size in sizes]
        if ran := [self.count("lost ends", seen) for seen in outcomes if seen is not None]:
            title = f"{template.format(n='N')}, N from {sums.length}"
            print(f"| {title} | {sum(ran)} of {len(ran)} |", flush=True)
            if not all(ran):
                self.misses.append(f"{title}: lost ends at {sum(ran)} of {len(ran)} sizes")

    def count(self, kind, is_caught):
        self.planted[kind] += 1
        if is_caught:
            self.caught[kind] += 1
        return bool(is_caught)

    def conclude(self):
        print("\n| fault | caught, or within its target | planted |\n| --- | --- | --- |")
        for kind, planted in self.planted.items():
            print(f"| {kind} | {self.caught[kind]:,} | {planted:,} |")
        print()
        for line in self.not_run:
            print(f"not run, for lack of a kernel: {line}")
        for miss in self.misses:
            print(f"missed: {miss}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--lib", default="3.13")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", metavar="TEXT", help="run lines that contain TEXT")
    parser.add_argument("--quick", action="store_true", help="tiny problems, and two sizes of sums")
    sys.exit(0 if Benchmark(parser.parse_args()).run() else 1)


if __name__ == "__main__":
    main()

"""Prints the mutations of a driver's reference, and whether its smoke set notices each.

Run as a program, since the library must be loaded before numpy.
"""

import json
import mmap
import re
import sys
import tempfile
from dataclasses import replace

from benchpy.libraries.discovery import find_library
from benchpy.native.backend import open_library
from tests.ukernel import newest_library_for

API = open_library(str(find_library(newest_library_for(sys.argv[1]))))

import numpy as np  # noqa: E402

from benchpy.drivers import get_driver, parse_problem  # noqa: E402
from benchpy.model.errors import InputError, ProblemEnded  # noqa: E402
from benchpy.model.fills import Computed  # noqa: E402
from benchpy.model.operation import Role  # noqa: E402
from benchpy.model.settings import Mode, Settings  # noqa: E402
from benchpy.native.status_page import StatusPage  # noqa: E402
from benchpy.parsers.batch import Batch  # noqa: E402
from benchpy.ref.array_cache import RECENT  # noqa: E402
from benchpy.worker.messages import Allowance  # noqa: E402
from benchpy.worker.service import Service  # noqa: E402

# The reference of the rewritten line judges the library's result for the original one.
REWRITES = {
    "swap alpha and beta": (r"alpha=(\S+) --beta=(\S+)", r"alpha=\2 --beta=\1"),
    "swap a post-op's alpha and beta": (r"linear:([-.\d]+):([-.\d]+)", r"linear:\2:\1"),
    "shift the padding": (r"(?<=\d)p([hw])(\d+)", lambda m: f"p{m[1]}{int(m[2]) + 1}"),
}


def misreading(reference, name, change):
    def mutant(inputs):
        inputs[name] = change(inputs[name])
        return reference(inputs)

    return mutant


def mutants(driver, problem):
    plan = driver.plan(problem)
    for tensor in plan.operation.tensors:
        # A reference makes its own forward pass, and must not read the library's.
        if tensor.role is Role.OUT or tensor.fill is Computed.BY_FORWARD_PASS:
            continue
        if tensor.role is Role.IN and not tensor.is_data and "." not in tensor.name:
            continue
        # A gradient that was not asked for, but whose buffer the library demands.
        if tensor.role is Role.IN_OUT and not tensor.is_data and tensor.name.startswith("diff_"):
            continue
        if tensor.name.startswith("precomputed_reductions"):  # a shortcut that adds no information
            continue
        kind = re.sub(r"\d+\.", ".", tensor.name)
        neutral = np.ones_like if kind.startswith("scales") else np.zeros_like
        yield f"drop {kind}", misreading(plan.reference, tensor.name, neutral)
        if max(tensor.dims) > 1:
            yield f"shift {kind}", misreading(plan.reference, tensor.name, lambda x: np.roll(x, 1))
    for title, (pattern, replacement) in REWRITES.items():
        if (line := re.sub(pattern, replacement, str(problem))) != str(problem):
            try:
                yield title, driver.plan(parse_problem(line)).reference
            except (InputError, ProblemEnded):
                continue


def main(name):
    driver, noticed = get_driver(name), {}
    allowance = Allowance(2**33, ".")
    with tempfile.TemporaryFile() as page:
        page.truncate(mmap.PAGESIZE)
        service = Service(API, StatusPage.of_file(page.fileno()))

    def status(problem, reference=None):
        RECENT.clear()  # it holds the last reference's results for this very problem
        plan = driver.plan(problem)
        driver.plan = lambda _: replace(plan, reference=reference or plan.reference)
        (outcome,) = service.verify([(str(problem), Settings(mode=Mode.VERIFY))], allowance)
        del driver.plan
        return outcome.status

    for problem in Batch(driver, ["--batch=smoke"]):
        try:
            open_cases = [(t, ref) for t, ref in mutants(driver, problem) if not noticed.get(t)]
        except ProblemEnded:
            continue
        if open_cases and status(problem) == "passed":
            for title, reference in open_cases:
                noticed[title] = noticed.get(title) or status(problem, reference) == "failed"
    print(json.dumps(noticed))


main(sys.argv[1])

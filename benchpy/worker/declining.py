"""Why the library has no kernel for a problem, and whether it should have one."""

import os
from contextlib import ExitStack

from benchpy.drivers import get_driver
from benchpy.drivers.common.plain import plain_form
from benchpy.model.errors import NoKernel, ProblemEnded, Unsupported
from benchpy.model.isas import lacking_type
from benchpy.model.plan import Plan
from benchpy.model.problem import Problem
from benchpy.model.status import SkipCause
from benchpy.native.api import Api
from benchpy.native.backend import make_kernel
from benchpy.native.signatures import GRAPH


def lack_of_type(isa: str, plan: Plan) -> str:
    """Says which type of a problem the ISA lacks, if there is one. The library may still run it."""
    tensors = plan.operation.tensors
    if plan.operation.kind == GRAPH:  # those between its ops count too
        tensors = plan.operation.arguments["graph"].tensors.values()
    if not (dtype := lacking_type(isa, {tensor.dtype for tensor in tensors})):
        return ""
    subject = "the chosen ISA" if os.environ.get("DNNL_MAX_CPU_ISA") else "this CPU"
    return f"{subject} has no {dtype}"


def with_cause(answer: NoKernel, api: Api, isa: str, problem: Problem, plan: Plan) -> Unsupported:
    """The library's answer, with the cause that a user should hear."""
    call = answer.unimplemented_call
    if reason := lack_of_type(isa, plan):
        return Unsupported(reason, SkipCause.DATA_TYPE, call)
    if not (plain := plain_form(problem, isa, api.library.version)):
        return answer
    if plain == problem:
        reason = "the library declined a plain problem that oneDNN's guide lists"
        return Unsupported(reason, SkipCause.DECLINED, call)
    extras = " and ".join(_options_apart(problem, plain))
    try:
        _look_for_kernel(api, plain)
    except NoKernel:
        reason = f"the library declined it even as a plain problem, without {extras}"
        return Unsupported(reason, SkipCause.DECLINED, call)
    except ProblemEnded:
        return answer
    return NoKernel(f"the library has a kernel for it only without {extras}", call=call)


def _look_for_kernel(api: Api, problem: Problem) -> None:
    plan = get_driver(problem.driver).plan(problem)
    with ExitStack() as owner:
        forward = make_kernel(api, owner, plan.forward) if plan.forward else None
        make_kernel(api, owner, plan.operation, hint=forward)


def _options_apart(problem: Problem, other: Problem) -> list[str]:
    options = get_driver(problem.driver).problem_options
    return [f"--{option.name}" for option in options if problem[option] != other[option]]

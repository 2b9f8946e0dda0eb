"""Asks the library which implementation and layouts it picks for a problem, and why."""

from benchpy.model.choices import Explanation
from benchpy.model.errors import InputError
from benchpy.parsers.log.dispatch import parse_refusals
from benchpy.parsers.options import impl_filter
from benchpy.runner.jobs import Job
from benchpy.workflows.context import Context
from benchpy.workflows.sources import Source

_MAX_PROBLEMS = 100


def explain(context: Context, source: Source) -> list[Explanation]:
    """An Explanation for each target and, within that, each problem."""
    if source.count > _MAX_PROBLEMS:
        raise InputError(
            f"{source.count:,} problems are too many to explain; choose some with --match, "
            "or give one line of what --mode=L lists"
        )
    request = context.request
    return [
        _explained(context, Job.of(index, problem, target, request.controls))
        for target in context.engine.targets(request.selection)
        for index, problem in enumerate(source)
    ]


def _explained(context: Context, job: Job) -> Explanation:
    choices = context.engine.choices(job, in_detail=True)
    accepts = impl_filter(job.problem, job.settings.nth_impl)
    chosen = next((each for each in choices.implementations if accepts(each.name)), None)
    return Explanation(
        problem=str(job.problem),
        target=job.target,
        chosen=chosen,
        others=tuple(each for each in choices.implementations if each is not chosen),
        refusals=tuple(parse_refusals(choices.messages)),
        status=choices.status,
        reason=choices.reason,
        may_be_more=choices.may_be_more,
    )

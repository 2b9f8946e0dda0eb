"""Reads stored runs, and gives them as one."""

from collections.abc import Sequence
from pathlib import Path

from benchpy.model.errors import InputError
from benchpy.report import Stream, check_outputs
from benchpy.store.merging import merged
from benchpy.store.reading import read_stored_runs
from benchpy.workflows.context import Context


def report(context: Context, files: Sequence[Path]) -> Stream:
    if not files:
        raise InputError("name a result file")
    check_outputs(context.request.output, files, context.observer.warn)
    whole = merged(list(read_stored_runs(files)))
    for message in whole.warnings:
        context.observer.warn(message)
    return Stream(
        whole.info,
        whole.records(),
        context.request.output,
        cliffs=lambda: whole.cliffs,
        ending=lambda: whole.ending,
        read_from=files,
    )

"""Checks the files that a run will read and write, before it runs anything."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from benchpy.drivers import get_driver
from benchpy.model.errors import InputError, ProblemEnded
from benchpy.model.problem import Problem
from benchpy.model.settings import Settings
from benchpy.parsers.settings import settings_from
from benchpy.report import check_outputs
from benchpy.store.output_files import check_writable
from benchpy.workflows.context import Context
from benchpy.workflows.sources import Source


def check_files(context: Context, source: Source, other_outputs: Sequence[Path] = ()) -> None:
    """Checks that --data suits each problem, and that all files can be written without loss.

    Raises `InputError`.
    """
    request = context.request
    in_force = source.settings(request.controls)
    inputs = [*source.files, *map(Path, request.lib)]
    if files := data_files(in_force):
        inputs += files
        for problem in source:
            check_data(problem, settings_from(problem.controls + request.controls))
    check_outputs(request.output, inputs, context.observer.warn)
    for path in other_outputs:
        check_writable(path, inputs)
    for settings in in_force:
        _check_folder("--dump", settings.dump)
        _check_folder("--jit-dump", settings.jit_dump)


def data_files(in_force: Sequence[Settings]) -> list[Path]:
    """The files that --data names in any of these settings."""
    specs = dict.fromkeys(settings.data for settings in in_force if settings.data)
    if not specs:
        return []
    from benchpy.verify.real_data import files_of  # numpy is slow to import

    return [Path(file) for spec in specs for _, file in files_of(spec)]


def check_data(problem: Problem, settings: Settings) -> None:
    """Checks that each array of --data is an input of the problem. Raises `InputError`."""
    if settings.data:
        from benchpy.verify.real_data import check_arrays

        with suppress(ProblemEnded):
            tensors = get_driver(problem.driver).plan(problem).tensors
            check_arrays(settings.data, tensors.values(), str(problem))


def _check_folder(option: str, folder: str) -> None:
    if not folder:
        return
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{option} {folder}: {error.strerror}") from None

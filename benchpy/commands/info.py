"""Show the CPU, its usable ISAs, the library and its threading runtime."""

import click

from benchpy import __version__
from benchpy.commands.common.console import console_session
from benchpy.commands.common.flags import flags
from benchpy.machine.resources import cpu_name, free_memory, usable_cores
from benchpy.runner.environment import recorded_environment
from benchpy.workflows.keywords import LibKeywords


@click.command("info", help=__doc__, params=flags(LibKeywords))
def command(lib: tuple[str, ...], wrap: str | None) -> None:
    with console_session() as session:
        usable = session.targets(lib=lib, wrap=wrap, isa="all")
        usual = session.targets(lib=lib, wrap=wrap)
    rows = [
        ("benchpy", __version__),
        ("CPU", f"{cpu_name()}, {usable_cores()} cores, {free_memory() / 2**30:.1f} GiB free"),
    ]
    for target in usual:
        library = target.library
        rows += [
            ("library", f"oneDNN {library.version} {library.path}"),
            ("threading", f"{library.threading}, {target.threads} threads"),
            ("ISA", target.isa + (f" ({target.unavailable})" if target.unavailable else "")),
            ("usable ISAs", " ".join(other.isa for other in usable if other.library == library)),
        ]
    rows += [("variable", f"{name}={value}") for name, value in recorded_environment().items()]
    for title, text in rows:
        click.echo(f"{title:12} {text}")

"""List the oneDNN libraries at hand, or install or remove one."""

from pathlib import Path

import click

from benchpy.commands.common.console import console_session
from benchpy.libraries import install as cache
from benchpy.libraries.discovery import (
    Found,
    default_library,
    how_to_get,
    installed,
    known_libraries,
)
from benchpy.libraries.frameworks import frameworks_at_hand
from benchpy.model.errors import InputError


@click.group("libs", help=__doc__, invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    if context.invoked_subcommand:
        return
    libraries, frameworks = [*known_libraries(), *installed(threadpool=True)], frameworks_at_hand()
    default = default_library()
    for found in libraries:
        _show(found, "  # the default" if found == default else "")
    for name, path in frameworks.items():
        _show_framework(name, path)
    if not (libraries or frameworks):
        click.echo(f"No library was found; {how_to_get('latest')}.")


def _show(found: Found, remark: str = "") -> None:
    click.echo(f"{found.version or '?':8} {found.origin:8} {found.path}{remark}")


def _show_framework(name: str, path: Path) -> None:
    """Prints a framework's row.

    Only the library itself can tell its version, and whether it can be driven.
    """
    try:
        with console_session() as session:
            version = session.targets(lib=path)[0].library.version
    except InputError as refusal:
        _show(Found("", name, path), f"  # {refusal}".replace(f"{path} ", "it "))
    else:
        _show(Found(version, name, path))


@command.command()
@click.argument("version")
def install(version: str) -> None:
    """Put conda-forge's build of VERSION in the user's cache: 3.13, 3.13-threadpool or latest."""
    build = cache.install(version)
    default = default_library()
    is_default = default and default.version == str(build)
    use = "it is now the default" if is_default else f"use it with --lib {build}"
    click.echo(f"oneDNN {build} is in {build.folder}; {use}")


@command.command()
@click.argument("version")
def remove(version: str) -> None:
    """Delete VERSION from the user's cache."""
    click.echo(f"Removed {cache.remove(version)}")

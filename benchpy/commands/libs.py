"""List the oneDNN libraries at hand, or install or remove one."""

import click

from benchpy.libraries import install as cache
from benchpy.libraries.discovery import known_libraries


@click.group("libs", help=__doc__, invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    if context.invoked_subcommand:
        return
    libraries = known_libraries()
    for found in libraries:
        click.echo(f"{found.version or '?':8} {found.origin:8} {found.path}")
    if not libraries:
        click.echo("No library was found; run `benchpy libs install latest`.")


@command.command()
@click.argument("version")
def install(version: str) -> None:
    """Put conda-forge's build of VERSION, such as 3.13 or latest, in the user's cache."""
    folder = cache.install(version)
    click.echo(f"oneDNN {folder.name} is in {folder}; use it with --lib {folder.name}")


@command.command()
@click.argument("version")
def remove(version: str) -> None:
    """Delete VERSION from the user's cache."""
    click.echo(f"Removed {cache.remove(version)}")

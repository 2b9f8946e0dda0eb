"""Print the script that gives a shell completion."""

import click
from click.shell_completion import get_completion_class

from benchpy.commands.common.completing import VARIABLE


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def command(shell: str) -> None:
    """Print the script that gives SHELL completion for benchpy.

    In ~/.bashrc: eval "$(benchpy completion bash)"
    """
    completion = get_completion_class(shell)
    assert completion
    click.echo(
        completion(
            click.get_current_context().find_root().command, {}, "benchpy", VARIABLE
        ).source()
    )

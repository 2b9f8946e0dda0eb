"""The command line's entry point. Commands are imported only when they are used."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from benchpy import __version__, commands
from benchpy.drivers import driver_summaries
from benchpy.model.errors import InputError, RunError, Terminated, suggest
from benchpy.model.files import module_summaries

_FAILED, _BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141
_STOP_BISECTION = 128  # git takes any lower status but 0 and 125 for a bad commit


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*driver_summaries(), *module_summaries(commands.__file__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in driver_summaries():
            from benchpy.commands.common.driver_command import DriverCommand

            return DriverCommand(cmd_name)
        if cmd_name in self.list_commands(ctx):
            command: click.Command = import_module(f"benchpy.commands.{cmd_name}").command
            return command
        if ctx.resilient_parsing:
            return None
        raise InputError(f"no command '{cmd_name}'; {suggest(cmd_name, self.list_commands(ctx))}")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(module_summaries(commands.__file__).items()))
        with formatter.section("Drivers, each a command that runs one kind of primitive"):
            formatter.write_text(", ".join(driver_summaries()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="benchpy")
def cli() -> None:
    """Verify and benchmark oneDNN's CPU primitives.

    \b
    Examples:
      benchpy conv --batch resnet50              verify and time a model's layers
      benchpy matmul --isa all 64x512:512x512    compare ISAs
      benchpy replay model.log                   find an application's hot spots
      benchpy gate --base 3.13 --new build/ smoke

    With a dashed driver, as in benchpy --conv --mode=P ..., it takes benchdnn's defaults and
    prints benchdnn's text.
    """


def _command_for(args: list[str]) -> tuple[click.Command, list[str]]:
    """A line that starts with an option is written as for benchdnn."""
    if not args or not args[0].startswith("-") or args[0] == "--version":
        return cli, args
    if asked := [word for word in args if word in ("--help", "-h", "--help-all")]:
        drivers = [word[2:] for word in args if word[:2] == "--" and word[2:] in driver_summaries()]
        return cli, [drivers[0], asked[0]] if drivers else ["--help"]
    from benchpy.commands.common import dropin

    return dropin.command, args


def main() -> NoReturn:
    for number in _ending_signals():
        signal.signal(number, _terminate)
    gc.set_threshold(50_000)  # a long run makes many objects, and few cycles
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # only workers compute, and they set their own
    status, complaint = _outcome()
    if complaint:
        with suppress(OSError):
            click.echo(complaint, err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # or else the interpreter tries again as it ends, and complains
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if "rattler" in sys.modules:  # its threads can crash the interpreter's shutdown
        os._exit(status)
    gc.freeze()  # or the interpreter's shutdown would search all objects for cycles
    sys.exit(status)


def _ending_signals() -> list[signal.Signals]:
    """Those after which the files are finished. `nohup` has SIGHUP ignored, and that stays so."""
    named = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    return [each for each in named if signal.getsignal(each) is not signal.SIG_IGN]


def _terminate(*_: object) -> NoReturn:
    # A shell and `timeout` pass a signal on, so it comes twice. The second must not cut a file.
    for number in _ending_signals():
        signal.signal(number, lambda *_: None)
    raise Terminated


def _outcome() -> tuple[int, str]:
    """Runs the command. Gives its exit status, and what went wrong."""
    failed, bad_input = _FAILED, _BAD_INPUT
    # Not left to click, since a line that it refuses must stop a bisection too.
    is_bisecting = any(word.partition("=")[0] == "--bisect" for word in sys.argv[1:])
    if is_bisecting:
        failed = bad_input = _STOP_BISECTION
    try:
        _prepare_streams()
        status = _invoke(*_command_for(sys.argv[1:]))
        sys.stdout.flush()
        return status, ""
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        return bad_input, ""
    except InputError as error:
        return bad_input, f"error: {error}"
    except RunError as error:
        return failed, f"error: {error}"
    except KeyboardInterrupt:
        return _INTERRUPTED, "\ninterrupted"
    except BrokenPipeError:
        return _PIPE_CLOSED, ""
    except OSError as error:  # such as a full disk, or too many open files
        return failed, f"error: {error}"
    except Exception:  # a bug in benchpy, for which Python's own status is 1
        if not is_bisecting:
            raise
        import traceback

        return failed, traceback.format_exc().rstrip()


def _invoke(command: click.Command, args: list[str]) -> int:
    """Runs a command without click's `main`, which would make the status 1 of a closed pipe."""
    if os.environ.get("_BENCHPY_COMPLETE"):
        import_module("benchpy.commands.common.completing").install()
        command.main(args, prog_name="benchpy")  # it prints the completions, and exits
    try:
        with command.make_context("benchpy", args) as context:
            return command.invoke(context) or 0
    except click.exceptions.Exit as early:  # as after --help
        return early.exit_code


def _prepare_streams() -> None:
    if not sys.stderr:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (it lasts as long as the process)
    if not sys.stdout:
        raise RunError("standard output is closed")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may be in any script

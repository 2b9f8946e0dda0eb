"""The options behind `Settings`. They hold for a whole command, and may stand in batch files."""

from functools import lru_cache

from benchpy.model.errors import InputError
from benchpy.model.problem import Controls
from benchpy.model.settings import Settings
from benchpy.parsers.options import Option, Scope
from benchpy.parsers.values import BOOLEAN, COUNT, POSITIVE, Choice, Kind, Real, Text


class Engine(Text):
    def parse(self, text: str) -> str:
        if text.lower() not in ("cpu", "cpu:0"):
            raise InputError("benchpy runs oneDNN's CPU engine only; use benchdnn for GPUs")
        return "cpu"


def control(name: str, kind: Kind, default: str, description: str) -> Option:
    return Option(name, kind, default, description, Scope.CONTROL, sweeps=False)


SETTING_OPTIONS = (
    control(
        "mode",
        Choice("mode", ("CP", "C", "P", "F", "S", "B", "R", "I", "L"), {"PC": "CP"}),
        "CP",
        "C verifies and P times; F times briefly and S once; B checks that a repeat is "
        "bitwise equal; R only runs, I only creates, L only lists.",
    ),
    control("seed", COUNT, "0", "Seed of the input data."),
    control("timeout", Real(0.001, 1e8), "600", "Seconds of library calls allowed per problem."),
    control(
        "max-ms-per-prb",
        Real(0, 1e8),
        "0",
        "Time each problem for this long. 0: until its times are stable, or 100 ms.",
    ),
    control("fix-times-per-prb", COUNT, "0", "Time exactly this many executions."),
    control("mem-check", BOOLEAN, "true", "Skip problems that do not fit in free memory."),
    control("nth-impl", POSITIVE, "1", "Which of the implementations that pass the filter to use."),
    control(
        "fill",
        Choice("fill", ("default", "normal", "full-range")),
        "default",
        "Input data: built for exact arithmetic, normally distributed, or over the type's range.",
    ),
    control(
        "data",
        Text("FILE[,NAME=FILE...]"),
        "",
        "Take inputs from .npz files, or from .npy files by tensor name.",
    ),
    control(
        "dump",
        Text("DIR"),
        "",
        "Save the inputs, expected and actual outputs of each failure here.",
    ),
    control("engine", Engine("cpu"), "cpu", "Only cpu exists."),
)


@lru_cache(maxsize=256)
def settings_from(controls: Controls) -> Settings:
    """Later entries win. Controls that are no field of `Settings` belong to the front end."""
    named = {name.replace("-", "_"): value for name, value in controls}
    return Settings(**{k: v for k, v in named.items() if k in Settings.__dataclass_fields__})


def repro_flags(settings: Settings) -> list[str]:
    """The options that give these settings again."""
    named = (
        (o, getattr(settings, o.name.replace("-", "_"), o.defaults[0])) for o in SETTING_OPTIONS
    )
    return [word for option, value in named if (word := option.word(value))]

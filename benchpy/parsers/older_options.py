"""Options of earlier benchdnn versions. Each is restated in today's as soon as it is read."""

import re
from dataclasses import dataclass
from typing import Any

from benchpy.model.errors import InputError
from benchpy.model.problem import OptionValues
from benchpy.parsers.attribute_options import POST_OPS, SCALES, ZERO_POINTS
from benchpy.parsers.options import OLD_OUTPUT_SCALE, Option, Scope
from benchpy.parsers.values import T, Unset

_Settings = tuple[tuple[Option[Any], Any], ...]


@dataclass(frozen=True, eq=False)
class OlderOption(Option[T]):
    scope: Scope = Scope.OLDER

    def restate(self, value: T, values: OptionValues, shape: Any) -> None:
        """Sets today's options for a value other than the default. The base class sets none."""

    def hand_over(self, values: OptionValues, option: Option[Any], value: Any) -> None:
        if option not in values:
            raise InputError(f"--{self.name} sets --{option.name}, which this driver lacks")
        if values[option] not in (value, *option.defaults):
            raise InputError(f"--{self.name} is an older way to set --{option.name}; give only one")
        values[option] = value


@dataclass(frozen=True, eq=False)
class _ForBothEnds(OlderOption[str]):
    successors: tuple[Option[str], ...] = ()

    def restate(self, value: str, values: OptionValues, shape: Any) -> None:
        for option in self.successors:
            self.hand_over(values, option, value)


def for_both_ends(name: str, source: Option[str], destination: Option[str]) -> OlderOption[str]:
    """Declares an option that once served the source and the destination alike."""
    description = f"Older: sets --{source.name} and --{destination.name}."
    return _ForBothEnds(name, Unset(source.kind), "", description, successors=(source, destination))


class _AttributeString:
    usage = "NAME=VALUE[;...]"
    _options: dict[str, Option[Any]] = {  # noqa: RUF012 (it is never changed)
        "oscale": OLD_OUTPUT_SCALE,
        "scales": SCALES,
        "zero_points": ZERO_POINTS,
        "post_ops": POST_OPS,
    }

    def parse(self, text: str) -> _Settings:
        settings = []
        # A shell may have taken the quotes, so only a name tells where the post-ops end.
        for part in filter(None, re.split(r";(?=\w+=)", re.sub("['\"]", "", text))):
            name, equals, value = part.rstrip(";").partition("=")
            if not equals or name not in self._options:
                raise InputError(f"'{part}' starts with none of {'=, '.join(self._options)}=")
            if name == "zero_points":  # they had no policy
                value = re.sub(r"(src|wei|dst):(?=[-+\d])", r"\1:common:", value)
            if name == "post_ops":  # the quotes tell that an eltwise's scale counts
                value = f"'{value}'"
            option = self._options[name]
            settings.append((option, option.kind.parse(value)))
        return tuple(settings)

    def format(self, value: _Settings) -> str:
        names = {option: name for name, option in self._options.items()}
        return ";".join(f"{names[option]}={option.kind.format(each)}" for option, each in value)


class _AllAttributes(OlderOption[_Settings]):
    def restate(self, value: _Settings, values: OptionValues, shape: Any) -> None:
        for option, setting in value:
            self.hand_over(values, option, setting)


ALL_ATTRIBUTES = _AllAttributes(
    "attr",
    _AttributeString(),
    "",
    "Older: oscale, scales, zero_points and post_ops in one text.",
    sweeps=False,
)

"""Lines that benchdnn printed, pasted where a batch's words are expected."""

import re
from typing import NamedTuple

REPRO = "__REPRO:"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STATUS = re.compile(r"\d+:[A-Z_]{4,}")
# A line may stand behind a prefix, such as a quote's `>`, ctest's number or a CI's timestamp.
_PREFIX = r"[\s>`]*(?:\[?\d[\d:.TZ-]*\]?:? +){0,3}"
_ANNOUNCEMENT = re.compile(rf"{_PREFIX}(?:create|run): (.*)")
_TIMES = re.compile(rf"{_PREFIX}perf,.*?,(--[a-z].*?)(?:,[-+.\deinfa]+)+\s*")
_NO_PROBLEM = re.compile(
    rf"{_PREFIX}(?:====|= \w.*=|\| .* : \d+ \(|```|\[ *\w+\]\[|\[[A-Z_]+\]|tests:\d"
    r"|total(?: perf)?: |Error: |Note: |Warning: |WARNING: "
    r"|run ref: |oneDNN implementation: |Output template: |Template entries: |perf,engine,"
    r"|benchdnn_summary,|(?:onednn|dnnl)_verbose,)"
)
# The drop-in adds these when it has several targets.
_TARGET_FLAG = re.compile(r"""(?<!\S)(?:'--wrap=(?:[^']|'"'"')*'|--(?:lib|isa|threads|wrap)=\S*)""")


class PastedProblem(NamedTuple):
    """What a line of benchdnn's says of a problem."""

    driver: str  # with its dashes. It is empty where the line names none
    settings: tuple[str, ...]  # those before the driver
    words: tuple[str, ...]
    target_flags: tuple[str, ...]
    is_result: bool  # other lines announce it, or give its times

    def is_same_problem(self, other: "PastedProblem") -> bool:
        """Newer versions add the driver and the implementation only to a line of status."""
        if self.driver and other.driver and self.driver != other.driver:
            return False
        return all(word.startswith("--impl=") for word in set(self.words) ^ set(other.words))


def pasted_problem(line: str) -> PastedProblem | None:
    """The problem of a line of status, of times, or of the `create:` and `run:` of `-v1`."""
    line = _COLOUR.sub("", line)
    _, is_result, text = line.partition(REPRO)
    if not is_result:
        if not (found := _ANNOUNCEMENT.match(line) or _TIMES.fullmatch(line)):
            return None
        text = found[1]
    target_flags = tuple(_TARGET_FLAG.findall(text))
    words = _TARGET_FLAG.sub("", text).strip().rstrip("`").split()
    words = [word for word in words if word.upper() != "--MODE=L"]  # a listing is pasted to be run
    at = next((i for i, word in enumerate(words) if re.fullmatch(r"--[a-z]+", word)), None)
    if at is None:
        return PastedProblem("", (), tuple(words), target_flags, bool(is_result))
    settings, own = tuple(words[:at]), tuple(words[at + 1 :])
    return PastedProblem(words[at], settings, own, target_flags, bool(is_result))


def is_other_output(line: str) -> bool:
    """Whether benchdnn prints such a line, and names no problem in it."""
    return _NO_PROBLEM.match(_COLOUR.sub("", line)) is not None


def starts_status_line(word: str) -> bool:
    return word == REPRO or _STATUS.fullmatch(word) is not None

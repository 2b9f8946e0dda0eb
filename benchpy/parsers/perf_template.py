"""--perf-template: text with fields such as `%-Gflops%`."""

import re
from typing import NamedTuple

from benchpy.model.errors import InputError, suggest
from benchpy.parsers.values import Kind

MEASURES = (
    *("time", "clocks", "freq", "ibytes", "obytes", "iobytes", "bw", "ops", "flops"),
    *("ctime", "cpdtime", "cptime"),
)
FACTS = (
    *("activation", "alg", "attr", "axis", "bia_dt", "cfg", "ctx-exe", "ctx-init", "ddt", "desc"),
    *("dir", "direction", "driver", "dt", "dtag", "engine", "eps", "flags", "group", "idx"),
    *("impl", "mb", "name", "prb", "prop", "sdt", "stag", "stat_tag", "tag", "wtag"),
)


class Field(NamedTuple):
    statistic: str  # - for the least time, 0 for the mean, + for the greatest, or empty
    unit: str  # K, M, G or empty
    name: str


def split_template(text: str) -> tuple[str | Field, ...]:
    parts = text.split("%")
    if len(parts) % 2 == 0:
        raise InputError(f"the field %{parts[-1]} has no closing %")
    return tuple(_field(part) if i % 2 else part for i, part in enumerate(parts))


def _field(text: str) -> Field:
    field = Field(*re.findall(r"(?s)([-0+]?)([KMG]?)(.*)", text)[0])
    if field.name not in (*MEASURES, *FACTS):
        raise InputError(f"unknown field %{text}%; {suggest(field.name, (*MEASURES, *FACTS))}")
    return field


class Template(Kind[str]):
    usage = "def|csv|TEMPLATE"

    def parse(self, text: str) -> str:
        split_template(text)
        return text

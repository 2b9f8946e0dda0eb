"""What the first lines of a verbose log say about the library and the machine."""

import re

from benchpy.model.isas import isa_described_as

_FACT = re.compile(
    r"(?:oneDNN|DNNL|MKL-DNN) v(?P<version>\d+(?:\.\d+)*)"
    r"|cpu,runtime:\w+,nthr:(?P<threads>[1-9]\d{0,5})\b"
    r"|(?:cpu,isa:|Detected ISA is )(?P<isa>[\w ,./()&-]+)"
)


def header_facts(text: str) -> dict[str, str]:
    """The version, the threads or the ISA that an `info` line names."""
    if not (match := _FACT.search(" ".join(text.split()))):
        return {}
    facts = {key: value.strip() for key, value in match.groupdict().items() if value}
    if "isa" in facts:
        facts["isa"] = isa_described_as(facts["isa"])
    return facts

"""What besides the library can change a run's times."""

from benchpy.model.run_info import RunInfo
from benchpy.parsers.settings import SETTING_OPTIONS

_TIMING_SETTINGS = (
    *("max-ms-per-prb", "fix-times-per-prb", "nth-impl", "fill", "data", "cold-cache"),
    *("primitive-cache-capacity", "jit-profile"),
)


def conditions_of(info: RunInfo) -> dict[str, str]:
    """The run's conditions as texts for people, by their names. Unknown ones are absent."""
    conditions = {"benchpy": info.benchpy, "the CPU": info.cpu and info.cpu.name}
    for name in ("isa", "threads"):
        values = dict.fromkeys(str(getattr(target, name)) for target in info.targets)
        conditions[f"--{name}"] = ",".join(values)
    conditions["--cpu-isa-hints"] = ",".join(dict.fromkeys(each.hints for each in info.targets))
    conditions["--wrap"] = info.wrap or "none"
    conditions["--mode"] = ",".join(str(mode) for mode in info.modes)
    for option in SETTING_OPTIONS:
        if info.settings and option.name in _TIMING_SETTINGS:
            value = getattr(info.settings, option.name.replace("-", "_"))
            conditions[f"--{option.name}"] = option.kind.format(value) or "none"
    conditions["the hash of --data"] = info.data_hash and info.data_hash[:8]
    if info.environment is not None:
        # benchpy's own only tell where files are.
        variables = (f"{k}={v}" for k, v in info.environment.items() if not k.startswith("BENCHPY"))
        conditions["the variables"] = " ".join(variables) or "none"
    return {name: text for name, text in conditions.items() if text}

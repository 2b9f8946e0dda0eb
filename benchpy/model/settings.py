"""How problems are run. `parsers/settings.py` declares the option behind each field."""

from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

# A mode equals its letters, as a status equals its word. mypy is not told so, since it would
# then let a comparison with any misspelt text pass.
if TYPE_CHECKING:
    from enum import Enum as _TextEnum
else:
    from enum import StrEnum as _TextEnum


class Mode(_TextEnum):
    VERIFY_AND_TIME = "CP"
    VERIFY = "C"
    TIME = "P"
    TIME_BRIEFLY = "F"
    TIME_ONCE = "S"
    BITWISE = "B"
    RUN = "R"
    CREATE = "I"
    LIST = "L"

    @property
    def verifies(self) -> bool:
        return self in _VERIFYING

    @property
    def times(self) -> bool:
        return self in _TIMING


_VERIFYING = frozenset({Mode.VERIFY_AND_TIME, Mode.VERIFY, Mode.BITWISE})
_TIMING = frozenset({Mode.VERIFY_AND_TIME, Mode.TIME, Mode.TIME_BRIEFLY, Mode.TIME_ONCE})


class ColdCache(NamedTuple):
    tensors: str = "none"  # or wei, or all
    tlb_bytes: int = 0  # further memory to spread the copies over


WARM = ColdCache()


class Settings(Struct, frozen=True):
    mode: Mode = Mode.VERIFY_AND_TIME
    seed: int = 0
    timeout: float = 600.0
    max_ms_per_prb: float = 0
    fix_times_per_prb: int = 0
    mem_check: bool = True
    nth_impl: int = 1
    fill: str = "default"
    data: str = ""
    dump: str = ""
    start: int = 0
    cold_cache: ColdCache = WARM
    attr_same_pd_check: bool = False
    primitive_cache_capacity: int | None = None
    jit_dump: str = ""
    jit_profile: str | None = None
    check: tuple[str, ...] = ()
    guard_pages: bool = True

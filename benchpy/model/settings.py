"""How problems are run. `parsers/settings.py` declares the option behind each field."""

from dataclasses import dataclass
from typing import NamedTuple


class ColdCache(NamedTuple):
    tensors: str = "none"  # or wei, or all
    tlb_bytes: int = 0  # further memory to spread the copies over


WARM = ColdCache()


@dataclass(frozen=True)
class Settings:
    mode: str = "CP"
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

    @property
    def verifies(self) -> bool:
        return self.mode in ("C", "CP", "B")

    @property
    def times(self) -> bool:
        return self.mode in ("P", "CP", "F", "S")

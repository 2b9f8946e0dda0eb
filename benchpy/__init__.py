"""Verify and benchmark oneDNN's CPU primitives. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from benchpy.drivers import parse_problem
    from benchpy.finished_run import Run
    from benchpy.model.answers import Cliff, Total
    from benchpy.model.choices import Explanation
    from benchpy.model.comparison import Change, Comparison
    from benchpy.model.errors import InputError, RunError
    from benchpy.model.fault import Fault, FaultKind
    from benchpy.model.finding import Finding
    from benchpy.model.problem import Problem
    from benchpy.model.repro import Repro
    from benchpy.model.result import Result
    from benchpy.model.settings import Mode
    from benchpy.model.status import Status
    from benchpy.model.target import Target
    from benchpy.model.verdict import Verdict
    from benchpy.session import Session, load
else:
    # Every command and every worker imports this package, so each name loads on first use.
    _HOMES = {
        "drivers": ["parse_problem"],
        "finished_run": ["Run"],
        "model.finding": ["Finding"],
        "model.answers": ["Cliff", "Total"],
        "model.choices": ["Explanation"],
        "model.comparison": ["Change", "Comparison"],
        "model.errors": ["InputError", "RunError"],
        "model.fault": ["Fault", "FaultKind"],
        "model.problem": ["Problem"],
        "model.repro": ["Repro"],
        "model.result": ["Result"],
        "model.settings": ["Mode"],
        "model.status": ["Status"],
        "model.target": ["Target"],
        "model.verdict": ["Verdict"],
        "session": ["Session", "load"],
    }

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"benchpy.{module}"), name)
        raise AttributeError(f"module 'benchpy' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Change",
    "Cliff",
    "Comparison",
    "Explanation",
    "Fault",
    "FaultKind",
    "Finding",
    "InputError",
    "Mode",
    "Problem",
    "Repro",
    "Result",
    "Run",
    "RunError",
    "Session",
    "Status",
    "Target",
    "Total",
    "Verdict",
    "load",
    "parse_problem",
]

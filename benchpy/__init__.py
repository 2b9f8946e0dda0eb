"""Verify and benchmark oneDNN's CPU primitives. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

if TYPE_CHECKING:
    from benchpy.drivers import parse_problem as parse_problem
    from benchpy.finished_run import Run as Run
    from benchpy.model.answers import Cliff as Cliff
    from benchpy.model.answers import Total as Total
    from benchpy.model.choices import Explanation as Explanation
    from benchpy.model.comparison import Change as Change
    from benchpy.model.comparison import Comparison as Comparison
    from benchpy.model.errors import InputError as InputError
    from benchpy.model.errors import RunError as RunError
    from benchpy.model.fault import Fault as Fault
    from benchpy.model.fault import FaultKind as FaultKind
    from benchpy.model.finding import Finding as Finding
    from benchpy.model.problem import Problem as Problem
    from benchpy.model.repro import Repro as Repro
    from benchpy.model.result import Result as Result
    from benchpy.model.settings import Mode as Mode
    from benchpy.model.status import Status as Status
    from benchpy.model.target import Target as Target
    from benchpy.model.verdict import Verdict as Verdict
    from benchpy.session import Session as Session
    from benchpy.session import load as load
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
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"benchpy.{module}"), name)
        raise AttributeError(f"module 'benchpy' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

"""Run a suite: a YAML file of drivers, batches, libraries and expected failures."""

from benchpy.commands.common.judged_run import RunCommand, judging_flags
from benchpy.parsers.suite import bundled_suites
from benchpy.session import Session
from benchpy.workflows.keywords import RunKeywords

_HELP = f"""{__doc__}

SUITE is a file, or one of: {", ".join(bundled_suites())}. Options beat the suite's own.
"""
command = RunCommand(Session.run_suite, _HELP, judging_flags(RunKeywords), "suite")

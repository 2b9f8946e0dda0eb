"""JSON Lines: the run record, then a record per result."""

import json
from collections.abc import Mapping
from typing import Any

from benchpy.model.comparison import Comparison
from benchpy.model.result import Result
from benchpy.writers.base import Writer


class JsonlWriter(Writer):
    def start(self, run: Mapping[str, Any]) -> None:
        self.stream.write(json.dumps(run) + "\n")

    def add(self, result: Result) -> None:
        self.stream.write(json.dumps(result.to_record()) + "\n")

    def add_comparison(self, comparison: Comparison) -> None:
        self.stream.write(json.dumps(comparison.to_record()) + "\n")

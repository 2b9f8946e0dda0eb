"""JSON Lines: the run's first record, each of the others as it arrives, and those that close it."""

from benchpy.analysis.summary import Summary
from benchpy.model.comparison import Record
from benchpy.store.codec import encode
from benchpy.writers.base import Writer


class JsonlWriter(Writer):
    def start(self) -> None:
        self.stream.write(encode(self.info))

    def add(self, record: Record) -> None:
        self.stream.write(encode(record))

    def finish(self, summary: Summary) -> None:
        self.stream.writelines(map(encode, summary.closing_records()))
        if self.info.has_ending and (ending := summary.tally.coverage.ending):
            self.stream.write(encode(ending))

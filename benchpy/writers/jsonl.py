"""JSON Lines: the run's first record, then each of the others as it arrives."""

from benchpy.model.comparison import Record
from benchpy.store.codec import encode
from benchpy.writers.base import Writer


class JsonlWriter(Writer):
    def start(self) -> None:
        self.stream.write(encode(self.info))

    def add(self, record: Record) -> None:
        self.stream.write(encode(record))

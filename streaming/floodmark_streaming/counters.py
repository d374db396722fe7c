"""What a mapper did with its lines, told to Hadoop and to a person."""

from __future__ import annotations

from typing import BinaryIO, Mapping, TextIO

from floodmark_streaming import rejects

_MOST_HEADINGS = 100


class Counters:
    def __init__(self, records: BinaryIO | None = None) -> None:
        """A line that is not counted is also written to `records`, if its frame names its file."""
        self.counted = 0
        self.bad: dict[str, int] = {}
        self.examples: dict[str, str] = {}
        self.passed_over: dict[str, int] = {}
        """The number of titles and of headers."""
        self.headings: list[tuple[str, str]] = []
        """The kind and the text of the first titles and headers."""
        self._records = records
        self._unrecorded = False

    def reject(self, file: int | None, reason: str, line: bytes) -> None:
        if reason not in self.bad:
            self.bad[reason] = 0
            self.examples[reason] = rejects.escape(line).decode()
        self.bad[reason] += 1
        if file is None or self._records is None:
            self._unrecorded = True
        else:
            self._records.write(rejects.record(file, reason, line))

    def pass_over(self, file: int | None, kind: str, line: bytes) -> None:
        if file is not None and self._records is not None:
            self._records.write(rejects.record(file, kind, line))
        self.passed_over[kind] = self.passed_over.get(kind, 0) + 1
        if len(self.headings) < _MOST_HEADINGS:
            self.headings.append((kind, rejects.escape(line).decode()))

    def report(self, stderr: TextIO, remedies: Mapping[str, str]) -> None:
        stderr.write(f"reporter:counter:lines,counted,{self.counted}\n")
        if self.passed_over:
            stderr.write(f"reporter:counter:lines,{rejects.PASSED_OVER},{sum(self.passed_over.values())}\n")
        for reason, count in self.bad.items():
            stderr.write(f"reporter:counter:bad lines,{reason},{count}\n")
        if self._unrecorded:
            for reason, count in self.bad.items():
                lines = "1 line" if count == 1 else f"{count} lines"
                stderr.write(f"{lines} not counted ({reason}), first: {self.examples[reason][:200]}\n")
                stderr.write(f"  {remedies[reason]}\n")

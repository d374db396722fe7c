"""The lines of a group that are no rows: why, and what to do about it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from floodmark.common.remedies import Remedy
from floodmark.engines.base import Counters, Reject
from floodmark.jobs.bad_lines import rejects_in
from floodmark.jobs.sql.input.formats import FIELDS, NO_FIELDS_LINE, NO_HEADER
from floodmark.log.records import Heading
from floodmark.sources.headings import Headings
from floodmark_streaming import rejects
from floodmark_streaming.lines import MAX_LINE

NOT_JSON = "not a JSON object"
TOO_DEEP = "nested too deeply"
NOT_A_LOG_LINE = "not an access log line"
NO_MATCH = "no match for the pattern"
GROUP = "bad lines"

_REMEDIES = rejects.SHARED_REMEDIES | {
    FIELDS: "Give each row as many fields as the header, and quote those that hold the delimiter.",
    NO_HEADER: (
        "If the first line does hold names, give one of them a type in `columns`. "
        "Otherwise start the file with the columns' names, "
        "or name them in `columns` and set the option `header` to false."
    ),
    NO_FIELDS_LINE: "Start the file with the line `#Fields:`, or choose another `format`.",
    NOT_JSON: "Deliver one object on each line, or a file that is one array of objects.",
    TOO_DEEP: "Deliver objects and arrays that are nested fewer than 200 deep.",
    NOT_A_LOG_LINE: (
        "If the server writes another form, give its format string after `nginx:` or `apache:` in `format`, "
        "or set `pattern`. If the file is no access log, such as error.log, name it in `exclude`."
    ),
    NO_MATCH: f"Check `pattern` with {Remedy('try')}.",
    rejects.TOO_LONG: f"Deliver lines of at most {MAX_LINE >> 20} MiB.",
    rejects.UNCLOSED_QUOTE: "Close the quote, and double each quote inside a quoted field.",
    rejects.COLUMNS: "Deliver each header and its rows as a separate file.",
}


def remedy(reason: str) -> str:
    return _REMEDIES.get(reason, "If such values are right, give the column another type in `columns`.")


class RejectedLines:
    """They wait in a file, since there may be any number of them."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._stream = file.open("wb")
        self.reasons = Counter[str]()
        self.headings = defaultdict[int, Headings](Headings)
        self.warnings: dict[int, str] = {}
        self._marks: dict[int, tuple[int, Counter[str]]] = {}

    def rewind(self, slot: int) -> None:
        """Note where a share starts. If it is read again, all that was noted from it on is dropped."""
        offset, reasons = self._marks.setdefault(slot, (self._stream.tell(), self.reasons.copy()))
        self._marks = {first: mark for first, mark in self._marks.items() if first <= slot}
        self._stream.truncate(self._stream.seek(offset))
        self.reasons = reasons.copy()
        for notes in (self.headings, self.warnings):
            for later in [each for each in notes if each >= slot]:
                del notes[later]

    def warn(self, slot: int, warning: str) -> None:
        self.warnings[slot] = warning

    def add(self, slot: int, reason: str, line: bytes) -> None:
        self.reasons[reason] += 1
        self._stream.write(rejects.record(slot, reason, line))

    def pass_over(self, slot: int, kind: str, line: bytes) -> None:
        self.headings[slot].add(kind, rejects.escape(line).decode())

    def extend(self, file: Path, headings: Mapping[int, Iterable[Heading]], first_slot: int) -> None:
        """Take in those of later files, whose slots start from 0."""
        with file.open("rb") as records:
            for record in records:
                slot, reason, line = record.removeprefix(rejects.PREFIX).split(b"\t", 2)
                self.reasons[reason.decode()] += 1
                self._stream.write(b"%b%d\t%b\t%b" % (rejects.PREFIX, first_slot + int(slot), reason, line))
        self.headings |= {first_slot + slot: Headings.of(each) for slot, each in headings.items()}

    def close(self) -> None:
        self._stream.close()

    @property
    def counters(self) -> Counters:
        return {GROUP: dict(self.reasons)} if self.reasons else {}

    def __iter__(self) -> Iterator[Reject]:
        with self._file.open("rb") as records:
            for record in records:
                yield from rejects_in(record)

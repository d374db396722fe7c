"""The `interactions` job: daily counts for each pair, by the scripts in `streaming/`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec import Struct, structs

from floodmark.engines.base import Engine, Outcome, Part, StreamingJob, Work
from floodmark.errors import SettingsError
from floodmark.findings import Finding
from floodmark.jobs.base import Reject, Verdict, fingerprint_of
from floodmark.jobs.bundled import script_command, script_files
from floodmark.jobs.surveyed import rejects_in, verdict_of
from floodmark.storage.content import whole_lines
from floodmark.validation import validated
from floodmark_streaming import rejects
from floodmark_streaming.interactions.options import Options, check, flags
from floodmark_streaming.interactions.reasons import REMEDIES
from floodmark_streaming.survey import Survey

_MAPPER = "interactions_mapper.py"
_REDUCER = "interactions_reducer.py"
_REDUCE = script_command(_REDUCER, ["--mergeable"])
_MONTH = len("2014-01")


class _Options(Struct, frozen=True):
    columns: str | list[int] | None = None
    delimiter: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"
    undirected: bool = False
    encoding: str = "utf-8"


class InteractionsJob:
    def __init__(self, options: Mapping[str, object], base: Path) -> None:
        self._options = _read_options(options)
        arguments = flags(self._options)
        self.fingerprint = fingerprint_of(["interactions", arguments])
        self.encoding = self._options.encoding
        self.totals = MonthTotals()
        self._mapper = script_command(_MAPPER, arguments)

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return verdict_of(_survey()(head, whole, self._options), whole, REMEDIES)

    def remedy(self, reason: str) -> str:
        return REMEDIES[reason]

    def run(self, engine: Engine, work: Work) -> Outcome:
        ship = script_files(_MAPPER, _REDUCER)
        return engine.streaming(
            StreamingJob(self._mapper, _REDUCE, ship, encoding=self.encoding, framed=True), work
        )

    def check(self, engine: Engine) -> Iterable[Finding]:
        return engine.check(pig=False)


class MonthTotals:
    """One partition for each month, in the reducer's mergeable form: `2014-01;A;B<TAB>n1;…`."""

    def split(self, parts: Sequence[Part], folder: Path) -> Iterator[Reject]:
        (part,) = parts
        with part.storage.open(part.path) as stream:
            for block in whole_lines(stream):
                for prefix, lines in _runs(block):
                    if prefix == rejects.PREFIX:
                        yield from rejects_in(lines)
                    else:
                        with (folder / prefix.decode()).open("ab") as partition:
                            partition.write(lines)

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        from floodmark.engines.local.shuffle import merge_sorted

        merge_sorted(partials, _REDUCE, total, ship=script_files(_REDUCER), deadline=deadline)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        prefix = f"{partition};".encode()
        with total.open("rb") as stream, (folder / f"interactions-{partition}.csv").open("wb") as result:
            for block in whole_lines(stream):
                # A name holds no control character, so the only tab is the one after the key.
                result.write(block[len(prefix) :].replace(b"\n" + prefix, b"\n").replace(b"\t", b";"))


@cache
def _survey() -> Callable[[bytes, bool, Options], Survey]:
    """The mapper compiles many patterns, which an idle run can do without."""
    from floodmark_streaming.interactions.mapper import survey

    return survey


def _runs(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Cut sorted lines into the bad lines' records and the rows of each month."""
    start = 0
    while start < len(block):
        prefix = rejects.PREFIX if block.startswith(rejects.PREFIX, start) else block[start : start + _MONTH]
        last = max(block.rfind(b"\n" + prefix, start) + 1, start)
        end = block.index(b"\n", last) + 1
        yield prefix, block[start:end]
        start = end


def _read_options(table: Mapping[str, object]) -> Options:
    fields = structs.asdict(validated(table, _Options, "options"))
    if isinstance(columns := fields["columns"], str):
        if not re.fullmatch(r"[\s\[]*\d+([\s,;]+\d+)*[\s\]]*", columns):
            raise SettingsError(
                f"options: `columns` takes positions counted from 1, such as 1,2,4; found {columns!r}."
            )
        columns = map(int, re.findall(r"\d+", columns))
    fields["columns"] = None if columns is None else tuple(columns)
    options = Options(**fields)
    try:
        check(options)
    except ValueError as error:
        raise SettingsError(f"options: {error}") from None
    return options

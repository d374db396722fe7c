"""The `load` job: delimited rows through PigStorage, and into HBase if asked.

PigStorage silently empties a value that does not fit its type, and knows no headers or quotes. So the
files are checked here first. Pig reads them as they are if all are clean, and otherwise a cleaned copy.
"""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from floodmark.common.errors import JobFailed, SettingsError
from floodmark.common.findings import Finding
from floodmark.common.remedies import REDO_ALL
from floodmark.engines import feed
from floodmark.engines.base import Engine, Outcome, Part, PigJob, Source, StreamingJob, Work
from floodmark.jobs.bad_lines import only_titles
from floodmark.jobs.base import Growth, Job, LayoutChanged, Measuring, fingerprint_of, named
from floodmark.jobs.bundled import bundled
from floodmark.jobs.load.cluster import REJECTED, ROWS, Cleaned, cleaned_in_tasks
from floodmark.jobs.load.options import read_options
from floodmark.jobs.load.rows import JSON, NOT_UTF8, PigRows, Stretch
from floodmark.jobs.load.schema import LoadColumn, read_schema
from floodmark.jobs.results import Results
from floodmark.sources.headings import Headings
from floodmark.sources.verdict import HEAD_BYTES, Verdict
from floodmark.storage.local import LocalStorage
from floodmark_streaming.lines import decode, encode
from floodmark_streaming.rejects import CHANGED_HEADER, PASSED_OVER, SHARED_REMEDIES, escape
from floodmark_streaming.rejects import NOT_UTF8 as BAD_ENCODING
from floodmark_streaming.table.layout import find_layout
from floodmark_streaming.table.schema import BAD, HEADER, ROW, TITLE, Layout

if TYPE_CHECKING:
    from floodmark.jobs.tables import Table

_DELIMITERS = ";,\t|"
_FAMILY = "cf"
_ONE_LINE = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"})


class LoadResults(Results):
    rejects_folder = REJECTED

    def __init__(self, columns: Sequence[LoadColumn] = (), delimiter: str = ";") -> None:
        self._columns, self._delimiter = columns, delimiter

    def tables(self) -> Sequence["Table"]:
        from floodmark.jobs.delimited import DelimitedTable
        from floodmark.jobs.tables import RESULT, Instant, Kind

        # A biginteger or bigdecimal stays text, since it may have more digits than any target's numbers.
        kinds = {
            "int": int,
            "long": int,
            "float": float,
            "double": float,
            "boolean": bool,
            "datetime": Instant,
        }
        columns: dict[str, Kind] = {column.name: kinds.get(column.type, str) for column in self._columns}
        remedy = f"If it was loaded with other options, run {REDO_ALL}."
        return [DelimitedTable(RESULT, columns, self._delimiter.encode(), b"", remedy, REJECTED)]


class LoadJob(Job):
    growth = Growth(ranges=True)
    measuring = Measuring.IN_AN_EXTRA_JOB
    results = LoadResults()

    def __init__(self, options: Mapping[str, object], base: Path) -> None:
        self._options = read_options(options)
        self._columns = read_schema(self._options.schema)
        self._joiner = self._options.delimiter or ";"
        self.results = LoadResults(self._columns, self._joiner)
        self._table = self._options.hbase_table
        if self._table and len(self._columns) < 2:
            raise SettingsError(
                "options: `hbase_table` needs a `schema` with a key and at least one more column."
            )
        self.encoding = self._options.encoding
        self.fingerprint = fingerprint_of(["load", self._options])

    def parts(self) -> Mapping[str, object]:
        return named("the option", structs.asdict(self._options))

    def effect_of_change(self) -> str:
        return (
            "Earlier rows then stay where and as they were loaded, "
            "and an export cuts them by today's `delimiter` and `schema`."
        )

    def for_trial(self) -> "LoadJob":
        """HBase is outside the commit, so a trial's rows would stay there."""
        job = copy.copy(self)
        job._table = ""
        return job

    def examine(self, head: bytes, whole: bool) -> Verdict:
        layout = self._layout(head)
        reading = list(self._rows(layout.delimiter).read([head]))
        rows = sum(stretch.text.count("\n") for stretch in reading if stretch.kind == ROW)
        bad = [stretch for stretch in reading if stretch.kind == BAD]
        if len(bad) > rows:
            line, reason = bad[-1].text.rstrip("\n")[:80], bad[-1].reason
            return Verdict(fault=f"most lines do not fit, such as {line!r}: {reason}. {self.remedy(reason)}")
        blank, moved = whole and not rows, any(stretch.moved for stretch in reading)
        headings = tuple(_heading(each) for each in reading if blank and each.kind in (TITLE, HEADER))
        if fault := only_titles(headings):
            return Verdict(fault=f"{fault}. {self.remedy('')}")
        return Verdict(
            blank=blank,
            passed_over=headings,
            layout=layout.dumps(),
            knows_headers=bool(rows),
            takes_ranges=bool(rows) and not moved,
            changes_layout=moved,
            header_lines=layout.skip,
        )

    def remedy(self, reason: str) -> str:
        if reason == NOT_UTF8:
            return SHARED_REMEDIES[BAD_ENCODING]
        if reason == JSON:
            return "Deliver delimited text, since `load` reads no JSON."
        if reason == CHANGED_HEADER:
            return SHARED_REMEDIES[reason]
        return f"Check the options `delimiter` and `schema` (now {self._options.schema!r})."

    def run(self, engine: Engine, work: Work) -> Outcome:
        if any(source.gap for source in work.files):
            options = structs.replace(self._options, hbase_table=self._table or None)
            cleaned, encoding = cleaned_in_tasks(options, engine, work), "utf-8"
        elif (loaded := self._rows_if_clean(work)) is None:
            cleaned, encoding = self.cleaned(work), "utf-8"
        else:
            cleaned, encoding = Cleaned(work, +Counter(loaded=loaded), [], {}, {}), self.encoding
        scratch = work.scratch / "pig"
        scratch.mkdir()
        try:
            outcome = engine.pig(
                self._pig_job(work.scratch, encoding), replace(cleaned.work, scratch=scratch)
            )
        except JobFailed as error:
            if self._table and any(sign in str(error) for sign in ("TableNotFound", "NoSuchColumnFamily")):
                raise SettingsError(
                    f"HBase has no table {self._table!r} with the column family {_FAMILY!r}. "
                    f"Make it in `hbase shell` with: create '{self._table}', '{_FAMILY}'"
                ) from error
            raise
        return replace(
            outcome,
            parts=[*outcome.parts, *cleaned.rejected],
            counters={"lines": dict(cleaned.counts)},
            passed_over=cleaned.headings,
            set_aside=cleaned.bad,
            applications=[*cleaned.applications, *outcome.applications],
        )

    def check(self, engine: Engine) -> Iterable[Finding]:
        return engine.check(pig=True)

    def _rows(self, delimiters: str) -> PigRows:
        return PigRows(self._columns, delimiters, self._joiner, keyed=bool(self._table))

    def _layout(self, head: bytes) -> Layout:
        # One column fits with any delimiter that the file lacks, so there is nothing to find out.
        usual = _DELIMITERS if len(self._columns) > 1 else self._joiner
        commonest_first = sorted(
            self._options.delimiter or usual, key=lambda each: -head.count(each.encode())
        )
        layout = find_layout(decode(head).split("\n")[:-1], self._rows("".join(commonest_first)))
        return layout or Layout(self._joiner)

    def _read(self, work: Work) -> Iterator[tuple[int, Stretch]]:
        """Each stretch, with the index of its file. At the end it may raise LayoutChanged."""
        reading, changed = StreamingJob(mapper="", encoding=self.encoding), set()
        for index, source in enumerate(work.files):
            blocks = feed.task_blocks(reading, work, [feed.whole(work, index)])
            first = next(blocks, b"")
            layout = Layout.loads(source.layout) if source.layout else self._layout(first[:HEAD_BYTES])
            top = source.layout if source.start else ""
            for stretch in self._rows(layout.delimiter).read(chain([first], blocks), top=top):
                work.check_deadline()
                if stretch.moved and source.layout:
                    changed.add(source.path)
                    break
                yield index, stretch
        if changed:
            raise LayoutChanged(changed)

    def _rows_if_clean(self, work: Work) -> int | None:
        rows = 0
        for _, stretch in self._read(work):
            if not stretch.verbatim:
                return None
            rows += stretch.text.count("\n")
        return rows

    def cleaned(self, work: Work) -> Cleaned:
        """Write the rows that fit into one local file, and the rejects into another."""
        counts, headings = Counter({"loaded": 0}), defaultdict[int, Headings](Headings)
        bad = defaultdict[int, Counter[str]](Counter)
        with (
            (work.scratch / ROWS).open("w", encoding="utf-8", newline="") as rows,
            (work.scratch / REJECTED).open("w", encoding="utf-8", errors="backslashreplace") as rejects,
        ):
            for index, stretch in self._read(work):
                if stretch.kind == ROW:
                    counts["loaded"] += stretch.text.count("\n")
                    rows.write(stretch.text)
                elif stretch.kind in (TITLE, HEADER):
                    counts[PASSED_OVER] += 1
                    headings[index].add(*_heading(stretch))
                elif stretch.kind == BAD:
                    counts["rejected"] += 1
                    bad[index][stretch.reason] += 1
                    cells = (work.files[index].name, stretch.reason, stretch.text[:-1])
                    print(*(cell.translate(_ONE_LINE) for cell in cells), sep="\t", file=rejects)
        storage, size = LocalStorage(work.scratch), (work.scratch / ROWS).stat().st_size
        parts = [Part(storage, REJECTED, REJECTED)] if counts["rejected"] else []
        return Cleaned(
            replace(work, input=storage, files=[Source(ROWS, size, size)]), counts, parts, headings, bad
        )

    def _pig_job(self, folder: Path, encoding: str) -> PigJob:
        name = "load_hbase.pig" if self._table else "load.pig"
        # A parameter can only be a value, so the schema, which is code, is written into the script.
        # Its columns are numbered, since a name such as `order` would be one of Pig's keywords.
        schema = ", ".join(f"c{number}:{column.type}" for number, column in enumerate(self._columns))
        (folder / name).write_text(f"%declare schema '{schema}'\n{(bundled('pig') / name).read_text()}")
        parameters = {"delimiter": self._joiner}
        if self._table:
            columns = " ".join(f"{_FAMILY}:{column.name}" for column in self._columns[1:])
            parameters |= {"table": self._table, "columns": columns}
        return PigJob(folder / name, parameters, encoding=encoding)


def _heading(stretch: Stretch) -> tuple[str, str]:
    return stretch.kind, escape(encode(stretch.text[:-1])).decode()

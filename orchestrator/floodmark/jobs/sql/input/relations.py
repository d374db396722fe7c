"""What the reading needs from each format: rows of its files, and SQL that cuts a row into raw values."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from floodmark.jobs.sql.connection import text
from floodmark.jobs.sql.found import Found
from floodmark.jobs.sql.input.layers import Layers
from floodmark.jobs.sql.input.lines import GARBLED, Lines, ShareFiles, restored, without_stand_ins
from floodmark.jobs.sql.input.raw import Text
from floodmark.jobs.sql.input.spellings import Spelling
from floodmark.jobs.sql.input.survey import ValueSurvey
from floodmark.jobs.sql.input.values import Value, Values, any_of
from floodmark.jobs.sql.state import Column
from floodmark_streaming import lines, rejects


class Cut(NamedTuple):
    sound: str
    """SQL that is true if the line is a row, and never NULL."""
    values: Mapping[str, Value]
    """By the column's name. A column that the files lack is left out."""
    novel: str = "false"
    """True if the row has JSON keys that a survey must see, or lacks one."""


class Relation(ABC):
    """The rows of those files of a share that are cut alike."""

    names: Sequence[str] = ()
    """Of all its columns, if a header or a format gives them."""
    has_lines = True

    def __init__(self, files: ShareFiles) -> None:
        self.files, self.slots = files, list[int]()
        self.spelling = Spelling(files.spec.options.timezone, files.spec.options.date_format)

    @property
    @abstractmethod
    def rows(self) -> str:
        """A query that gives SLOT and LINE."""

    @abstractmethod
    def cut(self, values: Values, columns: Sequence[Column], found: Found, whole: bool) -> Cut:
        """With `whole`, every key that a survey has not seen is novel."""

    @abstractmethod
    def survey(self, survey: ValueSurvey, rows: str, found: Found) -> None:
        """Note what some of its rows hold."""

    def sample(self, rows: int) -> int:
        """How many of its first rows to survey, which is fewer where they are very long."""
        return rows

    def mend(self, unsound: Iterator[tuple[int, str]]) -> Sequence["Relation"]:
        """Reject or pass over the lines that are not sound. Returns those that are rows after all."""
        return ()

    def grown(self) -> set[int]:
        return set()

    def find_damage(self) -> None:  # noqa: B027 (lines cannot stop DuckDB's reader)
        """After DuckDB has failed, note the files that it cannot read as faults."""


class Fields(Relation):
    """Lines that are cut into fields of text."""

    reason = ""
    """Why a line is not sound."""
    doubt = ""
    """SQL, which `split` sets, for whether a line that it finds sound may yet be blank or a header."""

    def __init__(self, files: ShareFiles) -> None:
        super().__init__(files)
        self.lines = Lines(files)

    @abstractmethod
    def split(self, layers: Layers, wanted: Sequence[str]) -> tuple[str, dict[str, Text]]:
        """SQL for whether a line is sound, and for each of the wanted `names`."""

    @property
    def rows(self) -> str:
        return self.lines.sql

    def grown(self) -> set[int]:
        return self.lines.grown()

    def cut(self, values: Values, columns: Sequence[Column], found: Found, whole: bool) -> Cut:
        sound, raws = self._raws(values.layers, {each.step for each in columns})
        own = [each for each in columns if each.step in raws]
        typed = {
            each.name: values.of(raws[each.step], each, found.fields.get(each.step, Found()), (each.step,))
            for each in own
        }
        # A row with a number or a time in it is neither blank nor a header.
        plain = (
            each
            for each in own
            if each.type in ("BIGINT", "DOUBLE", "DATE", "TIMESTAMP") and not each.name[0].isdigit()
        )
        has_value = any_of(f"{typed[each.name].sql} IS NOT NULL" for each in islice(plain, 3))
        if self.doubt:
            sound = values.layers.let(
                f"CASE WHEN {has_value} THEN {sound} ELSE {sound} AND NOT {self.doubt} END"
            )
        return Cut(sound, typed)

    def survey(self, survey: ValueSurvey, rows: str, found: Found) -> None:
        layers = Layers()
        keys = (key.lower() for key in self.names if key.lower() in found.fields)
        sound, raws = self._raws(
            layers, {key for key in keys if survey.wants((key,)) and survey.is_open(key)}
        )
        survey.texts(
            f"FROM ({layers.over_rows(rows)}) WHERE {sound} AND NOT {self.doubt or 'false'}",
            raws,
            self.spelling,
            found,
        )

    def mend(self, unsound: Iterator[tuple[int, str]]) -> Sequence[Relation]:
        for slot, line in unsound:
            if (line := restored(line)).strip():
                reason = rejects.NOT_UTF8 if lines.is_garbled(line) else self.reason
                self.files.bad.add(slot, reason, lines.encode(line))
        return ()

    def _raws(self, layers: Layers, wanted: set[str]) -> tuple[str, dict[str, Text]]:
        sound, fields = self.split(layers, [key for key in self.names if key.lower() in wanted])
        checks, raws = [sound], {}
        for key, raw in fields.items():
            sql = raw.sql
            if self.lines.has_stand_ins:
                checks.append(f"NOT coalesce(regexp_matches({sql}, '{GARBLED}'), false)")
                sql = layers.let(without_stand_ins(sql))
            if marker := self.files.spec.options.null:
                sql = layers.let(f"nullif({sql}, {text(marker)})")
            raws[key.lower()] = raw if sql == raw.sql else Text(sql, raw.instant)
        return layers.let(" AND ".join(checks)), raws

"""Decide the columns' types from the kinds of value that a survey found. A type never changes a value."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec.structs import replace

from floodmark.common.remedies import ACCEPT_CHANGE, REDO_ALL
from floodmark.jobs.sql.connection import name
from floodmark.jobs.sql.found import MOST_COLUMNS, MOST_FIELDS, NULL_WORD, Examples, Found, Path
from floodmark.jobs.sql.state import INSTANT, LIST, STRUCT, Column, Note, Order

NAMED_TYPES = {
    "text": "VARCHAR",
    "integer": "BIGINT",
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
}
ACCEPTED = {
    # The kinds of value that each type holds unchanged. A new column gets the first type that holds all of
    # its own.
    "BOOLEAN": {"boolean"},
    "BIGINT": {"integer", "long"},
    "DOUBLE": {"integer", "float"},
    "DATE": {"date"},
    "TIMESTAMP": {"date", "timestamp"},
    INSTANT: {"date", "timestamp"},
    STRUCT: {"object"},
    LIST: {"array"},
}
HOLD_ANYTHING = ("VARCHAR", "JSON")
_NUMBERS_AND_TIMES = {"integer", "long", "float", "date", "timestamp"}
_DECIMAL = re.compile(r"DECIMAL\((\d+),(\d+)\)")
_MOST_DIGITS = 38

ANOTHER_TYPE = f"Give the column a type that holds all of its values in `columns`, and run {REDO_ALL}."
_ACCEPT = f"run {ACCEPT_CHANGE}"


class Usage(Protocol):
    """What a query does with the columns. `plan/query.py` documents the methods."""

    @property
    def paths(self) -> set[Path]: ...

    @property
    def takes_all(self) -> bool: ...

    def wants(self, path: Path) -> bool: ...

    def computes_with(self, path: Path) -> bool: ...

    def needs_text(self, path: Path, *, respelt: bool) -> bool: ...

    def spellings(self, key: str) -> Collection[str]: ...


@dataclass
class Learning:
    """One step from the recorded columns to those that also hold a group's values."""

    query: Usage
    open: bool
    """No batch has recorded the columns yet, so none that is found is late."""
    instants: bool = False
    """The clocks of the option `timezone` change, so a local time cannot stand for an instant."""
    order: Order | None = None
    """That of any column's dates, for a column whose own leave it open."""
    mismatches: dict[int, str] = field(default_factory=dict)
    """By slot, why a file is to be held, with the remedy."""
    faults: dict[int, str] = field(default_factory=dict)
    """By slot, why a file is to be quarantined."""
    changers: dict[int, str] = field(default_factory=dict)
    """By slot, how a file changed a type."""
    arrivals: dict[Path, set[int]] = field(default_factory=dict)
    """The late columns and keys that the query takes in, each with the slots that bring it."""
    left_out: list[str] = field(default_factory=list)
    """The late columns whose names the query uses for something else."""
    texts: dict[Path, str] = field(default_factory=dict)
    """The columns of numbers or times that a word made text, each with that word."""

    def wants(self, path: Path) -> bool:
        return self.query.wants(path)

    def fields(
        self, columns: Sequence[Column], found: Found, above: Path = (), new: bool = False
    ) -> tuple[Column, ...]:
        known = {each.name.lower(): each for each in columns}
        for key in found.fields:
            if key in known:
                if known[key].awaited:
                    # It moves to the end, since the columns stand in the order in which they came.
                    known[key] = replace(known.pop(key), awaited=False)
            elif key and (self.open or new):
                known[key] = Column(found.spelling(key))
            elif key and self._admits(found, (*above, key), len(known)):
                known[key] = Column(found.spelling(key), late=True)
        if self.open and not above:
            known = {key: known[key] for key in (*found.fields, *known) if key in known}
        if new and not (self.open and found.fields):
            named = (path[len(above) :][:1] for path in self.query.paths if path[: len(above)] == above)
            known = known | {key: Column(key) for (key,) in sorted(filter(None, named)) if key not in known}
        keyed = [
            (replace(each, key=found.fields.get(key, each).key or each.key), key)
            for key, each in known.items()
        ]
        return tuple(
            self._column(each, found.fields.get(key, Found()), (*above, each.step))
            if self.wants((*above, each.step))
            else each
            for each, key in keyed
            if not above or self.wants((*above, each.step))
        )

    def refuse_changes(self, cause: str) -> None:
        self.mismatches |= {
            slot: f"{change}, and {cause}. {ANOTHER_TYPE}" for slot, change in self.changers.items()
        }

    def _admits(self, within: Found, path: Path, beside: int) -> bool:
        """Whether a late column or key is recorded. `beside` is the number of those that are already."""
        *above, key = path
        found, called = within.fields[key], ".".join(path)
        has_room = beside < (MOST_FIELDS if above else MOST_COLUMNS)
        if not self.wants((*above, found.key.lower() or key)):
            return has_room and not above
        slots = within.slots_with(key)
        if found.key and found.key in self.query.spellings(found.key):
            reason = (
                f"its key {found.key} stands beside one in another letter case, and earlier batches took the "
                f"two for one column. Run {REDO_ALL} to tell them apart."
            )
        elif not has_room and above:
            reason = f"its key {called} is one too many for a struct. {as_json(path)}"
        elif not has_room:
            reason = (
                f"its column {called} comes after {beside:,} others. Name those that you need in the query."
            )
        elif not above and path in self.query.paths and not self.query.takes_all:
            # The query has run without this column, so there the name is an alias or a lookup's.
            self.left_out.append(called)
            return False
        else:
            self.arrivals[path] = slots
            return True
        self.mismatches |= dict.fromkeys(slots - self.mismatches.keys(), reason)
        return False

    def _hold(self, examples: Examples, reason: str) -> None:
        """The reason has `{!r}` where an example is to stand."""
        for slot, example in examples.items():
            self.mismatches.setdefault(slot, reason.replace("{!r}", repr(example), 1))

    def _column(self, column: Column, found: Found, path: Path) -> Column:
        if column.type == "JSON" or not (found.kinds or column.fields):
            return column
        new = not column.type
        if not column.declared:
            column = self._first_type(column, found, path) if new else self._kept_type(column, found, path)
        if column.type == STRUCT and column.declared:
            inner = ((each, found.fields.get(each.step, Found())) for each in column.fields)
            return replace(column, fields=tuple(self._column(*each, (*path, each[0].step)) for each in inner))
        if column.type == STRUCT:
            fields = self.fields(column.fields, found, path, new)
            # If the query names only fields that no object has, its error is to list those that there are.
            fields = fields or tuple(Column(found.spelling(key)) for key in found.fields if key)
            fields = self._within_bounds(fields, path) if new else fields
            return replace(column, fields=fields) if fields else replace(column, type="JSON")
        if column.type == LIST:
            item = column.fields[0] if column.fields else Column("")
            return replace(column, fields=(self._column(item, found.fields.get("", Found()), path),))
        if column.type in ("", "VARCHAR", "JSON"):
            return column
        column = self._with_spelling(column, found, ".".join(path))
        return replace(column, long=True) if "long" in found.kinds and column.type == "BIGINT" else column

    def _within_bounds(self, fields: tuple[Column, ...], above: Path) -> tuple[Column, ...]:
        """Each value within a struct costs memory in every row, so the largest of too many stay JSON."""
        while _values_in(*fields) > MOST_FIELDS and _values_in(max(fields, key=_values_in)) > 1:
            fields = self._with_less(fields, above)
        return fields

    def _with_less(self, fields: tuple[Column, ...], above: Path) -> tuple[Column, ...]:
        """The largest field stays JSON, or else the one within it that has most of its values."""
        largest = max(fields, key=_values_in)
        path = (*above, largest.step) if largest.name else above
        if max(map(_values_in, largest.fields)) > max(1, _values_in(largest) // 2):
            less = replace(largest, fields=self._with_less(largest.fields, path))
        else:
            less = Column(largest.name, "JSON", key=largest.key)
            self.texts = {at: word for at, word in self.texts.items() if at[: len(path)] != path}
        return tuple(less if each is largest else each for each in fields)

    def _first_type(self, column: Column, found: Found, path: Path) -> Column:
        kinds = found.kinds.keys() - {NULL_WORD}
        respelt = column.null_words or NULL_WORD in found.kinds or bool(found.notes.keys() - {Note.ZONED})
        is_text = kinds.isdisjoint(("object", "array")) and self.query.needs_text(path, respelt=respelt)
        if not (kinds or is_text):
            return replace(column, null_words=True)
        fitting = [kind for kind, accepted in ACCEPTED.items() if kinds <= accepted]
        kind = next(iter(fitting + sorted(each for each in kinds if not each.islower())), "VARCHAR")
        if kind == "TIMESTAMP" and self.instants and Note.ZONED in found.notes:
            kind = INSTANT
        elif is_text and all(each.islower() for each in kinds):
            kind = "VARCHAR"
        elif kind == "VARCHAR" and "text" in kinds and kinds & _NUMBERS_AND_TIMES:
            self.texts[path] = min(found.kinds["text"].values())
        if kind == "VARCHAR" and column.null_words:
            self._hold(
                found.kinds.get("text", {}),
                f"its column {'.'.join(path)} holds {{!r}}, but earlier files had only such words as `n/a` "
                f"there, which were taken for NULL. Declare it as text in `columns`. Then {_ACCEPT} if they "
                f"were NULL, or {REDO_ALL} if they were text.",
            )
        column = replace(
            column, type="JSON" if kind in (STRUCT, LIST) and found.is_map else kind, null_words=False
        )
        for slots in found.kinds.values():
            self.changers |= dict.fromkeys(slots, f"its values make {'.'.join(path)} {shown(column)}")
        return self._kept_type(column, found, path, is_new=True)

    def _kept_type(self, column: Column, found: Found, path: Path, *, is_new: bool = False) -> Column:
        """A type of Parquet's, in the column or in the file, is left to the check of each value."""
        if column.type in HOLD_ANYTHING:
            return column
        called, may_widen = ".".join(path), is_new or not self.query.computes_with(path)
        exact = not (column.long or "long" in found.kinds)
        if column.type == "BIGINT" and "float" in found.kinds and exact and may_widen:
            column = replace(column, type="DOUBLE")
            self.changers |= dict.fromkeys(found.kinds["float"], f"its values make {called} float")
        for kind, examples in found.kinds.items():
            if (wider := _wider_decimal(column.type, kind, may_widen)) != column.type:
                column = replace(column, type=wider)
                self.changers |= dict.fromkeys(examples, f"its values make {called} {wider}")
            elif kind.islower() and kind not in (NULL_WORD, *ACCEPTED.get(column.type, [kind])):
                self._hold(examples, _misfit(column, called, kind))
        return column

    def _with_spelling(self, column: Column, found: Found, called: str) -> Column:
        """Hold the files whose numbers or dates can be read in two ways."""
        notes, start = found.notes, f"its column {called} holds {{!r}}"
        if not (column.type == "DATE" or column.type.startswith("TIMESTAMP")):
            self._hold(
                notes.get(Note.AMBIGUOUS, {}),
                f"{start}, and nothing in it shows whether the point or the comma is decimal. "
                f'Set the option `decimal` to "." or ",", and {_ACCEPT}.',
            )
            return column
        proofs = sorted((min(notes[each]), each) for each in Order if each in notes)
        order = column.order or (
            proofs[0][1] if proofs else self.order if Note.DAY_OR_MONTH in notes else None
        )
        remedy = f'Set the option `date_format`, such as to "%d/%m/%Y" or "%m/%d/%y", and {_ACCEPT}.'
        for other in (each for _, each in proofs if each is not order):
            self._hold(
                notes[other],
                f"{start}, but earlier dates have the {order}. Correct the file, or `dismiss` it.",
            )
        if order is None:
            self._hold(
                notes.get(Note.DAY_OR_MONTH, {}),
                f"{start}, and no date so far shows whether the day or the month comes first. {remedy}",
            )
        if not column.declared:
            self._hold(notes.get(Note.SHORT_YEAR, {}), f"{start}, whose year has only two digits. {remedy}")
        return replace(column, order=order)


def as_json(path: Path) -> str:
    """The remedy for a key that its struct cannot take in."""
    return f"Declare {path[0]} as JSON in `columns`, and run {REDO_ALL}."


def _values_in(*columns: Column) -> int:
    return sum(_values_in(*each.fields) or 1 for each in columns)


def _misfit(column: Column, called: str, kind: str) -> str:
    if kind == "float" and column.type == "BIGINT":
        remedy = f"Declare it as float in `columns`, and {_ACCEPT}, which keeps the earlier rows as they are."
    elif column.type in (STRUCT, LIST):
        remedy = f"Correct the file, or declare it as JSON in `columns` and run {REDO_ALL}."
    else:
        slip = f"If the value is a slip, declare the type that it has and {_ACCEPT}, which rejects that line."
        remedy = f"{ANOTHER_TYPE} {slip}"
    return f"its column {called} holds {{!r}}, but is recorded as {shown(column)}. {remedy}"


def _wider_decimal(kind: str, other: str, may_gain_places: bool) -> str:
    """The decimal that holds the values of both types, or else the first type."""
    own, theirs = _DECIMAL.fullmatch(kind), _DECIMAL.fullmatch(other)
    if not (own and theirs):
        return kind
    whole = max(int(each[1]) - int(each[2]) for each in (own, theirs))
    places = max(int(own[2]), int(theirs[2]) if may_gain_places else 0)
    return f"DECIMAL({whole + places},{places})" if whole + places <= _MOST_DIGITS else kind


def order_in(columns: Iterable[Column], found: Found) -> Order | None:
    """The order of day and month that some column has proved, if none has proved the other."""
    orders = {each.order for each in columns if each.order} or {
        each for each in Order if found.everywhere(each)
    }
    return orders.pop() if len(orders) == 1 else None


def type_of(column: Column, stand_in: str = '"NULL"') -> str:
    """DuckDB's type, with `stand_in` wherever there is none yet."""
    if column.type == STRUCT:
        return (
            f"STRUCT({', '.join(f'{name(each.name)} {type_of(each, stand_in)}' for each in column.fields)})"
        )
    if column.type == LIST:
        return f"{type_of(column.fields[0], stand_in)}[]"
    return column.type or stand_in


def shown(column: Column) -> str:
    """The type as `columns` would name it."""
    words = {kind: word for word, kind in NAMED_TYPES.items()} | {STRUCT: "object", LIST: "list"}
    return (words | {INSTANT: "timestamptz"}).get(column.type, column.type)


def listed(columns: Sequence[Column], above: str = "") -> Iterator[str]:
    for each in columns:
        if each.type == STRUCT:
            yield from listed(each.fields, f"{above}{each.name}.")
        else:
            yield f"{above}{each.name} ({shown(each)})" if each.type else f"{above}{each.name}"


def redeclared(recorded: Sequence[Column], declared: Mapping[str, Column]) -> tuple[Column, ...]:
    """The recorded columns, with those of `columns` in their place or after them."""
    found = {each.name.lower(): replace(each, declared=False) if each.declared else each for each in recorded}
    for key, column in declared.items():
        before = found.get(key, column)
        found[key] = replace(
            column, order=before.order, always=before.always, key=before.key, late=before.late
        )
    return tuple(found.values())

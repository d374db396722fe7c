"""What a survey has found in some rows: their names, and the kinds of value under each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from floodmark.jobs.sql.state import Column

Path = tuple[str, ...]
"""A column's name in lower case, and the names of fields within it."""
Examples = dict[int, str]
"""One from each range, by slot."""

MOST_COLUMNS = 2000
MOST_FIELDS = 200
"""Objects with more keys than this are taken for maps, and stay JSON."""
NULL_WORD = "null word"
"""The kind of such a text as `n/a`."""
_MOST_SETS_OF_KEYS = 1000


@dataclass
class Found:
    """What the files of a group hold in one column, field or item of a list, or else in their whole rows."""

    kinds: dict[str, Examples] = field(default_factory=dict)
    """A kind in capitals is a type of a Parquet file."""
    notes: dict[str, Examples] = field(default_factory=dict)
    """By a `Note` or an `Order`."""
    spellings: dict[str, None] = field(default_factory=dict)
    fields: dict[str, "Found"] = field(default_factory=dict)
    """By name in lower case. The item of a list has an empty name."""
    is_map: bool = False
    """Its objects have too many keys, or lie too deep, to be a struct."""
    twins: dict[str, list[str]] = field(default_factory=dict)
    """The keys of one object that differ only in letter case, by their lower case."""
    key: str = ""
    """Its own spelling, if it is such a key."""

    # These are about whole rows.
    names: dict[int, list[tuple[str, ...]]] = field(default_factory=dict)
    """By slot, the file's headers or its objects' keys, in lower case."""
    json_slots: set[int] = field(default_factory=set)
    usual_slots: set[int] = field(default_factory=set)
    """Those with rows that needed no survey."""
    folders: set[str] = field(default_factory=set)
    """The keys of the `key=value` folders, in lower case."""

    def field(self, key: str) -> "Found":
        """As in DuckDB, the second of two keys that differ only in letter case gets a number."""
        twins = self.twins.get(key.lower(), [])
        called = f"{key}_{twins.index(key)}" if key in twins[1:] else key
        found = self.fields.get(called.lower()) or self.fields.setdefault(called.lower(), Found())
        found.spellings[called] = None
        if key in twins:
            found.key = key
        return found

    def spelling(self, key: str) -> str:
        return next(iter(self.fields[key].spellings)) if key in self.fields else key

    def slots_with(self, key: str) -> set[int]:
        """The ranges that have this name in a header, or a value under it."""
        named = {slot for slot, each in self.names.items() if any(key in names for names in each)}
        return named.union(*self.fields[key].kinds.values())

    def note_names(self, slot: int, names: Iterable[str], *, of_json: bool = False) -> None:
        known, own = self.names.setdefault(slot, []), tuple(each.lower() for each in names)
        if len(known) < _MOST_SETS_OF_KEYS and own not in known:
            known.append(own)
        if of_json:
            self.json_slots.add(slot)

    def note_twins(self, keys: Iterable[str]) -> None:
        """The key in lower case keeps its name."""
        alike: dict[str, list[str]] = {}
        for key in sorted(keys, reverse=True):
            alike.setdefault(key.lower(), []).append(key)
        self.twins = {key: each for key, each in alike.items() if len(each) > 1} | self.twins

    def know_twins(self, columns: Sequence[Column]) -> None:
        """Take those that earlier batches have found."""
        for column in columns:
            if column.key:
                twins = self.twins.setdefault(column.step, [])
                twins.insert(0 if column.key == column.name else len(twins), column.key)
            inner = Found()
            inner.know_twins(column.fields)
            if inner.twins or inner.fields:
                self.fields[column.name.lower()] = inner

    def add(self, other: "Found", first_slot: int = 0) -> None:
        """Take in what further rows hold. The slots of `other` start from 0."""
        for own, theirs in ((self.kinds, other.kinds), (self.notes, other.notes)):
            for kind, examples in theirs.items():
                own[kind] = {first_slot + slot: each for slot, each in examples.items()} | own.get(kind, {})
        self.spellings |= other.spellings
        self.twins, self.key = other.twins | self.twins, self.key or other.key
        for key, inner in other.fields.items():
            self.fields.setdefault(key, Found()).add(inner, first_slot)
        self.is_map |= other.is_map or len(self.fields) > MOST_FIELDS
        for slot, names in ((slot, names) for slot, each in other.names.items() for names in each):
            self.note_names(first_slot + slot, names, of_json=slot in other.json_slots)
        self.usual_slots.update(first_slot + slot for slot in other.usual_slots)
        self.folders |= other.folders

    def everywhere(self, note: str) -> Examples:
        """Those of all its fields."""
        found = dict(self.notes.get(note, {}))
        for inner in self.fields.values():
            found |= inner.everywhere(note)
        return found

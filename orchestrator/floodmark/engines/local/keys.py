"""Turn a task's lines into records that `sort` puts in Hadoop's order, and say which reducer gets each."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

from floodmark.common.errors import SettingsError
from floodmark.engines import properties as names
from floodmark.engines.local import key_fields
from floodmark.storage.blocks import in_whole_lines
from floodmark_tasks.records import KeyFields, with_tabs

_HASH_PARTITIONER = "org.apache.hadoop.mapred.lib.HashPartitioner"
_FIELD_PARTITIONER = "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner"
_BYTE_COMPARATOR = "org.apache.hadoop.io.Text$Comparator"
_FIELD_COMPARATORS = (
    "org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
    "org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator",
)
_FIRST_FIELD = re.compile(rb"^[^\t]*\t", re.MULTILINE)


class Keys:
    """The default: a key ends at the first tab, so a line is its own record."""

    def records(self, blocks: Iterable[bytes], *, combined: bool = False) -> Iterator[bytes]:
        return with_tabs(blocks)

    def hash_of(self, first_field: bytes) -> int:
        """Text.hashCode, which takes bytes as signed."""
        return key_fields.java_hash(memoryview(first_field).cast("b"), 1)


class RankedKeys(Keys):
    """For any other key or order, a record is `<rank> <hash><TAB>` and then the reducer's line."""

    def __init__(self, properties: Mapping[str, str]) -> None:
        self._mapped, self._combined = names.map_fields(properties), names.reduce_fields(properties)
        self._joiner = names.separator(properties, names.REDUCE_INPUT_SEPARATOR)
        self._separator = names.separator(properties, names.KEY_SEPARATOR)
        self._order: list[key_fields.KeySpan] = []
        self._hashed: list[key_fields.KeySpan] | None = None
        if properties.get(names.COMPARATOR) in _FIELD_COMPARATORS:
            self._order = key_fields.spans_of(properties.get(names.COMPARATOR_OPTIONS, ""))
        if properties.get(names.PARTITIONER) == _FIELD_PARTITIONER:
            self._hashed = key_fields.spans_of(properties.get(names.PARTITIONER_OPTIONS, ""))
            if names.PARTITIONER_FIELDS in properties:
                count = names.number(properties, names.PARTITIONER_FIELDS, 0)
                self._hashed = [key_fields.KeySpan(last_field=count)] if count > 0 else []
        if (self._order or self._hashed) and len(self._separator) > 1:
            raise SettingsError(
                f"Hadoop finds the wrong fields if {names.KEY_SEPARATOR} is longer than one byte; "
                f"found {properties[names.KEY_SEPARATOR]!r}. Give one character, or none for a tab."
            )
        self._start = lru_cache(maxsize=1 << 14)(self._start_of)

    def records(self, blocks: Iterable[bytes], *, combined: bool = False) -> Iterator[bytes]:
        split = (self._combined if combined else self._mapped).split
        for block in in_whole_lines(blocks):
            pairs = map(split, block.split(b"\n")[:-1])
            yield b"".join([b"%b%b\n" % (self._start(key), value) for key, value in pairs])

    def hash_of(self, first_field: bytes) -> int:
        return int(first_field.partition(b" ")[2])

    def lines(self, records: Iterable[bytes]) -> Iterator[bytes]:
        return (_FIRST_FIELD.sub(b"", block) for block in in_whole_lines(records))

    def _start_of(self, key: bytes) -> bytes:
        if self._hashed is None:
            code = super().hash_of(key)
        else:
            code = key_fields.hash_of(key, self._hashed, self._separator)
        rank = key_fields.rank(key, self._order, self._separator)
        return b"%b %d\t%b%b" % (rank.encode(), code, key, self._joiner)


def keys_of(properties: Mapping[str, str], *, aggregates: bool) -> Keys:
    """Refuses a property with which this engine would give other results than Hadoop."""
    classes = {
        names.PARTITIONER: (_HASH_PARTITIONER, _FIELD_PARTITIONER),
        names.COMPARATOR: (_BYTE_COMPARATOR, *_FIELD_COMPARATORS),
    }
    for name, value in properties.items():
        if names.needs_hadoop(name, value) or value not in classes.get(name, [value]):
            raise SettingsError(
                f"The local engine cannot do what Hadoop does with {name}={value}. "
                'Leave that out, or set `engine` to "hadoop".'
            )
    joiner = names.separator(properties, names.REDUCE_INPUT_SEPARATOR)
    mapped = names.map_fields(properties)
    if aggregates and (mapped.keys, joiner) != (1, b"\t"):
        raise SettingsError(
            f"On the local engine, `aggregate` cannot be used with {names.MAP_FIELDS} or "
            f'{names.REDUCE_INPUT_SEPARATOR}. Leave those out, or set `engine` to "hadoop".'
        )
    usual = mapped == names.reduce_fields(properties) == KeyFields() and joiner == b"\t"
    return Keys() if usual and properties.keys().isdisjoint(classes) else RankedKeys(properties)

"""How the log's records become the entries of a ledger's index.

An entry's key is a kind and a name. A record that ends leaves an empty entry, so that a stalled run cannot
bring it back. Links and tags are never taken back: whoever follows one looks at the record that it names.
"""

from collections.abc import Collection, Iterator
from enum import StrEnum

import msgspec

from floodmark.ledger.base import Entry
from floodmark.log.records import Content, Group, Records, Span, State, age_of
from floodmark.sources import names
from floodmark.sources.digests import SHORT
from floodmark.sources.inspection import MOST_ALIKE, is_indexed

KEPT_LINKS = 2 * MOST_ALIKE


class Kind(StrEnum):
    NOTE = "batch "
    PARTITION = "partition "
    GROUP = "group "
    OUTPUT = "output "
    """A group without its ranges."""
    SUBTOTAL = "subtotal "
    PACK = "pack "
    KEPT = "kept "
    """From a content to the packs that have had pieces of it."""
    CONTENT = "content "
    FILE = "file "
    BUCKET = "listed "
    DIGESTS = "listing"
    LINK = "link "
    """From a digest or a folder of part files to contents."""
    COUNTED = "counted "
    """From a content to its groups, apart from those of the batch that first saw it."""
    HELD = "held "
    """Tags a content that has been held."""
    FLAWED = "flawed "
    """Tags a content that has had bad lines, or has repeated another."""
    QUARANTINED = "quarantined "
    """Tags a path that has been quarantined."""


_encode = msgspec.json.Encoder().encode
_HELD, _QUARANTINED = State.HELD, State.QUARANTINED


def entries_of(records: Records) -> Iterator[Entry]:
    """All but those of the inventory."""
    batch = records.batch
    of_note, of_group, of_output = Kind.NOTE.value, Kind.GROUP.value, Kind.OUTPUT.value
    for note in records.notes:
        yield Entry(of_note + batch_name(note.batch), "", batch, _encode(note))
    for name, partition in records.partitions.items():
        yield Entry(Kind.PARTITION + name, "", batch, _encode(partition) if partition else b"")
    for subtotal in records.subtotals:
        value = _encode(subtotal) if subtotal.stored else b""
        yield Entry(Kind.SUBTOTAL + span_name(subtotal.span), "", batch, value)
    for name in map(group_name, records.withdraws):
        yield from (Entry(kind + name, "", batch, b"") for kind in (Kind.GROUP, Kind.OUTPUT))
    for record in records.groups:
        name, own = group_name(record.group), f"{record.group.batch}."
        yield Entry(of_group + name, "", batch, _encode(record))
        yield Entry(of_output + name, "", batch, _encode(record.output))
        for key in {each.content for each in record.ranges if not each.content.startswith(own)}:
            yield Entry(Kind.COUNTED + key, name, 0, b"")
    for pack in records.packs:
        yield Entry(Kind.PACK + pack.id, "", batch, _encode(pack) if pack.pieces else b"")
        for key in {each.content for each in pack.pieces}:
            yield Entry(Kind.KEPT + key, pack.id, 0, b"")
    yield from _of_inputs(records)


def _of_inputs(records: Records) -> Iterator[Entry]:
    of_content, link, of_file = Kind.CONTENT.value, Kind.LINK.value, Kind.FILE.value
    for content in records.contents:
        yield Entry(of_content + content.id, "", content.batch, _encode(content))
        for key in keys_of(content):
            yield Entry(link + key, content.id, 0, b"")
        if content.hold or content.state is _HELD:
            yield Entry(Kind.HELD + content.id, "", 0, b"")
        if content.rejections or content.duplicate:
            yield Entry(Kind.FLAWED + content.id, "", 0, b"")
    for record in records.files:
        yield Entry(of_file + record.seen.path, "", record.batch, _encode(record))
        if record.state is _QUARANTINED:
            yield Entry(Kind.QUARANTINED + record.path, "", 0, b"")


def batch_name(batch: int) -> str:
    """Such names sort as their numbers do."""
    return str(batch).zfill(10)


def group_name(group: Group) -> str:
    return f"{batch_name(group.batch)}.{str(group.index).zfill(6)}"


def span_name(span: Span) -> str:
    return f"{span.partition} {span.first}-{span.last}"


def first_batch_of(content: str) -> int:
    """A content's id is the number of the batch that first saw it, and a serial."""
    return int(content.partition(".")[0])


def surplus_links(key: str, members: Collection[str]) -> list[str]:
    """The oldest contents under a digest that many share, such as a banner's. No plan looks at them.

    Twice as many stay as a plan takes, for the sake of a reader that is a few batches behind.
    """
    if len(members) <= KEPT_LINKS or key.startswith(Kind.LINK + names.parts_key("")):
        return []
    return sorted(members, key=age_of)[:-KEPT_LINKS]


def keys_of(content: Content) -> set[str]:
    """The digests by which a file that repeats the content finds it, and the keys of its names."""
    paths = content.paths or content.names[-1:]
    keys = set()
    for path in paths:
        if names.is_part(path):
            keys |= {names.parts_key(names.folder_of(path)), names.parts_key(names.table_of(path))}
        elif (plain := names.without_version(path)) != path:
            keys.add(names.versions_key(plain))
    if content.keys:
        points = [*filter(is_indexed, content.points), *filter(None, [content.end])]
        keys.update(content.keys, [point.digest[:SHORT] for point in points if point.digest])
    return keys

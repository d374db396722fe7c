"""Read the manifests of the earlier formats in today's terms."""

import msgspec

from floodmark.common.errors import Damaged
from floodmark.log.folds import BatchFiles
from floodmark.log.manifests import RESTORE, find_decoded, missing
from floodmark.log.records import Manifest
from floodmark.log.upgrade import format1, format2
from floodmark.log.upgrade.state import WholeState


def as_manifest(text: bytes, version: int) -> Manifest:
    """Enough to finish applying the batch, and to tell what it did."""
    old = _decoded(text, version)
    return format1.as_manifest(old) if isinstance(old, format1.Manifest) else format2.as_manifest(old)


def state_of(files: BatchFiles, newest: int) -> WholeState:
    """An output may have begun in format 1, and gone on in format 2."""
    first_ones, state, output_id = list[format1.Manifest](), None, ""
    for batch in range(1, newest + 1):
        if (old := find_decoded(files, batch, _decoded)) is None:
            raise missing(files, batch)
        if old.output_id != (output_id := output_id or old.output_id):
            raise Damaged(f"Batch {batch} was made for another output folder. {RESTORE}")
        if isinstance(old, format1.Manifest):
            first_ones.append(old)
            continue
        state = state or format1.as_state(first_ones)
        state.add(format2.as_manifest(old).records)
        if batch == newest:
            state.partitions, state.caches = format2.partitions_of(old), format2.needless_caches(old)
    return state or format1.as_state(first_ones)


def _decoded(text: bytes, version: int) -> format1.Manifest | format2.Manifest:
    if version == 1:
        return msgspec.json.decode(text, type=format1.Manifest)
    return msgspec.json.decode(text, type=format2.Manifest)

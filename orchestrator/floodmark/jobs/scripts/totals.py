"""Running totals for a job with a `merge` command."""

from collections.abc import Mapping
from typing import Annotated

import msgspec

from floodmark.engines.base import Shipped
from floodmark.jobs.scripts.partitions import read_partitioning
from floodmark.jobs.scripts.steps import MergeSteps
from floodmark.jobs.text_totals import TextTotals
from floodmark_tasks.partitions import Partitioning

Buckets = Annotated[int, msgspec.Meta(ge=2, le=1024)]


def merged_by(
    command: str,
    ship: Shipped,
    environment: Mapping[str, str],
    by: Partitioning | None,
    on_cluster: bool = False,
) -> TextTotals:
    fields = (by.name, by.buckets, by.separator.hex()) if by else None
    return TextTotals(MergeSteps(command, fields), ship, environment, on_cluster)


def partitioning_of(
    name: str | None, buckets: int | None, merges: bool, columns: Mapping[str, str], separator: bytes = b"\t"
) -> Partitioning | None:
    """From the keys `partition_by` and `buckets`."""
    if name is None and buckets is None:
        return None
    return read_partitioning(name, buckets, merges, columns, separator)

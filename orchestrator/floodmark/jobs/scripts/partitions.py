"""Read the keys `partition_by` and `buckets` of a job with `merge`."""

from collections.abc import Mapping

from floodmark.common.errors import SettingsError
from floodmark_tasks.partitions import Partitioning

_LONGEST_NAME = 40


def read_partitioning(
    name: str | None, buckets: int | None, merges: bool, columns: Mapping[str, str], separator: bytes
) -> Partitioning:
    if name is None:
        raise SettingsError("job: `buckets` needs `partition_by`, with a name for the first field.")
    if not merges:
        raise SettingsError("job: `partition_by` splits the total of `merge`. Give that too, or neither.")
    if not (name.isascii() and name.isidentifier() and name[0] != "_" and len(name) <= _LONGEST_NAME):
        raise SettingsError(
            f"job: `partition_by` takes a name for the key's first field, such as day, of up to "
            f"{_LONGEST_NAME} letters, digits and _; found {name!r}."
        )
    first = next(iter(columns), name)
    if separator in (b"\t", b"") and first != name:
        raise SettingsError(
            f"job: a total can be split only by the first field of its key, which `columns` names {first!r}. "
            f"Set `partition_by` to that, or have the scripts write {name} first."
        )
    return Partitioning(name, buckets, separator or b"\t")

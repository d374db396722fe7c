"""`partition_by`: which partition of the total each line belongs to."""

import hashlib
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

import msgspec

from floodmark.errors import SettingsError
from floodmark.records import Summary

MOST = 5000
"""Each partition costs a run of the merge command, a few files, and a line in every later manifest."""

Buckets = Annotated[int, msgspec.Meta(ge=2, le=1024)]

_LONGEST_NAME = 40
_LONGEST_VALUE = 120


@dataclass(frozen=True)
class Partitioning:
    """It depends on the key alone, so all lines that a merge command adds up are in one partition."""

    name: str
    buckets: int | None
    separator: bytes
    """Between the fields of a key."""

    @property
    def shape(self) -> str:
        words = [f"partition_by {self.name}"]
        words += [f"in {self.buckets} buckets"] if self.buckets else []
        words += [f"up to {self.separator.decode()!r}"] if self.separator != b"\t" else []
        return " ".join(words)

    def field(self, line: bytes) -> bytes:
        """Each line of a total has a tab."""
        return line.partition(b"\t")[0].partition(self.separator)[0]

    def partition(self, field: bytes) -> str:
        """Its name is that of its folder in `results/`."""
        if self.buckets:
            return f"{self.name}_bucket={zlib.crc32(field) % self.buckets:04d}"
        # A partial that ends in .zst would share its name with the compressed form of another.
        value = quote(field, safe="").replace(".zst", "%2Ezst")
        if len(value) > _LONGEST_VALUE:
            value = f"{value[:80]}+{hashlib.sha256(field).hexdigest()[:32]}"
        return f"{self.name}={value}"

    def too_many(self) -> SettingsError:
        return SettingsError(
            f"job: `partition_by`: the first field, {self.name}, has over {MOST:,} values in one batch, and "
            "each would be a folder. Add `buckets = 64` to `job`, which shares them among 64 folders."
        )


def require_shape(shape: str, summary: Summary) -> None:
    """Partials stay in the partitions that they were made for, so other ones would count a key in two."""
    if summary.groups and summary.job_state != shape:
        before, now = (each or "no partition_by" for each in (summary.job_state, shape))
        raise SettingsError(
            f"The results so far were made with {before}, and cannot be added to those with {now}. "
            "Run `floodmark redo --all` to process every file again, or set `job` back."
        )


def read_partitioning(
    name: str | None, buckets: int | None, merges: bool, columns: Mapping[str, str], separator: bytes = b"\t"
) -> Partitioning | None:
    if name is None:
        if buckets:
            raise SettingsError("job: `buckets` needs `partition_by`, with a name for the first field.")
        return None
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

"""`partition_by`: which partition of the total each line belongs to."""

from __future__ import annotations

import hashlib
import zlib
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Iterable, Iterator
from urllib.parse import quote

MOST = 5000
"""Each partition costs a run of the merge command, a few files, and a record in the manifest."""

_LONGEST_VALUE = 120


class BadKeys(Exception):
    """The job's keys do not suit its `partition_by`."""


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

    def share_out(self, blocks: Iterable[bytes], folder: Path) -> None:
        """Write each partition's lines, in their order, into a file of its name. Blocks hold whole lines."""
        seen: set[str] = set()
        last, name = None, ""
        for block in blocks:
            shares = defaultdict(list)
            for line in block[:-1].split(b"\n"):
                if (field := self.field(line)) != last:
                    last, name = field, self.partition(field)
                shares[name].append(line)
            seen.update(shares)
            if len(seen) > MOST:
                raise self._too_many()
            for partition, lines in shares.items():
                with (folder / partition).open("ab") as out:
                    out.write(b"\n".join([*lines, b""]))

    def checked(self, own: str, total: Iterable[bytes]) -> Iterator[bytes]:
        """A command that makes up a key, as for a grand total, would leave it in several partitions."""
        for block in total:
            for field, _ in groupby(block[:-1].split(b"\n"), self.field):
                if self.partition(field) != own:
                    raise BadKeys(
                        f"job: the merge command read the keys of {own}, and wrote one that starts with "
                        f"{field[:80].decode(errors='replace')!r}. With `partition_by`, it must keep each "
                        "key."
                    )
            yield block

    def _too_many(self) -> BadKeys:
        return BadKeys(
            f"job: `partition_by`: the first field, {self.name}, has over {MOST:,} values in one batch, and "
            "each would be a folder. Add `buckets = 64` to `job`, which shares them among 64 folders."
        )

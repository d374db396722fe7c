"""`partition_by`: which partition of the total each line belongs to."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from urllib.parse import quote

from floodmark.errors import SettingsError
from floodmark.storage.blocks import in_whole_lines

MOST = 5000
"""Each partition costs a run of the merge command, a few files, and a line in every later manifest."""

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

    def share_out(self, blocks: Iterable[bytes], folder: Path) -> None:
        """Write each partition's lines, in their order, into a file of its name."""
        seen: set[str] = set()
        last, name = None, ""
        for block in in_whole_lines(blocks):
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

    def check_keys(self, partials: Sequence[Path], total: Path) -> None:
        """A command that makes up a key, as for a grand total, would leave it in several partitions."""

        def fields(file: Path) -> Iterator[bytes]:
            with file.open("rb") as lines:
                yield from (field for field, _ in groupby(lines, self.field))

        given = next(chain.from_iterable(map(fields, partials)), None)
        own = "" if given is None else self.partition(given)
        for field in fields(total):
            if self.partition(field) != own:
                raise SettingsError(
                    f"job: the merge command read the keys of {own}, and wrote one that starts with "
                    f"{field[:80].decode(errors='replace')!r}. With `partition_by`, it must keep each key."
                )

    def _too_many(self) -> SettingsError:
        return SettingsError(
            f"job: `partition_by`: the first field, {self.name}, has over {MOST:,} values in one batch, and "
            "each would be a folder. Add `buckets = 64` to `job`, which shares them among 64 folders."
        )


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

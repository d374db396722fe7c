"""The names that rotation, compression, editors and Hadoop's writers give a file."""

import re
from functools import lru_cache
from typing import NamedTuple

from floodmark_tasks.content import COMPRESSED, is_compressed

_MARK = re.compile(r"(?<=.)[._-](?=(\d(?:[\dT:._+-]*\d)?Z?)(\.[A-Za-z]\w*)?\Z)")
_TAI_STAMP = re.compile(r"@([0-9a-f]{24})\.[su]")
"""svlogd, multilog and s6-log give this name to what was their file `current`."""
_COUNTER_DIGITS = 3
_LOG_ENDINGS = (".log", ".out")
_BACKUP = re.compile(
    r"(?:~|[._-](?:bak|backup|orig|save)[\d._-]*|[ _-]copy(?: \d+)?| ?\(\d+\))(?:\.\w+)?\Z", re.IGNORECASE
)
_PART = re.compile(r"part-|\d{6}_\d")
_PARTITIONS = re.compile(r"(?:(?:\A|/)[^/=]+=[^/]*)+\Z")
_VERSION = re.compile(
    r"(?<=[^/])(?:[ ._-]+(?:v\d+|rev\d+|(?:amended|copy|corrected|correction|final|fixed|resend|resent"
    r"|revised|updated)(?:[ _-]?\d{1,2})?)| ?\(\d{1,2}\))+(?=(?:\.[a-z]\w*)*\Z)",
    re.IGNORECASE,
)
_ZIP = re.compile(r"(?<![^/])[^/]*\.zip/", re.IGNORECASE)


class Rotation(NamedTuple):
    """One way to read a file's name as a log's name with a mark, which is a counter or a date."""

    log: str
    """The log's name, without a folder."""
    mark: str
    sure: bool
    """Only logs are named like this. `sales-2.csv` may as well be the second of many deliveries."""

    @property
    def counter(self) -> int | None:
        return int(self.mark) if self.mark.isdigit() and len(self.mark) <= _COUNTER_DIGITS else None

    def is_newer_than(self, other: "Rotation") -> bool:
        """Whether this mark is the later one.

        A rotation raises the counters of the older files, and gives the newest file the latest date.
        """
        if self.counter is None or other.counter is None:
            return self.counter is other.counter and _numbers(self.mark) > _numbers(other.mark)
        return self.counter < other.counter


def _numbers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", text)]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def base_of(path: str) -> str:
    """The file's own name, without its compression ending."""
    return uncompressed(path).rpartition("/")[2]


def uncompressed(path: str) -> str:
    return path.rpartition(".")[0] if is_compressed(path) else path


@lru_cache(maxsize=1 << 15)
def rotations(path: str) -> tuple[Rotation, ...]:
    """The ways in which the name reads as a rotated one.

    The mark is at the end or before the extension, as in `app.log.1` and `app-2014-01-17.log.gz`.
    """
    name = base_of(path)
    if stamp := _TAI_STAMP.fullmatch(name):
        return (Rotation("current", str(int(stamp[1], 16)), True),)
    found = ((name[: each.start()], each[1], each[2] or "") for each in _MARK.finditer(name))
    return tuple(Rotation(stem + end, mark, not end or end in _LOG_ENDINGS) for stem, mark, end in found)


def rotation_of(path: str, log: str) -> Rotation | None:
    """How the path's name reads as a rotated name of the log, in whatever folder."""
    name = base_of(log)
    return next((each for each in rotations(path) if each.log == name), None)


def start_of_archives(log: str) -> str:
    """The log's name without its extension, with which each of its names with a mark starts."""
    name = log.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def unrotated(path: str) -> str:
    """The file's name without its compression ending and without a mark at its end."""
    name = base_of(path)
    return next((each.log for each in rotations(path) if name.startswith(each.log)), name)


def is_named_like_a_log(path: str) -> bool:
    return path.endswith(_LOG_ENDINGS)


def is_backup(path: str) -> bool:
    """Whether this is what editors and people call a copy that they keep: `x.bak`, `x~`, `x (1).csv`."""
    return bool(_BACKUP.search(base_of(path)))


def without_version(path: str) -> str:
    """The path without what a sender adds to a correction's name: `x_v2.csv`, `x_fixed.csv`, `x (1).csv`.

    A log is not sent again, so `api_v2.log` is simply its name.
    """
    plain = _VERSION.sub("", path, count=1)
    return path if plain == path or is_named_like_a_log(unrotated(plain)) else plain


def versions_key(plain: str) -> str:
    """The key under which a ledger links to the contents that have this path with a version in it."""
    return f"versions {plain}"


def table_of(part: str) -> str:
    """A part file's folder, without the `key=value` folders at its end."""
    return _PARTITIONS.sub("", folder_of(part))


def parts_key(folder: str) -> str:
    """The key under which a ledger links to the contents of a folder's or a table's part files."""
    return f"parts {folder}"


def is_part(path: str) -> bool:
    """Whether MapReduce, Spark or Hive would give this name to one of the files of a folder."""
    return bool(_PART.match(path, path.rfind("/") + 1))


def job_of(part: str) -> str:
    """A part file's name without its number, which is the same for all the parts that one job writes."""
    return re.sub(r"\d{5,}", "", base_of(part), count=1)


def differ_by_date(one: str, other: str) -> bool:
    """Whether two paths are equal apart from their numbers."""
    return re.sub(r"\d+", "0", one) == re.sub(r"\d+", "0", other)


@lru_cache(maxsize=1 << 14)
def unpacked(path: str) -> str:
    """Where the file would land if it, and the zip that it is in, were unpacked in place."""
    return uncompressed(_ZIP.sub("", path, count=1) if "/" in path else path)


def are_packed_and_unpacked(one: str, other: str) -> bool:
    """Whether two paths differ only by compression. The members of two zips are not related."""
    plain = uncompressed(one), uncompressed(other)
    return one != other and (plain[0] == plain[1] or unpacked(one) == plain[1] or unpacked(other) == plain[0])


def compressed_forms(path: str) -> list[str]:
    """The paths that differ from this one by compression, apart from those in a zip."""
    plain = unpacked(path)
    return [form for ending in ("", *COMPRESSED) if (form := plain + ending) != path]

"""From INPUT_DATA, or a name on stdin, to files in floodmark's storages."""

import json
import os
import re
from argparse import ArgumentTypeError
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from floodmark.common.errors import Missing, SettingsError
from floodmark.common.kerberos import Login
from floodmark.jobs.smr.tasks import SmrTask, task_for
from floodmark.storage import dated
from floodmark.storage.base import FileInfo, InputStorage
from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.local import LocalStorage
from floodmark.storage.local_names import from_os
from floodmark.storage.s3 import S3Storage
from smr.config import Config, day

_REMOTE = re.compile(r"(?is)(?P<top>(?:s3|hdfs)://[^/]*)/?(?P<path>.*)")


class Inputs:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._remote = cache(self._open_remote)

    def listed(self, places: Iterable[str]) -> list[SmrTask]:
        """Each file once: in the order of the places, and by name within each."""
        tasks: dict[str, SmrTask] = {}
        days = self._days()
        for place in places:
            storage, files = self._find(place, days)
            for file in sorted(files):
                task = task_for(storage, file.path, file.size)
                tasks.setdefault(task.uri, task)
        return list(tasks.values())

    def named(self, uri: str) -> SmrTask:
        """One file, with no macros. It keeps the name as it was given."""
        if remote := _REMOTE.fullmatch(uri):
            storage = self._remote(f"{remote['top']}/")
            if found := storage.stat(remote["path"]):
                return SmrTask(uri, found.size, storage, found.path)
        elif os.path.isfile(file := _local_path(uri)):
            folder, name = os.path.split(file)
            return SmrTask(uri, os.path.getsize(file), LocalStorage(Path(folder)), from_os(name))
        raise Missing("there is no such file")

    def _find(self, place: str, days: list[date] | None) -> tuple[InputStorage, list[FileInfo]]:
        if remote := _REMOTE.fullmatch(place):
            root, template = dated.split(place)
            if template:
                return self._remote(root), dated.DatedPaths(template, days).walk(self._remote(root))
            top = self._remote(f"{remote['top']}/")
            if isinstance(top, S3Storage):
                return top, top.starting(remote["path"])
            if found := top.stat(remote["path"]):
                return top, [found]
            return self._remote(place), self._remote(place).walk()
        root, template = dated.split(_local_path(place))
        if os.path.isfile(root):
            folder, name = os.path.split(os.path.realpath(root))
            return LocalStorage(Path(folder)), [FileInfo(from_os(name), os.path.getsize(root), 0, 0, 0)]
        if not os.path.isdir(root):
            raise SettingsError(f"There is no file or folder {os.path.abspath(root)}. Correct INPUT_DATA.")
        local = LocalStorage(Path(root))
        return local, dated.DatedPaths(template, days).walk(local) if template else local.walk()

    def _days(self) -> list[date] | None:
        config = self._config
        try:
            return dated.days_of(_date(config.start_date), _date(config.end_date), config.date_range)
        except (ValueError, ArgumentTypeError) as error:
            raise SettingsError(f"Wrong dates: {error}") from None

    def _open_remote(self, url: str) -> InputStorage:
        config = self._config
        if url.lower().startswith("s3:"):
            return S3Storage(url, access_key=config.aws_access_key, secret_key=config.aws_secret_key)
        if not (servers := several(config.webhdfs or os.environ.get("SMR_WEBHDFS", ""))):
            raise SettingsError(
                f"{url} needs the NameNode's address. "
                "Give --webhdfs or set SMR_WEBHDFS, such as http://localhost:9870."
            )
        return HdfsStorage(url, servers, user=config.hdfs_user, login=Login() if config.kerberos else None)


def several(values: str | Iterable[str]) -> list[str]:
    """Addresses, as a list or with commas or spaces between them."""
    return re.findall(r"[^\s,;]+", values if isinstance(values, str) else " ".join(values))


def names_in(lines: Iterable[bytes]) -> Iterator[tuple[str, str]]:
    """Each line and the name that it gives. A name with a line end in it is written as a JSON string."""
    for raw in lines:
        line = name = os.fsdecode(raw.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n"))
        if line.startswith('"'):
            with suppress(ValueError):
                name = json.loads(line)
        if line.strip():
            yield line, name


def _local_path(place: str) -> str:
    if place[:5].lower() == "file:":
        # The original smr reads file://data/x as /data/x.
        path = "/" + re.sub("^//localhost/", "", place[5:]).lstrip("/")
        return path if os.path.lexists(dated.split(path)[0]) else unquote(path, errors="surrogateescape")
    if not place or re.match(r"[A-Za-z][A-Za-z0-9+]*://", place):
        raise SettingsError(f"smr cannot read {place!r}. Give a path, file://, s3:// or hdfs://.")
    return os.path.expanduser(place)


def _date(value: date | str | None) -> date | None:
    if isinstance(value, str):
        return day(value)
    return value.date() if isinstance(value, datetime) else value

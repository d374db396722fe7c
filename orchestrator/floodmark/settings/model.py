"""The keys of a pipeline. Each is also a flag, which takes its help from here."""

import os
import re
from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from floodmark.common import waiting
from floodmark.common.errors import SettingsError
from floodmark.common.kerberos import Login
from floodmark.common.validation import flat, validated
from floodmark.plan.decisions import OnChange, OnDuplicate, OnError
from floodmark.settings import values
from floodmark.settings.destinations import Destination, anchored_destinations

EngineName = Literal["local", "hadoop"]


def _about(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


class ResultsOf(Struct, frozen=True):
    """An input that is another pipeline's results, as the settings file resolves it."""

    pipeline: str
    output: str
    access: dict[str, Any] = {}
    """The keys for reaching HDFS in which that pipeline differs from this one."""


class Settings(Struct, frozen=True, kw_only=True):
    job: Annotated[
        str | dict[str, Any], _about("A built-in job's name, or a TOML table of your own scripts.")
    ]
    input: Annotated[
        str | list[str] | ResultsOf, _about("The folder where files land, or another pipeline's results.")
    ]
    output: Annotated[str, _about("The folder for results and batches.")]
    options: Annotated[dict[str, Any], _about("One of the job's own options.")] = {}
    export: Annotated[list[Destination], _about("A database or file to keep equal to the results.")] = []
    include: Annotated[list[str], _about("Take only the files that match, such as '*.log'.")] = []
    exclude: Annotated[list[str], _about("Ignore the files and folders that match.")] = []
    start_date: Annotated[date | None, _about("With date macros: the first day to look at.")] = None
    end_date: Annotated[date | None, _about("With date macros: the last day; by default today.")] = None
    date_range: Annotated[int | None, _about("With date macros: how many days, up to the last.")] = None
    settle: Annotated[float, _about("Wait until a file is this old, such as 5m.")] = 0
    marker: Annotated[str, _about("Wait until a folder has this file, such as _SUCCESS.")] = ""
    on_change: Annotated[OnChange, _about("For an overwritten file: hold, replace or add.")] = "hold"
    on_duplicate: Annotated[OnDuplicate, _about("For a copy of a counted file: hold, skip or count.")] = (
        "hold"
    )
    on_error: Annotated[OnError, _about("When a script fails: fail, or isolate the file.")] = "fail"
    max_bad_lines: Annotated[str, _about("The share of a file's lines that may be bad, such as 1%.")] = "1%"
    keep: Annotated[str, _about("Keep a copy of the input for so long, such as 90d or forever.")] = ""
    after_commit: Annotated[str, _about("A shell command that hears of committed batches.")] = ""
    on_attention: Annotated[str, _about("A shell command that hears of all that needs attention.")] = ""
    max_files: Annotated[int, _about("The most files in a batch.", ge=1)] = 10_000
    max_bytes: Annotated[int, _about("The most bytes in a batch, such as 10GB.", ge=1)] = 10**10
    timeout: Annotated[float, _about("Stop a run that takes longer, such as 2h.")] = 0
    engine: Annotated[EngineName, _about("What runs the job: local or hadoop.")] = "local"
    workers: Annotated[int, _about("Local tasks or threads; by default one per core.", ge=0, le=1024)] = 0
    memory: Annotated[int, _about("What DuckDB may use before it spills, such as 4GB.")] = waiting.MEMORY
    ledger: Annotated[str, _about("hbase://host:9090/table, or the path of a SQLite file.")] = ""
    webhdfs: Annotated[list[str], _about("The NameNode's URL; two for high availability.")] = []
    hdfs_user: Annotated[str, _about("Whom to act as in HDFS.")] = ""
    kerberos: Annotated[bool, _about("Authenticate to WebHDFS with the current ticket.")] = False
    keytab: Annotated[str, _about("A keytab, from which floodmark gets its own Kerberos tickets.")] = ""
    principal: Annotated[str, _about("Whom to act as, of those in the keytab.")] = ""
    server_timeout: Annotated[float, _about("How long to wait for a server's answer.", gt=0, le=86_400)] = 30
    requester_pays: Annotated[bool, _about("Agree to pay for using a requester-pays bucket.")] = False
    hadoop: Annotated[str, _about("The hadoop command.")] = ""
    pig: Annotated[str, _about("The pig command.")] = ""
    streaming_jar: Annotated[str, _about("Hadoop's Streaming jar, if it cannot be found.")] = ""
    task_python: Annotated[str, _about("The Python command on the cluster's nodes.")] = "python3"
    task_webhdfs: Annotated[list[str], _about("The NameNode's URL for the nodes, if it differs.")] = []
    keep_in_cluster: Annotated[bool, _about("Let the tasks read and write large files themselves.")] = True
    max_copy: Annotated[int, _about("The most that is copied here to spare a job.", ge=1)] = 256 * 10**6
    hadoop_properties: Annotated[dict[str, str], _about("A property for Hadoop jobs.")] = {}

    @property
    def login(self) -> Login | None:
        return Login(self.keytab, self.principal) if self.kerberos or self.keytab else None


REQUIRED = ("job", "input", "output")
OWN_KEYS = (*REQUIRED, "options", "export")
"""The keys that pipelines cannot share."""

_READERS: dict[str, Callable[[object], object]] = {
    "include": values.several,
    "exclude": values.several,
    "webhdfs": values.several,
    "task_webhdfs": values.several,
    "max_copy": values.size,
    "memory": values.memory,
    "start_date": values.day,
    "end_date": values.day,
    "settle": values.seconds,
    "marker": values.file_name,
    "timeout": values.seconds,
    "server_timeout": values.seconds,
    "max_bad_lines": lambda value: f"{values.percent(value):f}%",
    "max_bytes": values.size,
    "keep": lambda value: "" if values.retention(value) is None else str(value),
    "on_change": values.one_of(*get_args(OnChange)),
    "on_duplicate": values.one_of(*get_args(OnDuplicate)),
    "on_error": values.one_of(*get_args(OnError)),
    "engine": values.one_of(*get_args(EngineName)),
    "hadoop_properties": flat,
}
_PLACES = ("input", "output", "ledger", "streaming_jar", "keytab")
_COMMANDS = ("hadoop", "pig")


def read_settings(table: Mapping[str, object], base: Path, where: str) -> Settings:
    read = anchored(table, base)
    given = read.get("input")
    if any(isinstance(each, Mapping) for each in (given if isinstance(given, list) else [given])):
        raise SettingsError(
            f"{where}: `input` can name one pipeline, from the same settings file. "
            "Otherwise give the path of each pipeline's results, such as clean/results."
        )
    for key in read.keys() & _READERS.keys():
        try:
            read[key] = _READERS[key](read[key])
        except ValueError as error:
            raise SettingsError(f"{where}: `{key}`: {error}") from None
    settings = validated(dict.fromkeys(REQUIRED, "") | read, Settings, where)
    if missing := [f"`{key}`" for key in REQUIRED if not getattr(settings, key)]:
        raise SettingsError(f"{where}: set {' and '.join(missing)}.")
    if settings.principal and not settings.keytab:
        raise SettingsError(f"{where}: `principal` chooses among the keys in a keytab. Set `keytab` too.")
    return settings


def read_access(settings: Settings) -> Settings:
    """The settings with which the input is reached. Another pipeline's results may be on another cluster."""
    given = settings.input
    if not (isinstance(given, ResultsOf) and given.access):
        return settings
    places = dict.fromkeys(REQUIRED, given.output)
    theirs = read_settings(places | given.access, Path(), f"pipeline {given.pipeline}")
    return replace(settings, **{key: getattr(theirs, key) for key in given.access})


def lookup_tables(table: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """The job's lookups that are given as a table, which names a pipeline."""
    lookups = job.get("lookups") if isinstance(job := table.get("job"), dict) else None
    if not isinstance(lookups, dict):
        return {}
    return {name: given for name, given in lookups.items() if isinstance(given, dict)}


def anchored(table: Mapping[str, object], base: Path) -> dict[str, object]:
    """The same table with its relative paths started at `base`."""
    result = dict(table)
    if "export" in table:
        result["export"] = anchored_destinations(table["export"], base)
    for key in table.keys() & {*_PLACES, *_COMMANDS}:
        if key == "input" and isinstance(places := table[key], list | tuple):
            folder = Path(re.sub(r"[*?\[{}\\]", r"\\\g<0>", str(base.absolute())))
            result[key] = [_anchored(key, place, folder) for place in places]
        else:
            result[key] = _anchored(key, table[key], base)
    return result


def _anchored(key: str, value: object, base: Path) -> object:
    if not isinstance(value, str | os.PathLike):
        return value
    text = os.fspath(value)
    if "\0" in text:
        raise SettingsError(f"`{key}` holds a NUL character, which no path can.")
    if text and not scheme_of(text) and (key in _PLACES or "/" in text):
        return os.path.join(base.absolute(), os.path.expanduser(text))
    return text


def scheme_of(place: str) -> str:
    """A URL's scheme in lower case. It is empty for a path."""
    found = re.match(r"([A-Za-z][A-Za-z0-9+]*):/", place)
    return found[1].lower() if found else ""

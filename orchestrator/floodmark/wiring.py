"""From settings to the storages, ledger, engine and job that the core is given. It connects to nothing."""

import hashlib
import os
from collections.abc import Callable
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from floodmark.core.context import Context
from floodmark.core.layout import FOLDERS, RESULTS
from floodmark.engines.base import Engine
from floodmark.engines.deferred import DeferredEngine
from floodmark.errors import SettingsError
from floodmark.input.scope import Scope
from floodmark.input.zips import WithMembers
from floodmark.jobs.registry import kind_of, make_job
from floodmark.ledger.base import Ledger
from floodmark.settings.model import Settings, scheme_of
from floodmark.storage import dated, globs
from floodmark.storage.base import InputStorage, Storage
from floodmark.storage.local import LocalStorage

_LEDGER_FILE = "ledger.sqlite"


def connect(settings: Settings, name: str | None, base: Path) -> Context:
    folder, template, chosen = _input_folder(settings.input)
    source, output = open_input(folder, settings), open_storage(settings.output, settings)
    scope = Scope(settings.include, settings.exclude, _dated(template, settings), chosen)
    _check_apart(source, scope, output, settings.output)
    kind = kind_of(settings.job)
    return Context(
        name=name or kind,
        job=make_job(settings.job, settings.options, base, settings.hadoop_properties),
        job_kind=kind,
        input=WithMembers(source),
        output=output,
        ledger=_ledger(settings, name, source, scope, output),
        engine=DeferredEngine(lambda: _engine(settings)),
        scope=scope,
        settle=settings.settle,
        on_change=settings.on_change,
        on_duplicate=settings.on_duplicate,
        on_error=settings.on_error,
        max_files=settings.max_files,
        max_bytes=settings.max_bytes,
        timeout=settings.timeout or None,
    )


def _input_folder(place: str | list[str]) -> tuple[str, str, globs.Globs | None]:
    """The folder that is listed, and the date template or the globs that choose among its files."""
    if isinstance(place, str):
        return *dated.split(place), None
    if not all(place) or any(dated.split(each)[1] for each in place):
        raise SettingsError("A list in `input` takes paths and globs. For date macros, give one path.")
    folder, chosen = globs.split(
        [str(local_path(each)) if scheme_of(each) == "file" else each for each in place]
    )
    return folder, "", chosen


def _dated(template: str, settings: Settings) -> Callable[[], dated.DatedPaths] | None:
    # `today` is only the cache's key: in a program that runs for days, the window must move at midnight.
    @lru_cache(maxsize=1)
    def as_of(today: date) -> dated.DatedPaths:
        try:
            days = dated.days_of(settings.start_date, settings.end_date, settings.date_range)
        except ValueError as error:
            raise SettingsError(f"`start_date`, `end_date` and `date_range`: {error}") from None
        return dated.DatedPaths(template, days)

    def now() -> dated.DatedPaths:
        return as_of(datetime.now(UTC).date())

    if now().days and not template:
        raise SettingsError("A window of days needs {year}, {month} or {day} in `input`.")
    return now if template else None


def open_input(place: str, settings: Settings) -> InputStorage:
    if scheme_of(place) == "s3":
        from floodmark.storage.s3 import S3Storage

        return S3Storage(place, timeout=settings.server_timeout)
    return open_storage(place, settings)


def open_storage(place: str, settings: Settings) -> Storage:
    if scheme_of(place) == "hdfs":
        from floodmark.storage.hdfs import HdfsStorage

        if not settings.webhdfs:
            raise SettingsError(
                f'{place} needs the NameNode\'s address. Set `webhdfs`, such as "http://localhost:9870".'
            )
        user = settings.hdfs_user or None
        return HdfsStorage(
            place, settings.webhdfs, user=user, kerberos=settings.kerberos, timeout=settings.server_timeout
        )
    return LocalStorage(local_path(place))


def local_path(place: str) -> Path:
    scheme = scheme_of(place)
    if not scheme:
        return Path(place)
    if scheme != "file":
        raise SettingsError(f"floodmark cannot use {scheme}:// here. Give a path, file:///… or hdfs:///….")
    path = place[len("file:") :]
    if path.startswith("//"):
        host, slash, rest = path[2:].partition("/")
        if host not in ("", "localhost") or not slash:
            raise SettingsError(
                f"{place} names a host. A local path takes three slashes: file:///data/calls."
            )
        path = slash + rest
    return Path(unquote(path))


def inside(url: str, folder: str) -> bool:
    """Whether a place is the folder or lies in it. One HDFS has many host names, so they are ignored."""
    inner, outer = (_without_host(each).rstrip("/") + "/" for each in (url, folder))
    return inner.startswith(outer)


def passes_through(place: str, folder: Path | None) -> bool:
    """Whether a local place lies in a local folder, or behind a link in it, which a listing follows."""
    if folder is None or scheme_of(place) not in ("", "file"):
        return False
    path, real = local_path(place), os.path.realpath(folder)
    steps = [path, *Path(os.path.abspath(path)).parents]
    return any(inside(os.path.realpath(step), real) for step in steps)


def is_input(url: str, named: str, source: InputStorage, scope: Scope) -> bool:
    """Whether a run would list a file at this place, which the user calls `named`."""
    if scope.globs is None:
        return inside(url, source.url) or passes_through(named, source.local_path(""))
    path = _without_host(url).removeprefix(_without_host(source.url).rstrip("/") + "/")
    return inside(url, source.url) and scope.globs.matches(path)


def _without_host(url: str) -> str:
    return "hdfs:/" + url.split("/", 3)[-1] if url.startswith("hdfs://") else url


def _check_apart(source: InputStorage, scope: Scope, output: Storage, named: str) -> None:
    result = f"{output.url}/{RESULTS}/part-000001-00000" if scope.globs else output.url
    if is_input(result, named, source, scope):
        raise SettingsError(
            f"The output {output.url} is inside the input {source.url}, so results would be read as input. "
            "Choose an output folder elsewhere."
        )
    if any(inside(source.url, f"{output.url}/{folder}") for folder in FOLDERS):
        raise SettingsError(
            f"The input {source.url} is one of the output's own folders. Choose another output folder."
        )


def _ledger(
    settings: Settings, name: str | None, source: InputStorage, scope: Scope, output: Storage
) -> Ledger:
    scheme = scheme_of(settings.ledger)
    if scheme == "hbase":
        from floodmark.ledger.hbase import HBaseLedger

        return HBaseLedger(settings.ledger, name or output.url, timeout=settings.server_timeout)
    from floodmark.ledger.sqlite import SqliteLedger

    if not settings.ledger:
        # This file serves one output only. Its key is fixed, so that the pipeline can be renamed and the
        # folder moved.
        return SqliteLedger(output.local_path(_LEDGER_FILE) or _state_file(output), "pipeline")
    if scheme not in ("", "file"):
        raise SettingsError(
            f"`ledger` cannot be {scheme}://. Give hbase://host:9090/table, or a SQLite file's path."
        )
    file = local_path(settings.ledger)
    if is_input(os.path.realpath(file), settings.ledger, source, scope):
        raise SettingsError(f"The ledger {file} is inside the input. Choose a place outside it.")
    return SqliteLedger(file, name or output.url)


def _state_file(output: Storage) -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(home, "floodmark", f"{hashlib.sha256(output.url.encode()).hexdigest()[:16]}.sqlite")


def _engine(settings: Settings) -> Engine:
    if settings.engine == "local":
        from floodmark.engines.local import LocalEngine

        return LocalEngine(settings.workers or None, settings.pig or None)
    from floodmark.engines.hadoop import HadoopEngine

    return HadoopEngine(
        hadoop=settings.hadoop or None,
        pig=settings.pig or None,
        streaming_jar=settings.streaming_jar or None,
        python=settings.task_python,
        properties=settings.hadoop_properties,
    )

"""From settings to the storages, ledger, engine and job that a run is given. It connects to nothing."""

import hashlib
import os
from collections.abc import Callable
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from floodmark.common.errors import SettingsError
from floodmark.engines.base import Engine, Outcome, Work
from floodmark.engines.deferred import DeferredEngine
from floodmark.jobs.base import Job
from floodmark.jobs.registry import kind_of, make_job, results_of
from floodmark.ledger.base import Ledger
from floodmark.log.layout import FOLDERS, LEDGER_FILE, RESULTS
from floodmark.run.context import Context
from floodmark.settings import values
from floodmark.settings.model import ResultsOf, Settings, read_access, scheme_of
from floodmark.settings.places import inside as inside
from floodmark.settings.places import local_path as local_path
from floodmark.settings.places import without_host
from floodmark.sources.scope import Scope
from floodmark.sources.upstreams import Following, Upstreams
from floodmark.sources.zips import WithMembers
from floodmark.storage import dated, globs
from floodmark.storage.base import InputStorage, Storage
from floodmark.storage.local import LocalStorage
from floodmark.storage.local_names import from_os, to_os


class _NoJob(Job):
    """Stands in for a job that cannot be made, so that the failure can be recorded in the ledger."""

    fingerprint = ""

    def run(self, engine: Engine, work: Work) -> Outcome:
        raise NotImplementedError


def connect(settings: Settings, name: str | None, base: Path, *, with_job: bool = True) -> Context:
    folder, template, chosen = _input_folder(settings.input)
    access = read_access(settings)
    source, output = open_storage(folder, access), open_storage(settings.output, settings)
    scope = Scope(settings.include, settings.exclude, _dated(template, settings), chosen, settings.marker)
    _check_apart(source, scope, output, settings.output)
    kind, upstreams = kind_of(settings.job), Upstreams(source, _following(access, folder))
    return Context(
        name=name or kind,
        job=make_job(
            _with_upstreams(settings.job, settings), settings.options, base, settings.hadoop_properties
        )
        if with_job
        else _NoJob(),
        job_kind=kind,
        input=WithMembers(upstreams),
        source=source,
        upstreams=upstreams,
        output=output,
        ledger=_ledger(settings, name, source, scope, output),
        engine=DeferredEngine(lambda: _engine(settings), is_local=settings.engine == "local"),
        scope=scope,
        settle=settings.settle,
        on_change=settings.on_change,
        on_duplicate=settings.on_duplicate,
        on_error=settings.on_error,
        max_bad_lines=values.percent(settings.max_bad_lines),
        max_files=settings.max_files,
        max_bytes=settings.max_bytes,
        timeout=settings.timeout or None,
        keep_in_cluster=settings.keep_in_cluster and settings.engine == "hadoop",
        max_copy=settings.max_copy,
        keep=values.retention(settings.keep),
    )


def _with_upstreams(value: Any, settings: Settings) -> Any:
    """The setting `job`, with an Upstream wherever it names another pipeline."""
    if isinstance(value, ResultsOf):
        from floodmark.sources.upstream import Upstream

        access = read_access(msgspec.structs.replace(settings, input=value))
        return Upstream(open_storage(value.output, access), value.pipeline)
    if isinstance(value, dict):
        return {key: _with_upstreams(each, settings) for key, each in value.items()}
    return value


def _following(settings: Settings, folder: str) -> Following:
    given = settings.input
    places = [] if isinstance(given, ResultsOf) else [given] if isinstance(given, str) else given

    def open_output(url: str) -> Storage:
        return open_storage(url, settings) if scheme_of(url) else LocalStorage(Path(to_os(url)))

    def left_out(job: str) -> str:
        """Bad lines are no rows, so they are followed only where the settings name their folder."""
        try:
            rejects = results_of(job).rejects_folder
        except KeyError:
            # A later release may have written that output, with a job that this one does not have.
            return ""
        return "" if any(rejects in each.split("/") for each in (*places, *settings.include)) else rejects

    return Following(
        open_output=open_output,
        typed=_typed(folder),
        name=given.pipeline if isinstance(given, ResultsOf) else "",
        only_results=not settings.include,
        left_out=left_out,
    )


def _typed(folder: str) -> str:
    """A local input's path with no link resolved in its last `results`, or else nothing."""
    path = local_path(folder) if scheme_of(folder) in ("", "file") else Path()
    for results in (each for each in (path, *path.parents) if each.name == RESULTS):
        inner = os.path.relpath(os.path.realpath(path), os.path.realpath(results))
        if inner.partition("/")[0] != "..":
            return from_os(str(Path(os.path.realpath(results.parent), RESULTS, inner)))
    return ""


def _input_folder(place: str | list[str] | ResultsOf) -> tuple[str, str, globs.Globs | None]:
    """The folder that is listed, and the date template or the globs that choose among its files."""
    if isinstance(place, ResultsOf):
        return f"{place.output.rstrip('/')}/{RESULTS}", "", None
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


def open_storage(place: str, settings: Settings) -> Storage:
    if scheme_of(place) == "s3":
        from floodmark.storage.s3_output import S3Output

        return S3Output(place, timeout=settings.server_timeout, requester_pays=settings.requester_pays)
    if scheme_of(place) == "hdfs":
        from floodmark.storage.hdfs import HdfsStorage

        if not settings.webhdfs:
            raise SettingsError(
                f'{place} needs the NameNode\'s address. Set `webhdfs`, such as "http://localhost:9870".'
            )
        user = settings.hdfs_user or None
        return HdfsStorage(
            place, settings.webhdfs, user=user, login=settings.login, timeout=settings.server_timeout
        )
    return LocalStorage(local_path(place))


def reads(url: str, output: str) -> bool:
    """Whether a pipeline whose input is at this URL may follow the results in an output folder."""
    return inside(url, f"{output}/{RESULTS}") or inside(output, url)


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
    path = without_host(url).removeprefix(without_host(source.url).rstrip("/") + "/")
    return inside(url, source.url) and scope.globs.matches(path)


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

        return HBaseLedger(
            settings.ledger, name or output.url, timeout=settings.server_timeout, login=settings.login
        )
    from floodmark.ledger.sqlite import SqliteLedger

    if not settings.ledger:
        # This file serves one output only. Its key is fixed, so that the pipeline can be renamed and the
        # folder moved.
        return SqliteLedger(output.local_path(LEDGER_FILE) or _state_file(output), "pipeline")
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
    from floodmark.storage.hdfs_address import HdfsAddress

    addresses = map(HdfsAddress.parse, settings.task_webhdfs or settings.webhdfs)
    return HadoopEngine(
        hadoop=settings.hadoop or None,
        pig=settings.pig or None,
        streaming_jar=settings.streaming_jar or None,
        python=settings.task_python,
        properties=settings.hadoop_properties,
        # A password is not handed to the tasks, where it would be stored with the job.
        webhdfs=[address.url for address in addresses if not address.basic],
        login=settings.login,
    )

"""From what a user typed to a target. It connects to nothing."""

import os
import posixpath
from functools import partial

from floodmark.common.errors import SettingsError
from floodmark.log.layout import FOLDERS
from floodmark.results.export.base import Target
from floodmark.results.export.database import Database
from floodmark.results.export.database_url import DatabaseUrl
from floodmark.results.export.delta import Delta
from floodmark.results.export.files import File
from floodmark.results.export.formats import FORMATS, write_csv
from floodmark.results.export.tables import tables_for
from floodmark.run.context import Context
from floodmark.run.wiring import inside, is_input, local_path, open_storage
from floodmark.settings.destinations import DELTA, Destination
from floodmark.settings.model import Settings, scheme_of
from floodmark.storage.local_names import from_os

_KINDS = (
    f"a database URL such as sqlite:///calls.db, hbase://host:9090/table, delta:lake/calls, "
    f"or a local, hdfs:// or s3:// file that ends in {', '.join(FORMATS)}"
)


def is_database(to: str) -> bool:
    if to.startswith(DELTA):
        return False
    return scheme_of(to) not in ("file", "hdfs", "hbase", "s3") and ("://" in to or to.startswith("${"))


def target_of(destination: Destination, context: Context, settings: Settings) -> Target:
    to = destination.to
    if "\0" in to:
        raise SettingsError("A target of the export holds a NUL character.")
    if to.startswith(DELTA):
        return _delta(destination, context, settings)
    if is_database(to):
        url = DatabaseUrl.parse(to)
        if url.file:
            _check_place(from_os(os.path.realpath(url.file)), url.file, context)
        return Database(url, settings.server_timeout)
    if scheme_of(to) == "hbase":
        from floodmark.results.export.hbase import HBase

        return HBase(to, settings.server_timeout, settings.login)
    form = FORMATS.get(posixpath.splitext(to)[1].lower())
    if form is None or scheme_of(to) not in ("", "file", "hdfs", "s3"):
        # The message does not quote the target, since a mistyped URL may hold a password.
        raise SettingsError(f"The target of an export is {_KINDS}.")
    if form.name == "parquet" and not any(table.parquet_library for table in context.job.results.tables()):
        form = form._replace(library="")
    if form.name == "csv":
        form = form._replace(write=partial(write_csv, escape_formulas=destination.escape_formulas))
    folder, name = posixpath.split(
        to if scheme_of(to) in ("hdfs", "s3") else os.path.realpath(local_path(to))
    )
    file = File(open_storage(folder + "//" * folder.endswith(":") + "/", settings), from_os(name), form)
    _check_place(file.shown, to, context)
    return file


def _delta(destination: Destination, context: Context, settings: Settings) -> Delta:
    place, names = (
        destination.to.removeprefix(DELTA),
        [each.name for each in tables_for(context, destination)],
    )
    delta = Delta(place, names, partial(open_storage, settings=settings))
    for folder in delta.folders.values():
        # Where globs choose the input, what matters is whether they would match a data file.
        _check_place(f"{folder.url}/part-0.parquet" if context.scope.globs else folder.url, place, context)
    return delta


def _check_place(file: str, named: str, context: Context) -> None:
    if is_input(file, named, context.input, context.scope):
        raise SettingsError(f"{file} is inside the input, so it would be read as input. Export elsewhere.")
    own = [f"{context.output.url}/{folder}" for folder in FOLDERS]
    if any(inside(file, place) for place in [*own, context.ledger.url]):
        raise SettingsError(f"{file} is among floodmark's own files. Export elsewhere.")

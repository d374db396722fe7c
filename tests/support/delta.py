"""Read a Delta table as other programs do."""

import json
import os
import time
from collections import Counter

import polars
from deltalake import DeltaTable


def rows(table, version=None):
    """By Polars, in order."""
    return sorted(polars.read_delta(str(table), version=version).rows(), key=repr)


def counts(table, version=None):
    """Of the job `interactions`, in the form of `one_off`."""
    found = Counter()
    for source, target, day, count in rows(table, version):
        found[source, target, str(day)] += count
    return found


def version(table):
    return DeltaTable(table).version()


def live_files(table):
    return {os.path.basename(uri) for uri in DeltaTable(table).file_uris()}


def actions(table, kind):
    """Those of one kind in the newest version."""
    file = table / f"_delta_log/{version(table):020d}.json"
    return [each[kind] for each in map(json.loads, file.read_text().splitlines()) if kind in each]


def age(files, days):
    for file in files:
        os.utime(file, (time.time() - days * 86400,) * 2)


def download(storage, folder):
    """Copy a table to a local folder, for a reader that has no way to the storage."""
    for file in storage.walk():
        (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
        with storage.open(file.path) as stream:
            (folder / file.path).write_bytes(stream.read())
    return folder

"""Keep what floodmark writes from the users who may not read its input.

A new output takes its readers from the input. A ledger, export, report or record of failed runs takes them
from the output. An output is narrowed only once, so one that its owner opens stays open. Kept input is a
copy of whole files, so each batch narrows it to the readers of the files that it keeps.
"""

from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile

from floodmark.common.errors import StorageError
from floodmark.ledger.base import Ledger
from floodmark.log.attempt import Attempt
from floodmark.log.layout import FAILURES_FILE, FOLDERS, KEPT, LEDGER_FILE
from floodmark.storage.access import Readers
from floodmark.storage.base import Folder, Storage, folders_above


def close_new_output(source: Folder, paths: Collection[str], output: Storage, ledger: Ledger) -> None:
    """Call it before the first batch writes anything. `paths` are the input's files."""
    readers = _readers_of_input(source, paths, output)
    if readers.everyone:
        return
    ledger.restrict(readers)
    # A folder that is another user's, or holds other things as a home folder does, must stay as it is.
    if all(name in (*FOLDERS, FAILURES_FILE) or name.startswith(LEDGER_FILE) for name in output.names("")):
        with suppress(StorageError):
            output.make_folder("")
            output.restrict("", readers)
            return
    for name in FOLDERS:
        _close_folder(output, name, readers)


def close_kept_input(source: Folder, paths: Collection[str], attempt: Attempt) -> None:
    """Call it before the attempt writes packs. `paths` are the input files that it is about to keep."""
    output = attempt.output
    if output.is_bucket:
        return
    if paths:
        _close_folder(output, KEPT, _readers_of_input(source, paths, output))
    # The packs wait here until the batch is committed, and stay here if the run dies.
    _close_folder(output, attempt.path_of(f"{attempt.staged}/{KEPT}"), output.readers([KEPT]))


def _close_folder(output: Storage, name: str, readers: Readers) -> None:
    if not readers.everyone:
        output.make_folder(name)
        output.restrict(name, readers)


def _readers_of_input(source: Folder, paths: Collection[str], output: Storage) -> Readers:
    readers = source.readers(paths)
    # A folder above the input that also holds the output guards both alike.
    for folder in takewhile(lambda each: not _holds(each, output), folders_above(source)):
        readers &= folder.readers(())
    return readers


def _holds(folder: Folder, output: Storage) -> bool:
    return output.url.startswith(f"{folder.url.rstrip('/')}/")

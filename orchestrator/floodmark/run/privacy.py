"""Keep what floodmark writes from the users who may not read its input.

An output takes its readers from the input. A ledger, export, report or record of failed runs takes them from
the output. An output is closed only by input that has fewer readers than all before it, so one that its owner
opens stays open. Kept input is a copy of whole files, so each batch narrows it to the readers of those files.
"""

from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile

from floodmark.common.errors import StorageError
from floodmark.ledger.history import History
from floodmark.log.attempt import Attempt
from floodmark.log.layout import FOLDERS, KEPT, LEDGER_FILE, NOTES, RESULTS
from floodmark.log.records import Audience
from floodmark.plan.decisions import Plan
from floodmark.run.context import Context
from floodmark.storage.access import OWNER, Readers
from floodmark.storage.base import Folder, Storage, folders_above


def close_output(context: Context, history: History, plan: Plan, listed: Collection[str]) -> Audience:
    """Call it before a batch writes anything. Returns what the batch is to record."""
    source, output, before = context.source, context.output, history.summary.audience
    if not history.batch:
        _close(context, readers := _readers_of_input(source, listed, output))
        return Audience(readers)
    if before is None:
        # An upgraded output has no record of its readers, so the files that it knows stand for them.
        before = Audience(_readers_of_input(source, history.files_at(listed).keys() or listed, output))
    paths = {each.source.path for each in plan.counts if not each.source.kept_as}
    if not paths or before.readers == OWNER or output.is_bucket:
        return before
    readers = before.readers & _readers_of_input(source, paths, output)
    if readers == before.readers:
        return before
    _close(context, readers)
    return Audience(readers, history.batch + 1)


def _close(context: Context, readers: Readers) -> None:
    output = context.output
    context.ledger.restrict(readers)
    if readers.everyone or output.is_bucket:
        return
    # These hold bad lines and unreduced rows, so they stay closed if the owner opens the results.
    for name in {*FOLDERS} - {RESULTS}:
        _close_folder(output, name, readers)
    # A folder that is another user's, or holds other things as a home folder does, must stay as it is.
    if all(name in (*FOLDERS, *NOTES) or name.startswith(LEDGER_FILE) for name in output.names("")):
        with suppress(StorageError):
            output.restrict("", readers)
            return
    _close_folder(output, RESULTS, readers)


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

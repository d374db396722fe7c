"""Local disk gives a folder its next state in one step."""

import errno
import itertools
import os
import stat

import pytest

from floodmark.common.errors import StorageError
from floodmark.storage import local, local_renames
from floodmark.storage.local import LocalStorage
from tests.support.tripwire import Crash, crash

OLD = {"stays": "old", "changes": "old", "leaves": "old", "d/stays": "old", "d/leaves": "old"}
STAGED = {"changes": "new", "d/comes": "new", "e/comes": "new"}
LEAVING = ["leaves", "d/leaves"]
NEW = {"stays": "old", "d/stays": "old"} | STAGED
CALLS = [
    (os, "mkdir"),
    (os, "link"),
    (os, "rename"),
    (os, "unlink"),
    (local_renames, "_rename"),
    (local, "_sync"),
]


def prepared(root):
    storage = LocalStorage(root)
    for folder, files in (("results", OLD), ("batch/staged/results", STAGED)):
        for name, text in files.items():
            storage.write(f"{folder}/{name}", [text.encode()])
    return storage


def switch(storage):
    return storage.switch("results", "batch/staged", LEAVING)


def files_in(storage, folder="results"):
    top = storage.local_path(folder)
    return {str(file.relative_to(top)): file.read_text() for file in top.rglob("*") if file.is_file()}


def stopped_at_each_call(tmp_path, sprung):
    """Each storage has been through a switch that called `sprung` before one of its system calls."""

    def is_stopped(storage, step):
        calls = itertools.count()
        with pytest.MonkeyPatch.context() as patch:

            def wired(real):
                def call(*arguments, **options):
                    if next(calls) == step:
                        patch.undo()
                        sprung(storage)
                    return real(*arguments, **options)

                return call

            for module, name in CALLS:
                patch.setattr(module, name, wired(getattr(module, name)))
            try:
                assert switch(storage)
            except Crash:
                return True
        return next(calls) > step

    for step in itertools.count():
        if not is_stopped(storage := prepared(tmp_path / str(step)), step):
            assert step > 15
            return
        yield storage


def test_a_switch_keeps_modes_links_and_files_that_are_not_floodmarks(tmp_path):
    storage, results = prepared(tmp_path), tmp_path / "results"
    storage.write("results/.notes/mine", [b"mine"])
    (results / "latest").symlink_to("changes")
    modes = {"": 0o2750, "d": 0o710, ".notes": 0o700, "stays": 0o600}
    for name, mode in modes.items():
        (results / name).chmod(mode)
    inode = (results / "stays").stat().st_ino

    assert switch(storage)

    assert files_in(storage) == NEW | {".notes/mine": "mine", "latest": "new"}
    assert {name: stat.S_IMODE((results / name).stat().st_mode) for name in modes} == modes
    assert (results / "stays").stat().st_ino == inode
    assert storage.names("batch") == []


def test_a_crash_inside_a_switch_leaves_the_old_or_the_new_and_a_repeat_finishes_it(tmp_path):
    seen = []
    for storage in stopped_at_each_call(tmp_path, lambda _: crash()):
        seen.append(files_in(storage))
        assert switch(storage)
        assert (files_in(storage), storage.names("batch")) == (NEW, [])
    assert [state for state, _ in itertools.groupby(seen)] == [OLD, NEW]


def test_a_switch_that_stalls_and_wakes_after_a_later_batch_changes_nothing(tmp_path):
    def overtake(storage):
        assert switch(storage)
        for name in ("changes", "later"):
            storage.write("next", [b"later"])
            storage.move("next", f"results/{name}")
        storage.delete("results/stays")

    expected = NEW | {"changes": "later", "later": "later"}
    del expected["stays"]
    for storage in stopped_at_each_call(tmp_path, overtake):
        assert (files_in(storage), storage.names("batch")) == (expected, [])


def test_a_folder_that_is_a_link_is_not_switched(tmp_path):
    storage = prepared(tmp_path)
    (tmp_path / "results").rename(tmp_path / "elsewhere")
    (tmp_path / "results").symlink_to("elsewhere")

    assert not switch(storage)

    assert (tmp_path / "results").is_symlink()
    assert (files_in(storage), files_in(storage, "batch/staged/results")) == (OLD, STAGED)


def fail_exchange(monkeypatch, number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(local_renames, "_rename", fail)


def test_a_file_system_that_cannot_exchange_folders_is_left_as_it_was(tmp_path, monkeypatch):
    storage = prepared(tmp_path)
    fail_exchange(monkeypatch, errno.EINVAL)

    assert not switch(storage)

    assert (files_in(storage), files_in(storage, "batch/staged/results")) == (OLD, STAGED)
    assert storage.names("batch/staged") == ["results"]


def test_a_full_disk_is_an_error_and_no_reason_to_do_without_the_switch(tmp_path, monkeypatch):
    storage = prepared(tmp_path)
    fail_exchange(monkeypatch, errno.ENOSPC)

    with pytest.raises(StorageError, match="No space"):
        switch(storage)

    assert files_in(storage) == OLD

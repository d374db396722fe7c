"""When one listing is enough to show that a file has gone."""

import time

import pytest

from floodmark.sources.folder_times import FolderTimes
from floodmark.sources.scope import Scope
from floodmark.storage.local import LocalStorage


def listed(folder, monkeypatch, *, seconds_later=1):
    """The times of a listing that starts so long after the folder's last change."""
    (folder / "empty").mkdir()
    (folder / "logs").mkdir()
    (folder / "logs/app.log").write_text("a\n")
    now = time.time_ns() + seconds_later * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: now)
        times = FolderTimes(folder)
    Scope().files(LocalStorage(folder), [], times=times)
    return times


def test_folders_that_nobody_touches_stand_still(tmp_path, monkeypatch):
    assert listed(tmp_path, monkeypatch).stood_still()


@pytest.mark.parametrize("folder", ["", "empty"])
def test_a_file_that_arrives_in_any_folder_is_noticed(tmp_path, monkeypatch, folder):
    times, before = listed(tmp_path, monkeypatch), (tmp_path / folder).stat().st_ctime_ns
    # The file system's clock moves in ticks.
    while (tmp_path / folder).stat().st_ctime_ns == before:
        (tmp_path / folder / "new.log").touch()
        (tmp_path / folder / "new.log").unlink()
    assert not times.stood_still()


def test_a_folder_that_changed_after_the_listing_began_is_in_doubt(tmp_path, monkeypatch):
    assert not listed(tmp_path, monkeypatch, seconds_later=-60).stood_still()


def test_nothing_is_known_where_no_folder_was_noted(tmp_path):
    assert not FolderTimes(tmp_path).stood_still()

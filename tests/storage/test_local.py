import errno
import os
import resource
import stat
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodmark.common.errors import Missing, StorageError, Unreadable
from floodmark.storage.local import LocalStorage
from floodmark.storage.local_names import from_os, to_os

NOBODY = 65534


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path / "root"


@pytest.fixture
def public():
    """A folder that another user can reach, unlike tmp_path."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@contextmanager
def ordinary_user():
    """Permissions do not bind root."""
    before = os.geteuid()
    os.seteuid(before or NOBODY)
    try:
        yield
    finally:
        os.seteuid(before)


def make(folder, *files):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(os.fsencode(file))


def paths(root):
    return sorted(file.path for file in LocalStorage(root).walk())


def read(storage, path):
    with storage.open(path) as stream:
        return stream.read()


@settings(derandomize=True, database=None, deadline=None)
@given(st.binary(max_size=12).filter(lambda name: b"\0" not in name))
def test_every_name_becomes_valid_unicode_and_back(name):
    assert os.fsencode(to_os(from_os(os.fsdecode(name)).encode().decode())) == name


def test_names_are_the_same_in_an_ascii_locale(root):
    make(root, os.fsdecode(b"d\xff/caf\xe9"), os.fsdecode("café".encode()))
    script = (
        "import sys, pathlib; from floodmark.storage.local import LocalStorage\n"
        "storage = LocalStorage(pathlib.Path(sys.argv[1]))\n"
        "print(ascii(sorted(f.path for f in storage.walk() if storage.stat(f.path) == f)))"
    )
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output([sys.executable, "-c", script, root], env=environment, text=True)
    assert paths(root) == ["café", "d\0ff/caf\0e9"]
    assert printed.strip() == ascii(paths(root))


def test_links_within_the_root_are_left_out(root):
    make(root, "d/a")
    for name, target in {"latest": "d/a", "current": "d", "d/up": "..", "self": "."}.items():
        (root / name).symlink_to(target)
    assert paths(root) == ["d/a"]
    assert LocalStorage(root).stat("latest") is None


def test_a_link_is_the_way_to_a_hidden_file(root):
    make(root, ".store/a")
    for name in ("a.csv", "b.csv", ".a"):
        (root / name).symlink_to(".store/a")
    assert paths(root) == [".store/a", "a.csv"]


def test_links_to_outside_list_each_file_once(root, tmp_path):
    make(tmp_path, "out/a", "out/sub/b", "out/c")
    links = {"_first": "out", "1": "out/a", "2": "out/sub", "3": "out", "4": "out/c", "5": "out"}
    for name, target in links.items():
        (root / name).symlink_to(tmp_path / target)
    (tmp_path / "out/sub/loop").symlink_to(tmp_path / "out/sub")
    (tmp_path / "out/back").symlink_to(root)
    storage = LocalStorage(root)
    assert paths(root) == ["1", "2/b", "3/c"]
    assert [storage.stat(file.path) for file in storage.walk()] == storage.walk()
    assert read(storage, "2/b") == b"out/sub/b"


def test_a_link_to_the_parent_does_not_list_the_root_again(root, tmp_path):
    make(tmp_path, "root/a", "b")
    (root / "up").symlink_to("..")
    assert paths(root) == ["a", "up/b"]


@pytest.mark.parametrize("target", ["nowhere", "link"])
def test_a_broken_link_is_listed_and_unreadable(root, target):
    (root / "link").symlink_to(target)
    storage = LocalStorage(root)
    assert storage.walk() == [storage.stat("link")]
    with pytest.raises(Unreadable, match="leads nowhere") as raised:
        read(storage, "link")
    assert not isinstance(raised.value, Missing)


def test_a_fifo_is_left_out_and_does_not_block_a_reader(root, tmp_path):
    os.mkfifo(root / "fifo")
    os.mkfifo(tmp_path / "outside")
    (root / "link").symlink_to(tmp_path / "outside")
    assert paths(root) == []
    with pytest.raises(Missing):
        read(LocalStorage(root), "fifo")


def test_what_vanishes_during_a_listing_is_left_out(root):
    make(root, "early", "folder1/a", "folder2/a", "late")
    storage = LocalStorage(root)

    def delete_everything(_):
        for name in storage.names(""):
            storage.delete(name)

    assert {file.path for file in storage.walk(skip=delete_everything)} == {"early"}


def test_a_private_file_is_unreadable_and_a_private_folder_stops_the_listing(public):
    make(public, "secret", "d/a")
    storage = LocalStorage(public)
    (public / "secret").chmod(0)
    with ordinary_user(), pytest.raises(Unreadable, match="permission denied; let"):
        read(storage, "secret")
    for mode in (0, 0o444):
        (public / "d").chmod(mode)
        with ordinary_user(), pytest.raises(StorageError, match=r"Cannot list .*/d: Permission denied. Give"):
            storage.walk()
    public.chmod(0o555)
    with ordinary_user():
        assert [finding.ok for finding in storage.check(writing=True)] == [False]


def test_running_out_of_descriptors_is_not_the_files_fault(root):
    make(root, "a")
    storage = LocalStorage(root)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        with pytest.raises(StorageError, match="ulimit"):
            read(storage, "a")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize(
    ("code", "expected"),
    [(errno.ESTALE, StorageError), (errno.ENOMEM, StorageError), (errno.EIO, Unreadable)],
)
def test_errors_during_a_read_are_translated(root, monkeypatch, code, expected):
    def failing(*_):
        raise OSError(code, os.strerror(code))

    make(root, "a")
    monkeypatch.setattr(os, "pread", failing)
    with LocalStorage(root).open("a") as stream, pytest.raises(expected):
        stream.read(1)


def test_a_full_disk_names_the_remedy(root, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StorageError, match="Free some space"):
        LocalStorage(root).write("a", [b"x"])


def test_take_renames_and_gives_ordinary_permissions(root, tmp_path):
    made = tmp_path / "made"
    made.touch(0o600)
    inode = made.stat().st_ino
    before = os.umask(0o027)
    try:
        LocalStorage(root).take(made, "d/a")
    finally:
        os.umask(before)
    status = (root / "d/a").stat()
    assert (status.st_ino, stat.S_IMODE(status.st_mode)) == (inode, 0o640)


def test_take_copies_a_file_that_has_another_name(root, tmp_path):
    make(tmp_path, "users")
    os.link(tmp_path / "users", tmp_path / "made")
    LocalStorage(root).take(tmp_path / "made", "a")
    (tmp_path / "users").write_text("changed")
    assert (root / "a").read_text() == "users"


def test_claim_syncs_the_contents_before_the_rename_and_the_parent_after(root, monkeypatch):
    make(root, "t/1/manifest", "t/1/d/part")
    contents = {path.stat().st_ino for path in (root / "t/1", *(root / "t/1").rglob("*"))}
    synced = {False: set(), True: set()}
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced[(root / "batches/1").exists()].add(os.fstat(fd).st_ino)
    )
    LocalStorage(root).claim("t/1", "batches")
    assert synced[False] >= contents | {root.stat().st_ino}
    assert (root / "batches").stat().st_ino in synced[True]

"""What every storage does."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from floodmark.common.errors import Missing, StorageError
from floodmark.storage.access import OWNER
from floodmark.storage.hdfs import HdfsStorage
from floodmark.storage.limits import MAX_DEPTH
from floodmark.storage.local import LocalStorage
from tests.support.cluster import WEBHDFS

ODD_NAMES = [
    "a b", " lead", "trail ", "100%", "%20", "%2F", "a+b", "a#b", "x#LATEST", "#LATEST{2}", "a?b=c&op=DELETE",
    "a,b", "[x]*", "{a}", "it's", '"q"', "a;b=c", "back\\slash", "new\nline", "tab\t",
    "żółć 日本 🌊", "-r", "...",
]  # fmt: skip


@pytest.fixture(params=["local", pytest.param("hdfs", marks=pytest.mark.cluster)])
def rooted(request, tmp_path):
    """Makes a storage at a path under a fresh folder."""
    if request.param == "local":
        return lambda path="": LocalStorage(tmp_path / "root" / path)
    folder = request.getfixturevalue("hdfs_folder")
    return lambda path="": HdfsStorage(f"hdfs://{folder}/{path}", [WEBHDFS])


@pytest.fixture
def storage(rooted):
    return rooted()


def read(storage, path, offset=0):
    with storage.open(path, offset) as stream:
        return stream.read()


def paths(storage, *args):
    return sorted(file.path for file in storage.walk(*args))


def test_walk_lists_files_at_any_depth_as_stat_does(storage):
    for path in ("a", "d/b", "d/e/_c", "f/g"):
        storage.write(path, [path.encode()])
    listed = sorted(storage.walk())
    assert [(file.path, file.size) for file in listed] == [("a", 1), ("d/b", 3), ("d/e/_c", 6), ("f/g", 3)]
    assert listed == [storage.stat(file.path) for file in listed]
    assert paths(storage, "d") == ["d/b", "d/e/_c"]
    assert paths(storage, "", lambda folder: folder in ("d/e", "f")) == ["a", "d/b"]
    assert sorted(storage.names("d")) == ["b", "e"]


def test_a_folders_parent_holds_it(rooted):
    rooted("d/e").write("a", [b"a"])
    assert paths(rooted("d/e").parent()) == ["e/a"]
    assert rooted("d").parent().url == rooted().url


def test_a_closed_file_or_folder_counts_only_for_the_paths_that_lead_through_it(storage):
    for path in ("d/a", "d/b", "e/c"):
        storage.write(path, [b"x"])
    before = storage.readers(["d/a"])
    storage.make_folder("new")
    for path in ("d/b", "e", "new"):
        storage.restrict(path, OWNER)
    assert storage.readers(["d/a", "d/none", "d/a/member"]) == before
    assert storage.readers(["d/a", "d/b"]) == storage.readers(["e/c"]) == storage.readers(["new"]) == OWNER


def test_closing_a_draft_that_another_run_has_taken_away_leaves_nothing_in_its_place(storage):
    storage.write("a", [b"a"])
    storage.restrict("draft", OWNER)
    assert storage.names("") == ["a"]


def test_a_missing_root_is_an_error_and_a_missing_folder_is_empty(storage):
    for folder in ("", "d"):
        with pytest.raises(StorageError, match="does not exist"):
            storage.walk(folder)
    assert storage.names("") == []
    storage.write("a", [])
    assert storage.walk("d") == storage.walk("a") == storage.walk("a/b") == storage.names("d") == []


def test_a_root_that_is_a_file_says_so(rooted):
    rooted().write("file", [b"x"])
    storage = rooted("file")
    for action in (storage.walk, lambda: storage.names("batches")):
        with pytest.raises(StorageError, match="is a file, not a folder"):
            action()
    with pytest.raises(StorageError, match=r"[Aa] file"):
        storage.write("a", [b"x"])
    for writing in (False, True):
        assert not all(finding.ok for finding in storage.check(writing=writing))


def test_what_is_not_a_file_is_missing(storage):
    storage.write("d/a", [b"x"])
    for path in ("nothing", "d", "d/a/below"):
        assert storage.stat(path) is None
        assert not storage.is_open(path)
        with pytest.raises(Missing):
            read(storage, path)


def test_odd_names_survive_every_operation(storage):
    for name in ODD_NAMES:
        storage.write(f"{name}/{name}", [name.encode()])
    assert paths(storage) == sorted(f"{name}/{name}" for name in ODD_NAMES)
    for name in ODD_NAMES:
        assert storage.uri(name).endswith(f"/{name}")
        storage.claim(name, "in")
        assert storage.move(f"in/{name}/{name}", f"out/{name}")
        assert read(storage, f"out/{name}") == name.encode()
        storage.delete(f"out/{name}")
        storage.create(f"out/{name}", b"again")
        assert read(storage, f"out/{name}") == b"again"
        storage.delete(f"out/{name}")
    assert storage.walk() == []


def test_reading_starts_at_any_offset(storage):
    storage.write("a", [b"01", b"", b"234"])
    storage.write("empty", [])
    assert [read(storage, "a", offset) for offset in (0, 4, 5, 9)] == [b"01234", b"4", b"", b""]
    assert read(storage, "empty") == read(storage, "empty", 3) == b""


def test_reads_are_short_only_at_the_end(storage):
    data = bytes(range(256)) * 10_000
    storage.write("a", [data])
    with storage.open("a") as stream:
        blocks = list(iter(lambda: stream.read(1_000_000), b""))
    assert [len(block) for block in blocks] == [1_000_000, 1_000_000, 560_000]
    assert b"".join(blocks) == data


@pytest.mark.parametrize("error", [OSError("mine"), FileNotFoundError("mine"), KeyError("mine")], ids=repr)
def test_the_callers_errors_pass_through(storage, error):
    def blocks():
        yield b"x"
        raise error

    with pytest.raises(type(error)) as writing:
        storage.write("broken", blocks())
    storage.write("a", [b"x"])
    with pytest.raises(type(error)) as reading, storage.open("a"):
        raise error
    assert writing.value is reading.value is error


def test_write_and_take_replace_a_file(storage, tmp_path):
    storage.write("d/a", [b"a long first version"])
    storage.write("d/a", [b"second"])
    assert read(storage, "d/a") == b"second"
    for path in ("d/a", "new/b"):
        (tmp_path / "made").write_bytes(b"third")
        storage.take(tmp_path / "made", path)
        assert read(storage, path) == b"third"


def test_move_replaces_keeps_the_id_and_can_be_repeated(storage):
    storage.write("a", [b"new"])
    storage.write("d/b", [b"old"])
    file_id = storage.stat("a").file_id
    assert storage.move("a", "d/b")
    assert not storage.move("a", "d/b")
    assert not storage.move("a", "never/b")
    assert (read(storage, "d/b"), storage.stat("d/b").file_id) == (b"new", file_id)
    assert storage.names("") == ["d"]


def test_create_makes_its_folders_and_refuses_a_taken_name_even_an_empty_files(storage):
    storage.create("d/e/a", b"first")
    storage.create("d/e/empty", b"")
    for path in ("d/e/a", "d/e/empty"):
        with pytest.raises(StorageError, match="exists"):
            storage.create(path, b"second")
    assert {path: read(storage, path) for path in paths(storage)} == {"d/e/a": b"first", "d/e/empty": b""}


def test_one_of_six_racing_creators_wins_and_the_losers_find_its_whole_file(storage):
    start = threading.Barrier(6)

    def race(runner, path):
        data, won = b"%d" % runner * 10_000, True
        start.wait(60)
        try:
            storage.create(path, data)
        except StorageError:
            won = False
        return won, data, read(storage, path)

    names = [f"batches/{batch}/manifest" for batch in range(5)]
    with ThreadPoolExecutor(6) as pool:
        for path in names:
            outcomes = list(pool.map(race, range(6), [path] * 6))
            (winner,) = (data for won, data, _ in outcomes if won)
            assert {seen for _, _, seen in outcomes} == {winner}
    assert paths(storage) == names


def test_a_switch_does_all_of_its_work_or_none(storage):
    for path in ("results/leaves", "results/stays", "staged/results/comes"):
        storage.write(path, [])
    before = paths(storage)
    switched = storage.switch("results", "staged", ["leaves"])
    assert paths(storage) == (["results/comes", "results/stays"] if switched else before)


def test_claim_refuses_a_taken_name_even_an_empty_folders(storage):
    for token in "ab":
        storage.write(f"_tmp/{token}/1/manifest", [token.encode()])
    storage.claim("_tmp/a/1", "batches")
    for _ in range(2):
        with pytest.raises(StorageError, match="already exists"):
            storage.claim("_tmp/b/1", "batches")
        storage.delete("batches/1/manifest")
    assert paths(storage) == ["_tmp/b/1/manifest"]


def test_claiming_a_folder_that_is_gone_fails(storage):
    storage.write("a", [])
    with pytest.raises(StorageError):
        storage.claim("_tmp/a/1", "batches")
    assert storage.names("batches") == []


def test_one_of_six_racing_claims_wins(storage):
    start = threading.Barrier(6)

    def race(runner, batch):
        storage.write(f"_tmp/{runner}/{batch}/manifest", [b"%d" % runner])
        start.wait(60)
        try:
            storage.claim(f"_tmp/{runner}/{batch}", "batches")
        except StorageError:
            return None
        return b"%d" % runner

    with ThreadPoolExecutor(6) as pool:
        for batch in range(5):
            winners = list(filter(None, pool.map(race, range(6), [batch] * 6)))
            assert winners == [read(storage, f"batches/{batch}/manifest")]
    assert len(storage.walk("batches")) == 5


def test_delete_removes_whole_folders_and_ignores_the_missing(storage):
    for path in ("d/e/a", "b", "keep"):
        storage.write(path, [])
    for path in ("d", "b", "d", "no/such", "keep/below"):
        storage.delete(path)
    assert storage.names("") == ["keep"]


def test_folders_nested_past_the_limit_are_refused(storage):
    storage.write("d/" * MAX_DEPTH + "a", [])
    assert len(storage.walk()) == 1
    storage.write("d/" * (MAX_DEPTH + 1) + "a", [])
    with pytest.raises(StorageError, match=f"more than {MAX_DEPTH} deep. Flatten"):
        storage.walk()


def test_check_leaves_nothing_behind(rooted):
    rooted().write("in/a", [b"x"])
    assert {finding.ok for finding in rooted("out/deeper").check(writing=True)} == {True}
    assert {finding.ok for finding in rooted("in").check(writing=False)} == {True}
    assert {finding.ok for finding in rooted().check(writing=False)} == {True}
    assert "does not exist" in list(rooted("out").check(writing=False))[-1].detail
    assert rooted().names("") == ["in"]


def test_a_storage_can_be_sent_to_another_process(storage):
    storage.write("a", [b"x"])
    assert read(pickle.loads(pickle.dumps(storage)), "a") == b"x"
    assert not storage.url.endswith("/")

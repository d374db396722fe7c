"""Writing in a bucket, on a real server. The tests of the probe use servers that are made to misbehave."""

import pickle
import threading

import pytest

from floodmark import SettingsError
from floodmark.common.errors import StorageError
from floodmark.storage import s3_output
from floodmark.storage.s3_output import S3Output
from tests.storage import test_storage_contract as contract
from tests.storage.test_storage_contract import ODD_NAMES, paths, read
from tests.support.landing import log


@pytest.fixture
def storage(real_bucket):
    return S3Output(f"s3://{real_bucket.name}/out")


def on(storage, event, act):
    with storage._writing() as client:
        client.meta.events.register(event, act)


@pytest.mark.parametrize(
    "test",
    [
        contract.test_walk_lists_files_at_any_depth_as_stat_does,
        contract.test_reading_starts_at_any_offset,
        contract.test_reads_are_short_only_at_the_end,
        contract.test_move_replaces_keeps_the_id_and_can_be_repeated,
        contract.test_create_makes_its_folders_and_refuses_a_taken_name_even_an_empty_files,
        contract.test_a_switch_does_all_of_its_work_or_none,
    ],
    ids=lambda test: test.__name__,
)
def test_a_bucket_does_what_every_storage_does(storage, test):
    test(storage)


def test_odd_names_can_be_moved_and_deleted(storage):
    for name in [name for name in ODD_NAMES if "\\" not in name]:  # SeaweedFS takes a backslash for a slash.
        storage.write(f"from/{name}", [name.encode()])
        assert storage.move(f"from/{name}", f"to/{name}")
        assert read(pickle.loads(pickle.dumps(storage)), f"to/{name}") == name.encode()
    storage.write("to-keep", [])
    storage.delete("to")
    assert paths(storage) == ["to-keep"]


def test_a_large_file_goes_up_in_parts_and_is_copied_in_parts(storage, monkeypatch):
    from botocore.exceptions import ClientError

    def too_large(**_):
        raise ClientError({"Error": {"Code": "InvalidRequest"}}, "CopyObject")

    monkeypatch.setattr(s3_output, "LARGEST_COPY", 1 << 20)
    monkeypatch.setattr(s3_output, "PART_BYTES", 5 << 20)
    on(storage, "before-call.s3.CopyObject", too_large)
    data = bytes(range(251)) * 50_000
    storage.write("to", [b"old"])
    storage.write("from", [data])

    assert storage.move("from", "to")
    assert (paths(storage), read(storage, "to") == data) == (["to"], True)


def test_a_move_that_stalls_finds_nothing_to_copy_although_the_target_is_as_it_was(storage):
    other = S3Output(storage.url)
    storage.write("result", [b"first"])
    storage.write("staged/2", [b"second"])

    def overtake(**_):
        other.move("staged/2", "result")
        other.write("staged/3", [b"first"])
        other.move("staged/3", "result")

    on(storage, "before-call.s3.CopyObject", overtake)
    assert not storage.move("staged/2", "result")
    assert read(storage, "result") == b"first"


def test_a_real_server_passes_the_probe_which_leaves_nothing(storage):
    assert [finding.ok for finding in storage.check(writing=True)] == [True]
    assert paths(storage) == []


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_server_that_ignores_a_condition_is_refused_before_any_batch(s3_landing, header):
    s3_landing.put("a", log("a"))
    pipeline = s3_landing.pipeline()

    def drop(params, **_):
        params["headers"].pop(header, None)

    on(pipeline._context.output, "before-call.s3.PutObject", drop)
    with pytest.raises(SettingsError, match=f"does not enforce {header},"):
        pipeline.run()
    (refusal,) = (finding.detail for finding in pipeline.doctor() if not finding.ok)
    assert header in refusal
    assert sorted(s3_landing.objects()) == ["failures.json", "last-run.json"]


def test_a_server_that_checks_a_condition_before_it_writes_is_caught_by_the_race(bucket):
    storage, all_checked = S3Output(f"s3://{bucket.name}"), threading.Barrier(4)

    def check_then_write(params, **_):
        if params["headers"].pop("If-None-Match", None):
            assert not list(bucket.objects.all())
            all_checked.wait(30)

    on(storage, "before-call.s3.PutObject", check_then_write)
    with pytest.raises(SettingsError, match="does not enforce If-None-Match"):
        storage.require_atomic_commits()


def test_a_write_that_is_denied_names_the_rights(storage):
    from botocore.exceptions import ClientError

    def deny(**_):
        raise ClientError({"Error": {"Code": "AccessDenied"}}, "PutObject")

    on(storage, "before-call.s3.PutObject", deny)
    with pytest.raises(StorageError, match=r"Cannot write s3://.*s3:PutObject.*kms:GenerateDataKey"):
        storage.write("a", [])

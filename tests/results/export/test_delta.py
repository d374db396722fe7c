import shutil
import stat
import subprocess
import sys
import time
from datetime import UTC, date, datetime
from decimal import Decimal

import polars
import pyarrow
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, Field, write_deltalake

from floodmark import ExportFailed, FloodmarkError, Pipeline, SettingsError
from floodmark.common.errors import StorageError
from floodmark.jobs.sql.result_files import ParquetTable
from floodmark.ledger.history import History
from floodmark.results.export import delta as target
from floodmark.results.export.delta import columns, plan
from floodmark.results.export.delta import log as delta_log
from floodmark.storage.local import LocalStorage
from tests.support import delta
from tests.support.landing import log, one_off

TO = "delta:lake/hits"
LINES = {"mapper": "cat", "columns": {"word": "text", "n": "integer"}}


@pytest.fixture
def table(tmp_path):
    return tmp_path / "lake/hits"


@pytest.fixture
def calls(landing):
    """A pipeline that has exported one batch."""
    landing.put("a.log", log("ann") + log("bob", day="2014-02-01"))
    pipeline = landing.pipeline(export=TO)
    pipeline.run()
    return pipeline


def add_rows(site, numbers, query="from input", **job):
    pipeline = site.job(query, **job).pipeline(export=TO)
    for number in numbers:
        site.put(f"{number}.csv", f"k,n\n{'ab'[number % 2]},{number}\n")
        pipeline.run()
    return pipeline


def test_each_export_is_one_version_that_writes_only_the_changed_months(landing, calls, table):
    first, before = landing.counts(), delta.live_files(table)
    landing.put("b.log", log("eve", "eve", day="2014-02-02"))
    landing.run()

    assert [(each.target, each.batch, each.rows, each.written) for each in calls.export()] == [
        (f"delta:{table}", 2, 3, 2)
    ]
    assert [each.written for each in calls.export()] == [0]
    assert delta.version(table) == 1
    assert len(before & delta.live_files(table)) == 1
    assert (delta.counts(table, 0), delta.counts(table)) == (first, landing.counts())
    assert DeltaTable(table).transaction_version("floodmark") == 2
    assert '"batch": 2' in delta.actions(table, "commitInfo")[0]["userMetadata"]


def test_it_follows_redo_and_forget_down_to_no_rows(landing, calls, table):
    landing.put("b.log", log("eve"))
    calls.run()
    landing.put("b.log", log("zoe"))
    calls.redo("b.log")
    assert delta.counts(table) == one_off(log("ann", "zoe"), log("bob", day="2014-02-01"))

    calls.forget("a.log", "b.log")
    assert delta.rows(table) == []


def test_a_job_of_your_own_adds_and_loses_the_rows_of_single_batches(landing, table):
    pipeline = landing.pipeline(LINES, export=TO)
    for name, text in ("a", "x\t1\n"), ("b", "y\t\n"), ("c", "z\t3\n"):
        landing.put(name, text)
        pipeline.run()
    assert (len(delta.actions(table, "add")), delta.actions(table, "remove")) == (1, [])

    pipeline.forget("a")
    assert delta.rows(table) == [("y", None), ("z", 3)]
    assert (delta.actions(table, "add"), len(delta.actions(table, "remove"))) == ([], 1)


def test_several_tables_get_a_folder_each_and_one_gets_the_path_itself(landing, table):
    landing.put("a.tsv", "Phone\t$57\tShop\tGreat phone\n")
    pipeline = landing.pipeline("reviews")
    pipeline.run()

    pipeline.export(TO, prefix="my_")
    pipeline.export("delta:one", table="review_prices", name="prices")

    assert {each.name for each in table.iterdir()} == {"my_reviews", "my_review_summary", "my_review_prices"}
    assert delta.rows(table / "my_review_prices") == delta.rows(landing.folder / "one") != []
    with pytest.raises(SettingsError, match="is inside the Delta table"):
        pipeline.export("delta:one")
    with pytest.raises(SettingsError, match="needs a folder of its own"):
        pipeline.export(TO, table="reviews", replace=True)


@pytest.mark.parametrize("query", ["from input", "select k, sum(n) as n from input group by k"])
def test_it_follows_wider_types_and_new_columns_in_one_version(sql_site, table, query):
    pipeline = add_rows(sql_site, [1, 2], query)
    identity = DeltaTable(table).metadata().id
    sql_site.put("wide.csv", "k,n,at\nc,0.5,2014-01-17 10:00:00\n")
    pipeline.run()

    assert delta.rows(table) == sorted(sql_site.rows(), key=repr)
    assert (delta.version(table), DeltaTable(table).metadata().id) == (2, identity)
    assert delta.rows(table, 1) == [("a", 2), ("b", 1)]


def test_types_that_delta_lacks_are_cast_without_loss(sql_site, table):
    values = {
        "18446744073709551615::ubigint": Decimal(2**64 - 1),
        "1.25::decimal(38,2)": Decimal("1.25"),
        "time '10:00:00.5'": "10:00:00.5",
        "interval 1 day": "1 day",
        "'00000000-0000-0000-0000-000000000001'::uuid": "00000000-0000-0000-0000-000000000001",
        "[time '10:00:00']": '["10:00:00"]',
        "{'é': 1, 'É': 2}": '{"é":1,"É":2}',
        "map {[1]: 2}": '{"[1]":2}',
        "'\\xff'::blob": b"\xff",
        "date '0001-01-01'": date(1, 1, 1),
        "timestamp '9999-12-31 23:59:59.999999'": datetime.max,
        "timestamptz '2014-01-17 10:00:00.000001+01'": datetime(2014, 1, 17, 9, 0, 0, 1, UTC),
        "'2014-01-17 10:00:00.123456789'::timestamp_ns": "2014-01-17 10:00:00.123456789",
        "null::date": None,
        "true": True,
        "0.5::float": 0.5,
        "255::utinyint": 255,
        "'a'::enum('a')": "a",
    }
    add_rows(
        sql_site, [1], f"select {', '.join(f'{each} as c{at}' for at, each in enumerate(values))} from input"
    )

    assert delta.rows(table) == [tuple(values.values())]


def test_lists_structs_and_maps_keep_their_types(sql_site, table):
    values = {
        "[n::int, null]": [1, None],
        "[]::text[]": [],
        "null::struct(a int)": None,
        "{'a b': {'f': 0.5::float, 'd': [1.25]}, 'z': 'é'}": {
            "a b": {"f": 0.5, "d": [Decimal("1.25")]},
            "z": "é",
        },
        "[[date '0001-01-01'], null]": [[date(1, 1, 1)], None],
        "map {'x': 18446744073709551615::ubigint, 'y': null}": [("x", Decimal(2**64 - 1)), ("y", None)],
        "[{'at': timestamptz '2014-01-17 10:00:00+01'}]": [{"at": datetime(2014, 1, 17, 9, tzinfo=UTC)}],
        "map {1: timestamp '2014-01-17 10:00:00'}": [(1, datetime(2014, 1, 17, 10))],
    }
    selected = ", ".join(f"{each} as c{at}" for at, each in enumerate(values))
    add_rows(sql_site, [1], f"select {selected} from input")

    (row,) = pyarrow.parquet.read_table(DeltaTable(table).file_uris()[0]).to_pylist()
    assert list(row.values()) == list(values.values())
    assert delta.rows(table)[0][:5] == tuple(values.values())[:5]
    assert DeltaTable(table).protocol().reader_features == ["timestampNtz"]


def test_nested_columns_are_added_to_merged_and_skipped_like_others(sql_site, table, monkeypatch):
    monkeypatch.setattr(plan, "MOST_SMALL_FILES", 2)
    monkeypatch.setattr(delta_log, "CHECKPOINT_EVERY", 2)
    add_rows(sql_site, [1, 2, 3], "select {'a': -n, 'b': [n]} as s, map {k: 9} as m, n from input")

    assert [each["dataChange"] for each in delta.actions(table, "remove")] == [False, False]
    assert len(DeltaTable(table).file_uris(file_pruning_predicate="n = 3")) == 1
    for wanted in polars.col("n") == 2, polars.col("s").struct["a"] == -2:
        found = polars.scan_delta(str(table)).filter(wanted, polars.col("s").is_not_null()).collect()
        assert found["s"].to_list() == [{"a": -2, "b": [2]}]


def test_it_follows_a_new_key_of_an_object(sql_site, table):
    pipeline = sql_site.job("from input").pipeline(export=TO)
    for name, line in ("a", '{"o": {"a": 1}}'), ("b", '{"o": {"a": 2, "b": "x"}}'):
        sql_site.put(f"{name}.jsonl", f"{line}\n")
        pipeline.run()

    assert delta.rows(table) == [({"a": 1, "b": None},), ({"a": 2, "b": "x"},)]
    assert delta.rows(table, 0) == [({"a": 1},)]


def test_a_value_that_does_not_fit_leaves_the_table_as_it_was(landing, table):
    pipeline = landing.pipeline(LINES, export=TO)
    landing.put("a", "x\t1\n")
    pipeline.run()
    before = set(table.rglob("*"))
    landing.put("b", "y\tmany\n")

    with pytest.raises(ExportFailed, match="is not an integer"):
        pipeline.run()
    assert set(table.rglob("*")) == before


@pytest.mark.parametrize(
    "value", ["'infinity'::date", "'10000-01-01'::timestamp", "'-infinity'::timestamptz"]
)
def test_a_moment_that_readers_cannot_hold_is_refused(sql_site, table, value):
    with pytest.raises(ExportFailed, match=r"Row 1 of .* beyond the years 1 to 9999"):
        add_rows(sql_site, [1], f"select {value} as t from input")
    assert not list(table.iterdir())


@pytest.mark.parametrize("value", ["[{'a': 1, 'b': [t]}]", "map {t: 1}", "map {1: t}"])
def test_such_a_moment_is_refused_inside_a_nested_value_too(sql_site, table, value):
    with pytest.raises(ExportFailed, match=r"column v of .* beyond the years 1 to 9999"):
        add_rows(sql_site, [1], f"select {value} as v from (select 'infinity'::date as t from input)")


def test_any_text_may_name_a_column_or_a_partition(sql_site, table):
    name, texts = "a b,;{}()=.é", ["a/b=c%2F", "Oslo", "OSLO", "", None, "ü" * 300]
    polars.DataFrame({"k": texts}).write_parquet(sql_site.input / "a.parquet")
    sql_site.job(f'select k as "{name}", count(*) from input group by k', partition_by=name)
    sql_site.run(export=TO)

    scan = polars.scan_delta(str(table))
    assert scan.collect_schema().names() == [name, "count_star()"]
    for text in texts:
        assert scan.filter(polars.col(name).eq_missing(text)).collect().rows() == [(text, 1)]


def test_columns_that_differ_only_in_case_are_refused():
    with pytest.raises(SettingsError, match="takes the columns 'é' and 'É' for one"):
        columns.columns_of(ParquetTable("result", {"é": str, "É": int}))


def test_statistics_let_a_reader_skip_files_and_lose_no_row(sql_site, table):
    moment = "timestamp '2014-01-17 10:00:00.0005' + to_days(n::int)"
    add_rows(sql_site, [1, 2], f"select n, {moment} as t, if(n = 1, 'nan', '1')::double as f from input")

    assert len(DeltaTable(table).file_uris(file_pruning_predicate="n = 2")) == 1
    for wanted in polars.col("t") == datetime(2014, 1, 18, 10, 0, 0, 500), polars.col("f") > 5:
        assert polars.scan_delta(str(table)).filter(wanted).collect()["n"].to_list() == [1]


@pytest.mark.slow
def test_small_files_are_merged_and_an_export_looks_at_no_earlier_batch(sql_site, table, monkeypatch):
    monkeypatch.setattr(plan, "MOST_SMALL_FILES", 4)
    pipeline = add_rows(sql_site, [0], partition_by="k")
    for number in range(1, 25):
        sql_site.put(f"{number}.csv", f"k,n\n{'ab'[number % 2]},{number}\n")
        sql_site.run()
        with monkeypatch.context() as patch:
            patch.delattr(History, "parts")
            assert [each.written for each in pipeline.export()] == [1]
        assert len(delta.live_files(table)) <= 2 * 5
        assert not any(each["dataChange"] for each in delta.actions(table, "remove"))
    assert delta.rows(table) == sorted(sql_site.rows(), key=repr)
    assert [file.name[17:20] for file in sorted(table.glob("_delta_log/*.parquet"))] == ["010", "020"]

    pipeline.forget("3.csv")
    assert delta.rows(table) == sorted(sql_site.rows(), key=repr)
    assert sum(each["dataChange"] for each in delta.actions(table, "add")) == 1


def test_a_missing_data_file_is_named_when_a_merge_needs_it(sql_site, table, monkeypatch):
    monkeypatch.setattr(plan, "MOST_SMALL_FILES", 3)
    pipeline = add_rows(sql_site, range(3))
    (table / min(delta.live_files(table))).unlink()

    with pytest.raises(ExportFailed, match=r"missing or damaged.*--replace"):
        add_rows(sql_site, [3])
    pipeline.export(replace=True)
    assert len(delta.rows(table)) == 4


def append(table):
    polars.read_delta(str(table)).write_delta(table, mode="append")


@pytest.mark.parametrize(
    "change",
    [
        append,
        lambda table: DeltaTable(table).delete("source = 'ann'"),
        lambda table: DeltaTable(table).optimize.compact(),
        lambda table: DeltaTable(table).alter.add_columns(Field("more", "long")),
    ],
)
def test_a_table_that_another_program_changed_is_refused_until_replace(landing, calls, table, change):
    change(table)

    with pytest.raises(ExportFailed, match=r"changed by another program.*--replace") as caught:
        calls.run()
    assert (caught.value.exit_code, delta.version(table)) == (2, 1)
    assert [each.ok for each in calls.doctor() if each.subject == "export"] == [False]
    calls.export(replace=True)
    assert delta.counts(table) == landing.counts()


def test_replace_takes_over_a_foreign_table_in_one_version(landing, table):
    write_deltalake(table, pyarrow.table({"town": ["a b%/é", None], "n": [1, 2]}), partition_by="town")
    landing.put("a.log", log("ann"))
    landing.run()

    with pytest.raises(SettingsError, match="was not written by floodmark"):
        landing.pipeline().export(TO)
    assert landing.pipeline(export=TO).prune().paths == []
    landing.pipeline().export(TO, replace=True)
    assert (delta.counts(table), len(delta.rows(table, 0))) == (landing.counts(), 2)

    DeltaTable(table).alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 0 seconds"})
    landing.pipeline(export=TO).prune()
    assert {file.name for file in table.rglob("*.parquet")} == delta.live_files(table)


def test_a_table_with_rules_that_floodmark_does_not_keep_is_refused(calls, table):
    DeltaTable(table).alter.add_constraint({"few": "count < 5"})

    with pytest.raises(SettingsError, match="which floodmark does not write"):
        calls.export(replace=True)
    assert [each.ok for each in calls.doctor() if each.subject == "export"] == [False]


def test_a_restored_or_copied_output_is_refused_and_a_moved_one_is_not(landing, calls, table):
    def at(output):
        return Pipeline("interactions", landing.input, landing.folder / output, base=landing.folder)

    shutil.copytree(landing.output, landing.folder / "backup")
    landing.put("b.log", log("eve"))
    calls.run()
    for _ in "behind", "level":
        with pytest.raises(SettingsError, match="results of another output"):
            at("backup").export(TO)
        at("backup").run()

    landing.output.rename(landing.folder / "moved")
    assert [each.written for each in at("moved").export(TO)] == [0]


@pytest.mark.parametrize("ahead", [False, True])
def test_the_loser_of_a_race_adds_nothing(landing, table, monkeypatch, ahead):
    commit = delta_log.DeltaLog.commit

    def overtaken(self):
        monkeypatch.setattr(delta_log.DeltaLog, "commit", commit)
        if ahead:
            landing.put("b", "y\t2\n")
        landing.pipeline(LINES, export=TO, ledger="other.sqlite").run()
        commit(self)

    landing.put("a", "x\t1\n")
    landing.pipeline(LINES).run()
    monkeypatch.setattr(delta_log.DeltaLog, "commit", overtaken)

    assert [each.written for each in landing.pipeline(LINES).export(TO)] == [0]
    assert (delta.version(table), delta.rows(table)) == (0, [("x", 1), ("y", 2)][: 1 + ahead])
    assert {file.name for file in table.glob("*.parquet")} == delta.live_files(table)


@pytest.mark.parametrize("arrived", [False, True])
def test_a_commit_whose_reply_is_lost_counts_once(landing, calls, table, monkeypatch, arrived):
    create = LocalStorage.create

    def unanswered(self, path, data):
        if arrived:
            create(self, path, data)
        raise StorageError("No reply.")

    landing.put("b.log", log("eve"))
    landing.run()
    with monkeypatch.context() as patch:
        patch.setattr(LocalStorage, "create", unanswered)
        if arrived:
            calls.export()
        else:
            with pytest.raises(StorageError, match="No reply"):
                calls.export()
    calls.export()

    assert (delta.version(table), delta.counts(table)) == (1, landing.counts())


def test_prune_frees_only_what_the_tables_retention_has_passed(landing, calls, table):
    first, before = landing.counts(), delta.live_files(table)
    landing.put("b.log", log("eve"))
    calls.run()
    (replaced,) = before - delta.live_files(table)
    killed, writing = (table / plan.extent_in(replaced).new_path() for _ in range(2))
    for file in killed, table / "notes.txt":
        file.write_text("x")
    delta.age(table.iterdir(), days=8)
    writing.write_text("x")

    def freed(**how):
        return [path for path in calls.prune(**how).paths if path.startswith(str(table))]

    assert (freed(dry_run=True), killed.exists()) == ([str(killed)], True)
    assert (freed(), killed.exists()) == ([str(killed)], False)
    assert delta.counts(table, 0) == first

    DeltaTable(table).alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 0 seconds"})
    time.sleep(0.002)
    assert set(freed()) == {str(table / replaced), str(writing)}
    assert [each.written for each in calls.export()] == [0]
    assert delta.counts(table) == landing.counts()


@pytest.mark.slow
def test_prune_frees_old_versions_and_the_table_is_still_known(landing, calls, table, monkeypatch):
    monkeypatch.setattr(delta_log, "CHECKPOINT_EVERY", 2)
    for name in "bcdef":
        landing.put(name, log(name))
        calls.run()
    assert not any("_delta_log" in path for path in calls.prune().paths)

    delta.age(table.glob("_delta_log/*"), days=31)
    calls.prune()
    assert sorted(file.name[19:] for file in table.glob("_delta_log/0*")) == [
        "4.checkpoint.parquet",
        "4.json",
        "5.json",
    ]
    (table / "_delta_log/_last_checkpoint").write_text('{"version": 2}')
    landing.put("g", log("g"))
    calls.run()
    assert (delta.version(table), delta.counts(table)) == (6, landing.counts())


def test_a_damaged_log_is_an_error_with_a_remedy(calls, table):
    (table / f"_delta_log/{0:020d}.json").write_text("{")

    with pytest.raises(FloodmarkError, match=r"cannot use the log.*delete that folder"):
        calls.export()


def test_an_idle_run_writes_a_deleted_table_again(landing, calls, table):
    shutil.rmtree(table)
    calls.run()

    assert delta.counts(table) == landing.counts()


@pytest.mark.slow
def test_an_idle_run_imports_no_driver(landing, calls):
    code = (
        f"import floodmark, sys; floodmark.Pipeline('interactions', 'in', 'out', export={TO!r}).run();"
        "print({'deltalake', 'pyarrow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=landing.folder, text=True) == "set()\n"


@pytest.mark.parametrize(("given", "others"), [(0o700, 0), (0o755, 0o055)])
def test_the_table_has_no_more_readers_than_the_results(landing, table, given, others):
    landing.put("a.log", log("ann"))
    landing.run()
    landing.output.chmod(given)
    landing.pipeline().export(TO)

    assert stat.S_IMODE(table.stat().st_mode) & 0o077 == others


@pytest.mark.parametrize(
    ("to", "message"),
    [
        ("delta:in/lake", "inside the input"),
        ("delta:out/results/lake", "among floodmark's own files"),
        ("delta:.", "needs a folder of its own"),
        ("delta:out", "needs a folder of its own"),
        ("delta:", "Write a Delta target as"),
        ("delta://lake/hits", "Write a Delta target as"),
        ("delta:gs://ann:secret@lake/hits", "Write a Delta target as"),
    ],
)
def test_a_wrong_place_is_refused(landing, calls, to, message):
    with pytest.raises(SettingsError, match=message) as caught:
        calls.export(to, replace=True)
    assert "secret" not in str(caught.value)


def test_two_entries_cannot_share_a_table(landing):
    with pytest.raises(SettingsError, match="twice"):
        landing.pipeline(export=[TO, {"to": f"{TO}/", "wide": True}])


def test_doctor_changes_nothing_and_names_a_missing_extra(landing, table, monkeypatch):
    def found():
        return [each for each in landing.pipeline(export=TO).doctor() if each.subject == "export"]

    assert ([each.ok for each in found()], table.parent.exists()) == ([True], False)
    monkeypatch.setattr(target, "find_spec", lambda name: None)
    assert "pip install '.[delta]'" in found()[0].detail

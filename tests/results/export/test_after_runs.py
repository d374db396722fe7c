import json
import re
import sys
import traceback
from urllib.parse import quote

import pytest

from floodmark import ExportFailed, FloodmarkError, SettingsError, load
from floodmark.log import attempt
from floodmark.results.export import receipts
from floodmark.results.export.database_url import DatabaseUrl
from floodmark.results.export.exporter import Exporter
from tests.support.databases import PASSWORD, Sqlite
from tests.support.landing import Landing, log, one_off
from tests.support.manual import blocks, shell

HEAVY = ("sqlalchemy", "psycopg", "pyarrow", "xlsxwriter")


@pytest.mark.slow
def test_a_scripts_columns_can_be_named_by_flags_and_only_new_rows_are_written(tmp_path):
    story = r"""
        mkdir orders && printf 'Oslo\t120\t2014-02-01\nBergen\t\t2014-02-02\n' > orders/monday.tsv
        flags="--mapper cat --input orders --output kept"
        flags="$flags --column town=text --column amount=integer --column day=date"
        floodmark run $flags && floodmark export $flags --to sqlite:///orders.db
        printf 'Oslo\t80\t2014-02-03\n' > orders/tuesday.tsv
        floodmark run $flags && floodmark export $flags --to sqlite:///orders.db
    """
    assert re.findall(r"wrote (\d)", shell(story, tmp_path)) == ["2", "1"]
    assert Sqlite(tmp_path / "orders.db").sql("SELECT amount FROM result") == [(120,), (None,), (80,)]


@pytest.mark.slow
def test_the_examples_of_the_docs_run(tmp_path):
    shell("".join(blocks("docs/export.md")), tmp_path)
    assert Sqlite(tmp_path / "calls.db").counts().total() == 3
    (tmp_path / "floodmark.toml").write_text(blocks("docs/export.md", "toml")[0])
    (tmp_path / "input/tuesday.log").write_text(log("eve"))
    shell("cd input && floodmark run -c ../floodmark.toml", tmp_path)
    assert Sqlite(tmp_path / "calls.db").counts().total() == 4
    assert (tmp_path / "shared/calls.xlsx").exists()

    printed = shell("cd shared && floodmark export -c ../floodmark.toml --to here.csv --json", tmp_path)
    assert json.loads(printed) == {
        "pipeline": "calls",
        "target": str(tmp_path / "shared/here.csv"),
        "table": "interactions",
        "batch": 2,
        "rows": 4,
        "written": 4,
    }
    assert "calls.db has 4 rows of interactions (batch 2); wrote 0\n" in shell("floodmark export", tmp_path)


def test_a_failed_export_keeps_the_batch_shows_in_status_and_is_made_up_by_an_idle_run(landing, postgres):
    flags = [*landing.flags, "--export", postgres.url + "_late", "--export", '{ to = "calls.csv" }']
    landing.put("a.log", log("ann"))
    landing.put("bad.gz", "no gzip")
    failed = landing.command("run", *flags)
    assert failed.returncode == 1
    assert "counted 1 file" in failed.stdout
    assert "quarantined bad.gz" in failed.stderr
    assert "does not exist" in failed.stderr
    assert "ann" in (landing.folder / "calls.csv").read_text()
    status = landing.command("status", "--check", *flags)
    assert status.returncode == 1
    assert "the last run failed: Cannot export to postgresql://ann@127.0.0.1" in status.stdout
    assert "FAIL  export" in landing.command("doctor", *flags).stdout
    again = json.loads(landing.command("run", "--json", *flags).stdout)
    assert (again["exit_code"], again["batches"], "Cannot export" in again["error"]) == (1, [], True)

    postgres.sql(f"CREATE DATABASE {postgres.name}_late")
    postgres.name += "_late"
    idle = landing.command("run", *flags)
    assert (idle.returncode, idle.stdout, idle.stderr) == (0, "", "")
    assert postgres.counts() == one_off(log("ann"))
    assert landing.pipeline().status().failures() == []


def test_redo_and_forget_export_and_a_dry_run_does_not(landing, sqlite):
    calls = landing.pipeline(export=sqlite.url)
    calls.run()
    landing.put("a.log", log("ann"))
    landing.run()
    calls.run(dry_run=True)
    calls.redo("a.log", dry_run=True)
    assert all(finding.ok for finding in calls.doctor())
    assert not sqlite.file.exists()
    landing.put("a.log", log("bob"))
    calls.redo("a.log")
    assert sqlite.counts() == one_off(log("bob"))

    good = sqlite.file.read_bytes()
    sqlite.file.write_text("no database" * 100)
    with pytest.raises(ExportFailed, match="not a database") as failed:
        calls.forget("a.log")
    assert failed.value.result.batches == [3]
    assert "Cannot export" in calls.status().failures()[0]
    sqlite.file.write_bytes(good)
    calls.run()
    assert sqlite.counts() == {}
    assert calls.verify().ok


def test_a_run_that_dies_between_commit_and_export_is_made_up(landing, sqlite, monkeypatch):
    landing.put("a.log", log("ann"))
    landing.run(export=sqlite.url)
    landing.put("b.log", log("bob"))
    with monkeypatch.context() as patch:
        patch.setattr(Exporter, "catch_up", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            landing.run(export=sqlite.url)
    assert landing.run(export=sqlite.url).batches == []
    assert sqlite.counts() == one_off(log("ann", "bob"))


def test_a_run_that_fails_at_its_second_batch_exports_its_first(landing, sqlite, monkeypatch):
    commit = attempt.commit

    def commit_only_the_first(output, manifest):
        if manifest.batch > 1:
            raise FloodmarkError("disk full")
        return commit(output, manifest)

    monkeypatch.setattr(attempt, "commit", commit_only_the_first)
    landing.put("a.log", log("ann"), age=100)
    landing.put("b.log", log("bob"))
    with pytest.raises(FloodmarkError, match="disk full"):
        landing.run(export=sqlite.url, max_files=1)
    assert sqlite.counts() == one_off(log("ann"))


def test_an_idle_run_mends_a_file_at_once_and_a_server_within_the_hour(
    landing, sqlite, postgres, monkeypatch
):
    landing.put("a.log", log("ann"))
    calls = landing.pipeline(export=["calls.csv", sqlite.url, postgres.url])
    calls.run()
    (landing.folder / "calls.csv").unlink()
    sqlite.sql("DROP TABLE interactions")
    postgres.sql("DELETE FROM interactions")
    calls.run()
    assert (landing.folder / "calls.csv").exists()
    assert (sqlite.counts(), postgres.counts()) == (one_off(log("ann")), {})
    monkeypatch.setattr(receipts, "SERVER_TRUSTED_SECONDS", 0)
    calls.run()
    assert postgres.counts() == one_off(log("ann"))

    monkeypatch.setattr(receipts, "SERVER_TRUSTED_SECONDS", 3600)
    postgres.sql("DELETE FROM interactions")
    (landing.output / "exports.json").write_text('{"torn')
    calls.run()
    assert postgres.counts() == one_off(log("ann"))


@pytest.mark.slow
def test_an_idle_run_loads_no_driver_and_a_run_without_export_no_exporter(landing, postgres):
    def imported(*flags):
        done = landing.command("run", *landing.flags, *flags, through=["env", "PYTHONPROFILEIMPORTTIME=1"])
        assert done.returncode == 0
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    landing.put("a.log", log("ann"))
    plain = {name for name in imported() if name.startswith(("floodmark.results.export.", *HEAVY))}
    assert plain == {"floodmark.results.export.outcomes"}
    flags = [f"--export={to}" for to in (postgres.url, "sqlite:///a.db", "a.parquet", "a.xlsx")]
    assert imported(*flags) >= set(HEAVY)
    assert imported(*flags).isdisjoint(HEAVY)


def test_two_pipelines_cannot_export_to_one_file(tmp_path):
    section = '[pipelines.{0}]\njob = "interactions"\ninput = "in"\noutput = "{0}"\nexport = ["calls.csv"]\n'
    (tmp_path / "floodmark.toml").write_text(section.format("a") + section.format("b"))
    with pytest.raises(SettingsError, match="a and b both export to"):
        load(tmp_path / "floodmark.toml")


@pytest.mark.parametrize(
    ("module", "target", "command"),
    [
        ("sqlalchemy", "sqlite:///calls.db", "pip install '.[sql]'"),
        ("psycopg", "postgres://127.0.0.1:1/calls", "pip install '.[postgresql]'"),
        ("MySQLdb", "mysql://127.0.0.1:1/calls", "pip install mysqlclient"),
        ("pyarrow", "calls.parquet", "pip install '.[parquet]'"),
        ("xlsxwriter", "calls.xlsx", "pip install '.[xlsx]'"),
    ],
)
def test_a_missing_driver_is_named_with_its_command(landing, monkeypatch, module, target, command):
    landing.put("a.log", log("ann"))
    landing.run()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SettingsError) as refused:
        landing.pipeline().export(target)
    assert str(refused.value).endswith(command)


def test_a_password_comes_in_any_of_the_usual_ways(landing, postgres, monkeypatch):
    landing.put("a.log", log("ann"))
    landing.run()
    place, escaped = f"127.0.0.1:{postgres.port}/{postgres.name}", quote(PASSWORD, safe="")
    monkeypatch.setenv("DB_URL", f"postgres://ann:{escaped}@{place}")
    done = landing.pipeline().export("${DB_URL}", f"postgresql://ann@{place}?password=${{DB_PASSWORD}}")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    done += landing.pipeline().export(f"postgresql://ann@{place}")
    assert [(each.target.partition("://")[2], each.rows) for each in done] == [(f"ann@{place}", 1)] * 3


@pytest.mark.parametrize(
    "target",
    [
        "postgresql://ann:${WRONG}@{place}",
        "postgresql://ann:hunter2@hunter2/hunter2?hunter2@{place}",
        "postgresql://ann:12/hunter2?x@{place}",
        "postgresql://ann@{place}?sslmode=disable&password=hunter2",
        "postgresql://ann:hunter2@{place}?nosuch=1",
        "postgresql://ann@{place}?password=x@hunter2",
        "postgresql://ann:hunter2",
        "postgresql:/ann:hunter2@{place}",
        "jdbc:postgresql://ann:hunter2@{place}",
        "ann:hunter2@{place}",
        "hbase://ann:hunter2@{place}",
        "${WRONG}",
    ],
)
@pytest.mark.slow
def test_a_password_is_never_shown_or_stored(landing, postgres_port, monkeypatch, target):
    monkeypatch.setenv("WRONG", "hunter2")
    landing.put("a.log", log("ann"))
    with pytest.raises(FloodmarkError) as failed:
        landing.run(export=target.replace("{place}", f"127.0.0.1:{postgres_port}/postgres"))
    assert "hunter2" not in "".join(traceback.format_exception(failed.value))
    assert not any(b"hunter2" in content for content in landing.snapshot().values())


def test_a_drivers_message_is_scrubbed_and_a_target_without_its_flag_is_not_repeated(landing):
    url = DatabaseUrl.parse("mssql+pyodbc://ann:one@host/calls?driver=x&odbc_connect=PWD%3Dtwo")
    assert url.shown == "mssql+pyodbc://ann@host/calls?driver=x"
    assert url.scrubbed("refused one, PWD=two") == "refused ***, ***"
    done = landing.command("export", *landing.flags, "postgresql://ann:hunter2@127.0.0.1:1/calls")
    assert (done.returncode, done.stderr) == (2, "floodmark: Put --to before the target.\n")


def test_a_sqlite_path_starts_at_a_folder_of_any_name(tmp_path):
    odd = Landing(tmp_path / "100%41 a:b@c?")
    odd.put("a.log", log("ann"))
    odd.run(export="sqlite:///new/calls.db")
    assert Sqlite(odd.folder / "new/calls.db").counts() == one_off(log("ann"))


def test_status_needs_no_password(landing):
    assert (
        landing.pipeline(export="postgresql://ann:${FLOODMARK_UNSET}@127.0.0.1:1/calls").status().batches == 0
    )

"""`floodmark query`, and the same in the API."""

import json
import math
import os
import pty
import signal
import subprocess
import sys
import time
from datetime import date, datetime

import pytest

from floodmark import FloodmarkError, Pipeline, SettingsError, query
from floodmark.plan.decisions import Request
from floodmark.results.query import views
from tests.support.command import Running, floodmark
from tests.support.manual import blocks, shell
from tests.support.tripwire import Onlooker

CALLS = ["--job", "interactions", "--input", "calls", "--output", "calls-out"]
REVIEW = "Moto G3\tRs. 9,999.00\tFlipkart\tGreat phone\n"


def made(folder, name, job, text=None, **settings):
    (folder / name).mkdir(exist_ok=True)
    pipeline = Pipeline(job, name, f"{name}-out", name=name, base=folder, **settings)
    if text is not None:
        (folder / name / "a.csv").write_text(text)
        pipeline.run()
    return pipeline


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("query")


@pytest.fixture(scope="module")
def calls(site):
    return made(site, "calls", "interactions", "ann;bob;2014-02-01\nann;bob;2014-03-05\n=1;bob;2014-03-05\n")


@pytest.fixture(scope="module")
def sales(site):
    job = {"sql": "select who, max(seen) as seen, sum(n) as n, list(n) as each from input group by who"}
    text = "who,seen,n\nann,2014-02-01T23:30:00Z,2\nbob,2014-02-01T10:00:00Z,3\n"
    return made(site, "sales", job, text, options={"timezone": "Asia/Tokyo"})


def test_a_lone_pipeline_is_result_and_its_name_and_its_tables(calls):
    for name in ("result", "CALLS", "interactions", "calls_interactions"):
        answer = calls.query(f"select day, sum(count) n from {name} group by day order by day desc")
        assert answer.rows == [(date(2014, 3, 5), 2), (date(2014, 2, 1), 1)]
    assert (answer.columns, answer.batches) == (["day", "n"], {"calls": 1})
    assert calls.query("select sum(day_5) from interactions_wide").rows == [(2,)]
    assert calls.query("show tables").rows == [("result",), ("calls",), ("interactions_wide",)]
    assert calls.query("pivot result on day using sum(count) group by target").rows == [("bob", 1, 2)]


def test_the_sql_job_keeps_its_types_and_its_timezone(sales):
    sql = "select t::date, t, n + 1, each[1] from result, (select to_timestamp(1391297400) t) where n = 2"
    ((day, seen, *numbers),) = sales.query(sql).rows
    assert (day, seen.isoformat(), numbers) == (date(2014, 2, 2), "2014-02-02T08:30:00+09:00", [3, 2])
    assert sales.query(sql, timezone="UTC").rows[0][0] == date(2014, 2, 1)


def test_pipelines_are_joined_and_only_those_that_are_named_are_read(calls, sales, tmp_path):
    pipelines = [calls, sales, made(tmp_path, "source", "interactions")]
    sql = "with source as (from calls) select sum(count * n) from source join sales on source.source = who"
    with pytest.raises(SettingsError, match=r"Asia/Tokyo.*--timezone"):
        query(pipelines, sql)
    answer = query(pipelines, sql, timezone="UTC")
    assert (answer.rows, answer.batches) == ([(4,)], {"calls": 1, "sales": 1})
    with pytest.raises(SettingsError, match="none is `result`"):
        query(pipelines, "from result")
    with pytest.raises(SettingsError, match="calls or source"):
        query(pipelines, "from interactions_wide")


def test_the_pipelines_workers_and_memory_bound_the_query(tmp_path):
    small = made(tmp_path, "small", "interactions", "ann;bob;2014-02-01\n", workers=1, memory="300MB")
    ((threads, memory),) = small.query(
        "select current_setting('threads'), current_setting('memory_limit')"
    ).rows
    assert threads == 1
    assert 250 < float(memory.removesuffix(" MiB")) <= 300


def test_declared_columns_arrive_exactly(tmp_path):
    columns = {'a "b"': "text", "n": "integer", "x": "float", "ok": "boolean", "at": "timestamp"}
    text = f'\t{2**63 - 1}\tnan\ttrue\t0001-01-01 10:00:00.000001\n\\N\t\t\t\t\né"\\\t-1\t1e-320\t0\t\n'
    first, *others = made(tmp_path, "own", {"mapper": "cat", "columns": columns}, text).query("from own").rows
    assert math.isnan(first[2])
    assert first[:2] + first[3:] == ("", 2**63 - 1, True, datetime(1, 1, 1, 10, 0, 0, 1))
    assert others == [(None,) * 5, ('é"\\', -1, 1e-320, False, None)]


def test_results_that_were_all_forgotten_are_a_table_with_no_rows(tmp_path):
    (pipeline := made(tmp_path, "calls", "interactions", "ann;bob;2014-02-01\n")).forget(everything=True)
    assert pipeline.query("select count(*), max(day) from result").rows == [(0, None)]


def test_two_tables_of_a_pipeline_are_of_one_batch(tmp_path, monkeypatch):
    phones, read = made(tmp_path, "phones", "reviews", REVIEW), views.read_unlocked

    def read_and_then_run(*arguments):
        copy = read(*arguments)
        (tmp_path / "phones/b.tsv").write_text(REVIEW.replace("Great", "Bad"))
        made(tmp_path, "phones", "reviews").run()
        return copy

    monkeypatch.setattr(views, "read_unlocked", read_and_then_run)
    answer = phones.query("select (select count(*) from reviews), (select sum(total) from review_summary)")
    assert (answer.rows, answer.batches) == ([(2, 2)], {"phones": 2})


def stamps(folder):
    """SQLite's readers share an index beside the ledger, and a run's other threads go on in `_tmp`."""
    files = (
        file for file in folder.rglob("*") if file.is_file() and not file.name.endswith(("-shm", "-wal"))
    )
    return {file: file.stat().st_mtime_ns for file in files if "_tmp" not in file.parts}


@pytest.mark.slow
def test_at_each_step_of_a_run_it_reads_one_batch_and_writes_nothing(tmp_path):
    job = {"sql": "select k, count(*) as n from input group by k", "partition_by": "k"}
    pipeline, reader, seen = made(tmp_path, "p", job, "k,v\na,1\nb,1\n"), made(tmp_path, "p", job), set()
    (tmp_path / "p/b.csv").write_text("k,v\na,2\nb,2\n")

    def look():
        before = stamps(tmp_path / "p-out")
        answer = reader.query("select n from result")
        seen.add((answer.batches["p"], *answer.rows))
        assert stamps(tmp_path / "p-out") == before

    with pipeline._context.ledger.lock():
        Onlooker(look).run(pipeline, Request())
    assert seen == {(1, (1,), (1,)), (2, (2,), (2,))}


@pytest.mark.parametrize(
    ("sql", "status", "message"),
    [
        ("selec 1", 2, "syntax error"),
        ("", 2, "Give one SELECT"),
        ("from result; from result", 2, "Give one SELECT"),
        ("copy result to 'x.csv'", 2, "changes nothing"),
        ("from reslt", 2, "unknown table 'reslt'. Did you mean 'result'?"),
        ("from sql", 2, "unknown table 'sql'"),
        ("from nowhere.result", 2, "unknown table 'nowhere.result'"),
        ("select sorce from result", 2, '"sorce" not found'),
        ("from read_csv('calls/a.csv')", 2, "only the pipelines' tables"),
        ("select '\udcff'", 2, "not UTF-8"),
        ("select source::int from result", 1, "Could not convert"),
    ],
)
def test_a_wrong_query_prints_a_message_and_no_row(site, calls, sql, status, message):
    done = floodmark("query", sql, *CALLS, cwd=site, status=status)
    assert (done.stdout, message in done.stderr) == ("", True), done.stderr


@pytest.mark.parametrize("job", ["interactions", {"sql": "from input"}])
def test_an_empty_output_is_not_made(tmp_path, job):
    with pytest.raises(FloodmarkError, match=r"no results yet. Run `.*floodmark run"):
        made(tmp_path, "new", job).query("from result")
    assert not (tmp_path / "new-out").exists()


def test_a_job_without_tables_is_told_to_name_its_columns(tmp_path):
    with pytest.raises(SettingsError, match="--column word=text"):
        made(tmp_path, "own", {"mapper": "cat"}).query("from result")


def test_a_broken_pipeline_fails_only_the_queries_that_name_it(site, calls):
    (site / "two.toml").write_text(
        '[pipelines.calls]\njob = "interactions"\ninput = "calls"\noutput = "calls-out"\n'
        '[pipelines.broken]\njob = "no-such-job"\ninput = "calls"\noutput = "other"\n'
    )
    assert floodmark("query", "select count(*) n from calls", "-c", site / "two.toml").stdout == "n\n3\n"
    assert "no-such-job" in floodmark("query", "from broken", "-c", site / "two.toml", status=2).stderr


def test_a_missing_duckdb_names_the_extra(calls, monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(SettingsError, match=r"A query needs an extra.*\[duckdb\]"):
        calls.query("from result")


def test_csv_is_that_of_an_export(site, calls):
    sql = "select source, null as gap, day from result order by all limit 1"
    assert floodmark("query", sql, *CALLS, cwd=site).stdout == 'source,gap,day\n"\'=1",,2014-03-05\n'
    assert '\n"=1",' in floodmark("query", sql, *CALLS, "--no-escape-formulas", cwd=site).stdout


def test_json_loses_nothing(site):
    sql = f"""select {2**100} big, 1.50 cost, 'nan'::double x, [1, null] list, ['inf'::double] odd,
        'infinity'::date never, '\\xFF'::blob raw, null gap"""
    assert json.loads(floodmark("query", sql, *CALLS, "--json", cwd=site).stdout) == {
        "big": 2**100,
        "cost": 1.5,
        "x": "nan",
        "list": [1, None],
        "odd": "[Infinity]",
        "never": "infinity",
        "raw": "\\xff",
        "gap": None,
    }
    assert "Rename" in floodmark("query", "select 1 a, 2 a", *CALLS, "--json", cwd=site, status=2).stderr


def on_a_terminal(site, *arguments):
    ours, theirs = pty.openpty()
    with Running("query", *arguments, *CALLS, cwd=site, stdout=theirs), open(ours, "rb", 0) as terminal:
        os.close(theirs)
        printed = b""
        while True:
            try:
                printed += terminal.read(1 << 16)
            except OSError:
                return printed.decode().splitlines()


@pytest.mark.slow
def test_a_terminal_gets_a_table_in_which_text_stays_text(site, calls):
    sql = r"select e'\x1b[2J[red]\n' as what, range as n from range(1001), (from result limit 1) order by n"
    lines = on_a_terminal(site, sql)
    assert lines[:3] == ["what              n", "--------------  ---", r"\x1b[2J[red]\n    0"]
    assert lines[1002:] == ["(the first 1,000 of 1,001 rows; --csv prints all; batch 1 of interactions)"]
    assert on_a_terminal(site, sql, "--csv")[1] == r'"\x1b[2J[red]\n",0'


@pytest.mark.slow
def test_a_closed_pipe_gets_a_message(site):
    with Running("query", "from range(1000000)", *CALLS, cwd=site, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"range\n"
        process.stdout.close()
        assert process.wait() == 1
        assert process.stderr_text().splitlines() == [
            "floodmark: The pipe was closed before the last row. Use LIMIT for fewer."
        ]


@pytest.mark.slow
def test_ctrl_c_stops_a_long_query_and_leaves_no_copy(site, calls, tmp_path):
    sql, environment = "select sum(hash(range)) from result, range(1e12::bigint)", {"TMPDIR": str(tmp_path)}
    with Running(
        *("query", sql, *CALLS),
        cwd=site,
        env=os.environ | environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("floodmark-query-*/*/rows.json")):
            time.sleep(0.05)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr_text()[:19]) == (1, "floodmark: Stopped.")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_examples_of_the_docs_run(tmp_path):
    script = "".join(blocks("docs/query.md")) + 'python -c "$EXAMPLE"'
    assert '"ann",2\n' in shell(script, tmp_path, EXAMPLE=blocks("docs/query.md", "python")[0])


@pytest.mark.parametrize(
    ("zone", "offset"), [("+05:30", "+05:30"), ("UTC+05:30", "+05:30"), ("-0330", "-03:30"), ("Z", "+00:00")]
)
def test_a_timezone_may_be_an_offset(site, calls, zone, offset):
    zoned = made(site, "calls", "interactions", options={"timezone": zone})
    assert zoned.query("select now() from result").rows[0][0].isoformat().endswith(offset)

"""A lookup is data: when its rows change, the result follows from what is stored."""

import subprocess
import sys

import pytest

import floodmark
from floodmark import FloodmarkError, SettingsError
from floodmark.jobs.sql import SqlJob
from floodmark.jobs.sql.plan.query import Query
from tests.support import command, sql

JOINED = "from input join rates using (code)"
SUM = f"select sum(n * rate) {JOINED}"
CHAIN = """
[pipelines.owed]
job = { sql = "select k, sum(n) - any_value(paid) from input left join paid using (k) group by k",\
 lookups = { paid = { pipeline = "payments" } } }
input = "in"
output = "out"
export = "owed.csv"

[pipelines.payments]
job = { sql = "select k, sum(n) as paid from input group by k", partition_by = "k" }
input = "payments"
output = "paid"
"""


def rates(site, *lines):
    (site.folder / "rates.csv").write_text("".join(f"{line}\n" for line in ("code,rate", *lines)))


def begin(site, query, *lines):
    rates(site, *lines)
    site.job(query, lookups={"rates": "rates.csv"}).put("a.csv", "code,n\na,1\nb,1\n")
    site.run()


@pytest.fixture
def as_before(monkeypatch):
    """Makes an output whose stored rows are joined, with the lookup in its fingerprint."""
    new_job, new_query = SqlJob.__init__, Query.__init__

    def old_job(self, *arguments):
        new_job(self, *arguments)
        self.fingerprint, self._lookups.named = self._fingerprint_with_lookups, []

    def old_query(self, *arguments):
        new_query(self, *arguments)
        self.reads_lookup = False

    def make(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(SqlJob, "__init__", old_job)
            patch.setattr(Query, "__init__", old_query)
            begin(*arguments)

    return make


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (SUM, [(100.5,)]),
        (f"select n * rate {JOINED} where rate > 10", [(100.0,)]),
        (f"select median(n * rate) {JOINED}", [(50.25,)]),
    ],
)
def test_a_changed_lookup_restates_the_result_without_the_input(sql_site, query, rows):
    begin(sql_site, query, "a,2")
    sql_site.remove("a.csv")
    sql_site.run()
    rates(sql_site, "a,0.5", "b,100")

    with pytest.raises(SettingsError, match="A lookup has changed"):
        sql_site.pipeline().verify(deep=True)
    assert "the lookup rates has changed" in sql_site.run().notes[0]

    sql_site.pipeline().prune()
    assert sql_site.rows() == rows
    assert sql_site.pipeline().verify(deep=True).ok
    assert not sql_site.run().batches


def test_a_lookup_with_the_same_rows_changes_no_result(sql_site):
    begin(sql_site, SUM, "a,2", "b,3")
    (sql_site.folder / "rates.csv").write_text("code;rate\nb;3\na;2\n")

    assert sql_site.run().published == []
    assert not sql_site.run().batches


def test_a_lookup_that_lost_over_half_of_its_rows_stops_the_run(sql_site):
    begin(sql_site, SUM, "a,2", "b,3", "c,4")
    rates(sql_site, "a,2")

    with pytest.raises(SettingsError, match=r"from 3 rows to 1, .* --accept-change"):
        sql_site.run()
    assert sql_site.rows() == [(5,)]
    sql_site.pipeline().run(accept_change=True)
    assert sql_site.rows() == [(2,)]


def test_a_lookup_that_no_longer_fits_the_query_is_named(sql_site):
    begin(sql_site, SUM, "a,2")
    (sql_site.folder / "rates.csv").write_text("code,price\na,2\n")

    with pytest.raises(SettingsError, match="The lookup rates has changed, and no longer fits"):
        sql_site.run()


def test_a_star_takes_in_the_new_columns_of_the_input_and_of_the_lookup(sql_site):
    begin(sql_site, f"with s as ({JOINED}) from s", "a,2")
    (sql_site.folder / "rates.csv").write_text("code,rate,unit\na,2,kg\n")
    sql_site.put("b.csv", "code,n,note\na,5,late\n")

    sql_site.run()

    assert sql_site.rows() == [("a", 1, None, 2, "kg"), ("a", 5, "late", 2, "kg")]


def test_a_lookup_that_is_added_later_is_part_of_the_job(sql_site):
    sql_site.job("select sum(n) from input").put("a.csv", "code,n\na,1\n")
    sql_site.run()
    rates(sql_site, "a,2")
    sql_site.job(f"select sum(n) {JOINED}", lookups={"rates": "rates.csv"}).pipeline().run(accept_change=True)
    assert not sql_site.run().batches
    rates(sql_site, "a,2", "b,3")

    with pytest.raises(SettingsError, match="It differs in the lookup `rates`"):
        sql_site.run()


def test_an_accepted_change_of_a_query_with_a_lookup_holds_for_all_rows(sql_site):
    begin(sql_site, SUM, "a,2", "b,3")
    sql_site.job(f"select max(n * rate), count(*) {JOINED} where code < 'b'", lookups={"rates": "rates.csv"})

    sql_site.pipeline().run(accept_change=True)

    assert sql_site.rows() == [(2, 1)]


@pytest.mark.slow
def test_an_older_output_carries_on_and_stops_for_a_changed_lookup(sql_site, as_before):
    as_before(sql_site, SUM, "a,2")
    assert not sql_site.run().batches
    sql_site.put("b.csv", "code,n\na,10\n")
    assert sql_site.run().processed == ["b.csv"]
    rates(sql_site, "a,2", "b,100")

    with pytest.raises(SettingsError, match="--accept-change"):
        sql_site.run()
    sql_site.pipeline().run(accept_change=True)
    assert sql_site.rows() == [(22,)]

    sql_site.pipeline().redo(everything=True)
    rates(sql_site, "a,1", "b,100")
    sql_site.run()
    assert sql_site.rows() == [(111,)]


def test_an_older_output_that_has_the_columns_restates_once_it_has_had_a_batch(sql_site, as_before):
    as_before(sql_site, f"select median(n * rate) {JOINED}", "a,2")
    sql_site.put("b.csv", "code,n\na,3\n")
    assert sql_site.run().processed == ["b.csv"]
    rates(sql_site, "a,4")

    sql_site.run()

    assert sql_site.rows() == [(8.0,)]


@pytest.mark.slow
def test_a_lookup_may_be_another_pipelines_results(sql_site):
    (settings := sql_site.folder / "floodmark.toml").write_text(CHAIN)
    (payments := sql_site.folder / "payments").mkdir()
    sql_site.put("a.csv", "k,n\na,10\nb,20\n")
    pipelines = floodmark.load(settings)
    assert list(pipelines) == ["payments", "owed"]
    with pytest.raises(FloodmarkError, match="payments has no results yet"):
        pipelines["owed"].run()

    for name, lines, rows in [
        ("1", "a,3", [("a", 7), ("b", None)]),
        ("2", "a,1\nb,5", [("a", 6), ("b", 15)]),
    ]:
        (payments / f"{name}.csv").write_text(f"k,n\n{lines}\n")
        assert [each.run().exit_code for each in pipelines.values()] == [0, 0]
        assert sql.rows_in(sql_site.folder / "out/results") == rows

    (sql_site.folder / "owed.csv").unlink()
    command.floodmark("run", cwd=sql_site.folder)
    command.floodmark("report", "-p", "owed", "--to", "report.html", cwd=sql_site.folder)
    assert (sql_site.folder / "owed.csv").exists()

    idle = "import floodmark, sys; print(floodmark.load()['owed'].run().batches, 'duckdb' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", idle], cwd=sql_site.folder) == b"[] False\n"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'input = "payments"',
            'input = { pipeline = "owed" }',
            "cycle: owed reads payments, which reads owed",
        ),
        ('pipeline = "payments"', 'pipeline = "paymets"', "the lookup paid: unknown pipeline 'paymets'"),
        ('pipeline = "payments"', 'file = "p.csv"', "as a table, the lookup paid is like"),
    ],
)
def test_a_wrong_pipeline_in_a_lookup_is_refused(tmp_path, old, new, message):
    (settings := tmp_path / "floodmark.toml").write_text(CHAIN.replace(old, new))

    with pytest.raises(SettingsError, match=message):
        floodmark.load(settings)

"""An export's `name` and `escape_formulas`."""

import pytest

from floodmark import ExportFailed, Pipeline, SettingsError
from tests.support.command import floodmark

JOB = {"mapper": "cat", "columns": {"=what": "text"}}


def pipeline(folder, output="out", **settings):
    if not (folder / "in").exists():
        (folder / "in").mkdir()
        (folder / "in/a.txt").write_text("=1+1\n")
    return Pipeline(JOB, "in", output, base=folder, **settings)


def test_two_pipelines_share_a_database_and_a_new_name_leaves_the_old_table(tmp_path, sqlite):
    for output, name in (("one", "order"), ("two", "refunds"), ("two", "returns")):
        pipeline(tmp_path, output, export={"to": sqlite.url, "name": name}).run()
    for name in ("order", "refunds", "returns"):
        assert sqlite.sql(f'SELECT "=what" FROM "{name}"') == [("=1+1",)]
    assert sqlite.sql("SELECT name FROM sqlite_master WHERE name = 'result'") == []


@pytest.mark.parametrize("columns", ['"=what" text, floodmark_file text', "a text, b text"])
def test_a_name_never_takes_a_table_of_someone_else(tmp_path, sqlite, columns):
    sqlite.sql(f"CREATE TABLE Mine ({columns})")
    sqlite.sql("INSERT INTO Mine VALUES ('a', 'b')")
    with pytest.raises(ExportFailed, match=r"Nothing was changed.*--name"):
        pipeline(tmp_path, export={"to": sqlite.url, "name": "mine"}).run()
    assert sqlite.sql("SELECT * FROM Mine") == [("a", "b")]


def test_the_remedy_for_a_taken_table_keeps_the_name_and_the_form(tmp_path, sqlite):
    pipeline(tmp_path, "one", export={"to": sqlite.url, "name": "mine"}).run()
    (other := pipeline(tmp_path, "two")).run()
    with pytest.raises(SettingsError, match=r"export --replace .* --name mine --no-escape-formulas`"):
        other.export(sqlite.url, name="mine", escape_formulas=False)


def test_an_idle_run_follows_a_change_of_escape_formulas(tmp_path):
    for escapes, mark in ((True, "'"), (False, ""), (True, "'")):
        pipeline(tmp_path, export={"to": "a.csv", "escape_formulas": escapes}).run()
        assert (tmp_path / "a.csv").read_text() == f'"{mark}=what"\n"{mark}=1+1"\n'


def test_both_are_flags(tmp_path):
    pipeline(tmp_path).run()
    flags = ["--mapper", "cat", "--column", "what=text", "--input", "in", "--output", "out", "--to", "a.csv"]
    done = floodmark("export", *flags, "--name", "sums", "--no-escape-formulas", cwd=tmp_path)
    assert "has 1 row of sums" in done.stdout
    assert (tmp_path / "a.csv").read_text() == 'what\n"=1+1"\n'


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"name": "Orders", "table": "reviews"}], "--name takes a-z"),
        ([{"name": "x" * 60, "prefix": "long_", "table": "reviews"}], "up to 58 characters"),
        ([{"name": "floodmark_exports", "table": "reviews"}], "its own notes"),
        ([{"name": "phones"}], "Choose one with --table"),
        ([{}, {"name": "reviews", "table": "review_prices"}], "two tables of one target the name reviews"),
    ],
)
def test_a_wrong_name_is_refused(tmp_path, entries, message):
    export = [{"to": "sqlite:///a.db", **entry} for entry in entries]
    with pytest.raises(SettingsError, match=message):
        Pipeline("reviews", "in", "out", base=tmp_path, export=export)

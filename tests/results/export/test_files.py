import csv
import re
from datetime import date, datetime

import openpyxl
import pytest
from openpyxl.utils.escape import unescape
from pyarrow import parquet

from floodmark import FloodmarkError, SettingsError
from floodmark.jobs import tables
from floodmark.results.export import workbook
from tests.support.databases import NAMES, REVIEW_FILE, REVIEWS, SUMMARY, quoted_log
from tests.support.landing import log


@pytest.fixture
def calls(landing):
    landing.put("a.log", log("ann") + quoted_log(NAMES))
    landing.run()
    return landing.pipeline()


def csv_rows(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.reader(stream))


def sheet_rows(sheet):
    assert {cell.data_type for row in sheet for cell in row} <= {"s", "n", "d"}
    return [tuple(unescape(each) if isinstance(each, str) else each for each in row) for row in sheet.values]


def test_csv_holds_no_formula_and_the_documented_rule_gives_the_names_back(calls, tmp_path):
    calls.export("new folder/calls.CSV")
    header, *rows = csv_rows(tmp_path / "new folder/calls.CSV")
    assert header == ["source", "target", "day", "count"]
    assert ["007", "hub", "2014-01-17", "1"] in rows
    assert [row[0] for row in rows if row[0][0] in "=+-@"] == ["+4930123"]
    assert {re.sub(r"^'(?='*\s*[=+@-])", "", row[0]) for row in rows} == {"ann", *NAMES}


def test_parquet_keeps_names_and_types_over_several_row_groups(calls, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_CHUNK_TEXT", 30)
    calls.export("calls.parquet")
    file = parquet.ParquetFile(tmp_path / "calls.parquet")
    assert file.num_row_groups > 1
    assert sorted(tuple(row.values()) for row in file.read().to_pylist()) == [
        (name, "hub", date(2014, 1, 17), 1) for name in sorted(["ann", *NAMES])
    ]


def test_xlsx_keeps_text_as_text(calls, tmp_path):
    calls.export("calls.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "calls.xlsx")["interactions"]
    header, *rows = sheet_rows(sheet)
    assert header == ("source", "target", "day", "count")
    assert sorted(rows) == [(name, "hub", datetime(2014, 1, 17), 1) for name in sorted(["ann", *NAMES])]
    assert not any(cell.hyperlink for row in sheet for cell in row)


def test_wide_files_leave_out_the_days_that_a_month_lacks(landing, tmp_path):
    landing.put("a.log", log("ann", day="2016-02-29"))
    landing.run(export=[{"to": f"calls.{end}", "wide": True} for end in ("csv", "parquet", "xlsx")])
    row = ("ann", "hub", "2016-02", *[0] * 28, 1, None, None)
    assert (
        (tmp_path / "calls.csv").read_text().endswith('day_31\n"ann","hub","2016-02",' + "0," * 28 + "1,,\n")
    )
    assert tuple(parquet.read_table(tmp_path / "calls.parquet").to_pylist()[0].values()) == row
    assert sheet_rows(openpyxl.load_workbook(tmp_path / "calls.xlsx").active)[1] == row


@pytest.mark.slow
def test_reviews_are_three_sheets_or_a_file_for_each_table(landing, tmp_path):
    landing.put("a.tsv", REVIEW_FILE)
    phones = landing.pipeline("reviews")
    phones.run()
    phones.export("phones.xlsx", "phones.parquet")
    phones.export("summary.csv", table="review_summary")
    book = openpyxl.load_workbook(tmp_path / "phones.xlsx")
    assert sorted(sheet_rows(book["reviews"])[1:]) == sorted(REVIEWS)
    assert sheet_rows(book["review_summary"])[1:] == SUMMARY
    assert sheet_rows(book["review_prices"])[1:] == [("Moto: G3", "007", 7, None), ("Nokia", "", None, None)]
    rows = parquet.read_table(tmp_path / "phones.parquet").to_pylist()
    assert sorted(tuple(row.values()) for row in rows) == sorted(REVIEWS)
    assert csv_rows(tmp_path / "summary.csv")[1:] == [list(map(str, row)) for row in SUMMARY]


def test_results_that_became_empty_leave_the_header(calls, tmp_path):
    calls.forget(everything=True)
    calls.export("calls.csv", "calls.parquet", "calls.xlsx")
    header = ["source", "target", "day", "count"]
    assert csv_rows(tmp_path / "calls.csv") == [header]
    assert parquet.read_table(tmp_path / "calls.parquet").to_pydict() == {name: [] for name in header}
    assert sheet_rows(openpyxl.load_workbook(tmp_path / "calls.xlsx").active) == [tuple(header)]


@pytest.mark.slow
def test_past_the_limits_of_xlsx_the_old_file_stays(landing, calls, tmp_path, monkeypatch):
    landing.put("fits.log", log("x" * 32_767))
    calls.run()
    rows = calls.export("calls.xlsx")[0].rows
    before = landing.snapshot()[tmp_path / "calls.xlsx"]

    with monkeypatch.context() as patch:
        patch.setattr(workbook, "MAX_ROWS", rows - 1)
        with pytest.raises(FloodmarkError, match=f"up to {rows - 1} rows .* --wide"):
            calls.export("calls.xlsx")
    landing.put("long.log", log("y" * 32_766 + "😀"))
    calls.run()
    with pytest.raises(FloodmarkError, match=r"32,767 characters, and the source 'y+…' has 32,768"):
        calls.export("calls.xlsx")
    assert (tmp_path / "calls.xlsx").read_bytes() == before
    assert list(tmp_path.glob(".*")) == []


@pytest.mark.parametrize("name", ["calls.csv", "calls.parquet", "calls.xlsx"])
@pytest.mark.slow
def test_a_write_that_fails_leaves_the_old_file(landing, name):
    landing.put("a.log", log(*(str(number**5) for number in range(20_000))))
    landing.run()
    (landing.folder / name).write_text("old")
    done = landing.command("export", *landing.flags, "--to", name, through=["prlimit", "--fsize=100000"])
    assert (done.returncode, "File too large" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
    assert (landing.folder / name).read_text() == "old"
    assert list(landing.folder.glob(".*")) == []


def test_a_file_keeps_its_mode_and_its_link_and_a_killed_exports_draft_goes(calls, tmp_path, monkeypatch):
    (tmp_path / "real.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    with monkeypatch.context() as patch:
        patch.setattr("shutil.rmtree", lambda *_, **__: None)
        patch.setattr("floodmark.storage.local.LocalStorage.delete", lambda *_: None)
        calls.export("link.csv")
    assert list(tmp_path.glob(".*"))
    calls.export("link.csv")
    assert list(tmp_path.glob(".*")) == []
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600
    assert len(csv_rows(tmp_path / "real.csv")) == len(NAMES) + 2


@pytest.mark.parametrize(
    ("target", "how", "message"),
    [
        ("in/calls.csv", {}, "inside the input"),
        ("link/deep/calls.csv", {}, "inside the input"),
        ("sqlite:///in/calls.db", {}, "inside the input"),
        ("in/to-outside/calls.csv", {}, "inside the input"),
        ("sqlite:///in/to-outside/calls.db", {}, "inside the input"),
        ("out/results/interactions-2014-01.csv", {}, "floodmark's own files"),
        ("sqlite:///out/ledger.sqlite", {}, "floodmark's own files"),
        ("folder.csv", {}, "Name a file"),
        ("calls.xls", {}, "ends in .csv, .parquet, .xlsx"),
        ("gs://bucket/calls.csv", {}, "gs://"),
        ("sqlite://", {}, "needs a file"),
        ("sqlite:///:memory:", {}, "needs a file"),
        ("nosuch://127.0.0.1/calls", {}, "knows no nosuch://"),
        ("${FLOODMARK_UNSET}", {}, "environment variable FLOODMARK_UNSET"),
        ("calls.csv", {"table": "interaction"}, "Did you mean 'interactions'"),
        ("sqlite:///calls.db", {"prefix": 'x"; --'}, "--prefix takes"),
    ],
)
def test_a_wrong_target_is_refused_and_nothing_changes(landing, calls, target, how, message):
    (landing.folder / "link").symlink_to(landing.input)
    (landing.folder / "folder.csv").mkdir()
    (landing.input / "to-outside").symlink_to("../folder.csv")
    before = landing.snapshot()
    with pytest.raises(SettingsError, match=re.escape(message)):
        calls.export(target, **how)
    assert landing.snapshot() == before


def test_an_output_with_no_batch_or_of_another_job_does_not_empty_the_file(landing, tmp_path):
    with pytest.raises(FloodmarkError, match="no results yet"):
        landing.pipeline().export("calls.csv")
    landing.put("a.log", log("ann"))
    landing.run()
    with pytest.raises(SettingsError, match="results of the job interactions"):
        landing.pipeline("reviews").export("calls.csv")
    with pytest.raises(SettingsError, match="name the tab-separated fields"):
        landing.pipeline({"mapper": "cat"}, export="calls.csv")
    assert not (tmp_path / "calls.csv").exists()

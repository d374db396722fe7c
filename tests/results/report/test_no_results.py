"""A page that has no results says why."""

from tests.support.landing import log
from tests.support.pages import report


def test_an_empty_input_is_named(landing, visit):
    landing.run()
    text = visit(report(landing).file).inner_text("main")
    assert f"The input is empty: {landing.input} has no file for this pipeline" in text
    assert "No batch yet" not in text


def test_files_that_are_not_ready_are_no_empty_input(landing):
    landing.put("1.log", log("a"))
    landing.run(settle="1h")
    assert "No batch yet, and 1 file waits." in report(landing).text


def test_a_where_that_matches_nothing_is_named(landing, visit):
    landing.put("a.csv", "k,n\nx,1\n")
    pipeline = landing.pipeline({"sql": "from input where n < 0"})
    pipeline.run()
    text = visit(report(landing, pipeline).file).inner_text("main")
    assert "The results are empty: the job gave no row for 1 counted file. Check the query's WHERE" in text


def test_files_without_rows_and_withdrawn_files_are_told_apart(landing):
    landing.put("1.log", "")
    landing.run()
    assert "The results are empty: no counted file has a row." in report(landing).text
    landing.remove("1.log")
    landing.put("2.log", log("a"))
    landing.run()
    landing.pipeline().forget(everything=True)
    assert "The results are empty: all that was counted has been withdrawn." in report(landing).text

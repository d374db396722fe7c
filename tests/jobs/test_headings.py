"""Titles and headers: they are shown, a later one is obeyed, and nothing else passes for one."""

import json
from collections import Counter

import pytest

from floodmark import PassedOver
from floodmark.engines import feed
from floodmark.engines.base import Outcome, Part
from floodmark.engines.local import LocalEngine
from floodmark.jobs.reviews import splitting
from floodmark.sources import reader
from floodmark.storage.local import LocalStorage

ROWS = 5000
"""Well over the 64 KiB from which a layout is found."""
TABLES = {
    "interactions": ("from,to,date\n", "ann,bob,2014-01-17\n", "to,from,date\n", "bob,ann,2014-01-17\n"),
    "reviews": ("product,price,review\n", "Phone,100,good\n", "review,price,product\n", "good,100,Phone\n"),
    "load": ("first,last\n", "Annabel,Leeson\n", "last,first\n", "Leeson,Annabel\n"),
}
OPTIONS = {"reviews": {"classifier": "words"}, "load": {"schema": "first, last"}}
CALL = {"from": "ann", "to": "bob", "day": "2014-01-05", "product": "P", "price": 1, "review": "good"}


@pytest.fixture(autouse=True)
def no_pig(monkeypatch):
    """load.pig stores the rows that it is given, and starting Pig for that takes seconds."""

    def store(engine, job, work):
        with (work.scratch / "part").open("wb") as part:
            for source in work.files:
                with work.input.open(source.path) as stream:
                    part.write(stream.read(source.length)[source.start :])
        return Outcome([Part(LocalStorage(work.scratch), "part")])

    monkeypatch.setattr(LocalEngine, "pig", store)


@pytest.fixture(params=TABLES)
def job(request):
    return request.param


def pipeline(landing, job):
    return landing.pipeline(job, options=OPTIONS.get(job, {}))


def holds_only_the_first_order(landing, job, rows):
    if job == "interactions":
        return landing.counts() == {("ann", "bob", "2014-01-17"): rows}
    if job == "load":
        return Counter(landing.lines()) == {"Annabel;Leeson": rows}
    (summary,) = (landing.results() / "reviewSummary.csv").read_text().splitlines()
    return summary.startswith(f"Phone;100;{rows};")


@pytest.mark.slow
@pytest.mark.parametrize("runs", ["thr|r", "t|hr|r", "t|h|r|r"])
def test_rows_follow_a_header_far_down_however_the_file_arrives(landing, job, runs):
    header, row, other_header, other_row = TABLES[job]
    parts, rows = {"t": header + row * ROWS, "h": other_header, "r": other_row * 3}, ROWS
    for arrival in runs.split("|"):
        landing.append("table.csv", "".join(parts[part] for part in arrival))
        rows += 3 * arrival.count("r")
        result = pipeline(landing, job).run()
        assert (result.exit_code, "bad lines" in result.counters) == (0, False)
        assert holds_only_the_first_order(landing, job, rows)
    assert pipeline(landing, job).verify(deep=True).ok


@pytest.mark.slow
@pytest.mark.parametrize("job", ["interactions", "reviews"])
def test_a_file_that_was_split_among_tasks_is_read_again_by_one(landing, job, monkeypatch):
    plan_tasks, pieces = feed.plan_tasks, []

    def in_three(job, work, workers, **how):
        pieces.append(len(tasks := plan_tasks(job, work, 3, smallest=1)))
        return tasks

    monkeypatch.setattr(feed, "plan_tasks", in_three)
    monkeypatch.setattr(splitting, "_WORTH_A_SPLIT", 0)
    _, row, header, other_row = TABLES[job]
    row = "Phone\t100\tShop\tgood\n" if job == "reviews" else row
    landing.put("table.csv", row * ROWS + header + other_row * 3 * ROWS)
    assert pipeline(landing, job).run().exit_code == 0
    assert pieces == [3, 1]
    assert holds_only_the_first_order(landing, job, 4 * ROWS)


@pytest.mark.slow
def test_a_large_log_that_is_compared_at_its_ends_follows_a_header_under_any_name(landing, monkeypatch):
    monkeypatch.setattr(reader, "SHORTCUT_BYTES", 0)
    header, row, other_header, other_row = TABLES["interactions"]
    for text in (header + row * 4 * ROWS, other_header + other_row, other_row):
        landing.append("app.log", text)
        landing.run()
    landing.move("app.log", "app.log.1")
    landing.append("app.log.1", other_row)
    assert landing.run().counters["lines"]["counted"] == 4 * ROWS + 3
    assert holds_only_the_first_order(landing, "interactions", 4 * ROWS + 3)


def test_why_shows_what_was_passed_over_in_all_of_a_file(landing, job):
    header, row, *_ = TABLES[job]
    landing.put("table.csv", f"Our export\n{header}{row}")
    landing.put("empty.csv", header)
    assert pipeline(landing, job).run().counters["lines"]["passed over as headings"] == 2
    landing.append("table.csv", header + row)
    landing.move("table.csv", "table.csv.1")
    pipeline(landing, job).run()

    table, empty = pipeline(landing, job).why("table.csv.1", "empty.csv")
    assert table.passed_over == [PassedOver("title", "Our export", 1), PassedOver("header", header[:-1], 2)]
    assert empty.passed_over == [PassedOver("header", header[:-1], 1)]
    assert not list(landing.output.glob("batches/*/rejected.tsv"))


def test_the_command_shows_them_too(landing):
    landing.put("a.log", "Call log 2014-02-01\nbob eve 2014-02-02\n")
    landing.run()
    said = landing.command("why", *landing.flags, "a.log").stdout
    assert "  1 line passed over as a title: Call log 2014-02-01\n" in said
    found = json.loads(landing.command("why", *landing.flags, "a.log", "--json").stdout)
    assert found["passed_over"] == [{"kind": "title", "text": "Call log 2014-02-01", "lines": 1}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps([CALL], separators=(",", ":")), "JSON"),
        (json.dumps([CALL] * 2, indent=2), "JSON"),
        (json.dumps(CALL, indent="\t"), "JSON"),
        (json.dumps({"rows": [CALL]}), "JSON"),
        (f"[\n{json.dumps(CALL)},\n{json.dumps(CALL)}\n]\n", "JSON"),
        ('["ann","bob",1389952800]\n', "JSON"),
        ("[]\n", "JSON"),
        ("Nothing to report\n", "Nothing to report"),
    ],
)
def test_a_json_document_or_a_lone_title_is_quarantined(landing, job, text, cause):
    landing.put("export", text)
    assert pipeline(landing, job).run().exit_code == 3
    (found,) = pipeline(landing, job).why("export")
    assert found.state == "quarantined"
    assert cause in found.reason


@pytest.mark.slow
@pytest.mark.parametrize("job", ["interactions", "reviews"])
@pytest.mark.parametrize("rows", [1000, 20_000])
def test_a_json_array_on_one_long_line_is_quarantined(landing, job, rows):
    landing.put("export", json.dumps([CALL] * rows))
    pipeline(landing, job).run()
    (found,) = pipeline(landing, job).why("export")
    assert (found.state, "JSON document" in found.reason) == ("quarantined", True)


def test_json_lines_grow_like_any_log(landing):
    for _ in range(2):
        landing.append("calls.jsonl", f"{json.dumps(CALL)}\n" * 10)
        assert landing.run().counters == {"lines": {"counted": 10}}
    assert landing.counts() == {("ann", "bob", "2014-01-05"): 20}

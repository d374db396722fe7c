"""A table that is written bit by bit, with runs between, gives what it gives when it arrives whole."""

import json
import random

import pytest

from floodmark.jobs.load import LoadJob
from floodmark.jobs.load.rows import PigRows
from floodmark.jobs.load.schema import read_schema
from floodmark_streaming.table.schema import ROW, Layout
from tests.support.command import results
from tests.support.landing import Landing, log

CALLS = "".join(f"2014-01-{day:02},bob,änn{day % 3}\n" for day in range(1, 29))
COMMENTS = "".join(f'Phone {n % 3},{n % 2 + 1}00,Shop,"good {n},\nreally ""good"""\n' for n in range(12))
TABLES = {
    "a title and a header": ("interactions", f"Calls in January\n\ndate,to,from\n{CALLS}"),
    "Windows": ("interactions", f"\ufeffdate,to,from\n{CALLS}".replace("\n", "\r\n")),
    "two headers": ("interactions", f"date,to,from\n{CALLS}date,from,to\n{CALLS}"),
    "quoted line breaks": ("reviews", f"product,price,shop,review\n{COMMENTS}"),
    "two headers of reviews": (
        "reviews",
        f"product,price,shop,review\n{COMMENTS}shop,price,product,review\n{COMMENTS}",
    ),
}


def outcome(site):
    return {name: text for name, text in results(site.output).items() if text}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("table", TABLES)
def test_a_table_that_grows_by_any_bytes_gives_the_results_of_the_whole(tmp_path, table, seed):
    (job, text), chance = TABLES[table], random.Random(seed)
    options = {"classifier": "words", "positive_words": "good"} if job == "reviews" else {}
    stored, whole, grown = text.encode(), Landing(tmp_path / "whole"), Landing(tmp_path / "grown")
    whole.put("table.csv", stored)
    whole.run(job=job, options=options)
    for cut in [*sorted(chance.sample(range(1, len(stored)), 5)), len(stored)]:
        grown.put("table.csv", stored[:cut], age=120)
        last = grown.run(job=job, options=options)
    assert last.exit_code == 0
    assert outcome(grown) == outcome(whole) != {}


def test_files_that_share_only_a_long_title_are_no_duplicates(landing):
    title = "".join(f"# {'Exported from the switchboard. ' * 3}\n" for _ in range(20)) + "from;to;date\n"
    landing.put("north.csv", title + log("ann"))
    landing.run()
    landing.put("south.csv", title + log("bob", "ann"))
    assert landing.run(on_duplicate="hold").processed == ["south.csv"]


def test_load_reads_growth_by_the_header_at_the_top(tmp_path):
    top = b"People\nname,id\nAnn,1\n"
    verdict = LoadJob({}, tmp_path).examine(top, True)
    rows = PigRows(read_schema("id:long, name"), Layout.loads(verdict.layout).delimiter, ";", keyed=False)

    assert (verdict.takes_ranges, verdict.header_lines) == (True, 2)
    assert [(each.kind, each.text) for each in rows.read([b"3,2\n"], top=verdict.layout)] == [(ROW, "2;3\n")]
    assert not LoadJob({}, tmp_path).examine(top + b"id,name\n4,Di\n", True).takes_ranges


def test_the_command_says_that_it_counted_only_the_new_lines(landing):
    landing.put("app.log", log("ann"))
    landing.run()
    landing.append("app.log", log("bob"))
    assert "will count its new lines" in landing.command("why", *landing.flags, "app.log").stdout
    (file,) = json.loads(landing.command("run", *landing.flags, "--dry-run", "--json").stdout)["files"]
    assert (file["action"], file["reason"]) == ("grow", "")
    said = landing.command("run", *landing.flags).stdout
    assert "counted the new lines of 1 file (batch 2)\n  counted the new lines of app.log\n" in said


@pytest.mark.slow
def test_a_duplicate_shows_in_the_metrics_and_the_report(landing):
    landing.put("app.log", text := log(*(f"a{number}" for number in range(60))))
    landing.run()
    landing.put("resent.log", text)
    landing.run(on_duplicate="count")
    metrics = landing.command("status", *landing.flags, "--prometheus").stdout
    assert 'floodmark_duplicate_files{pipeline="interactions"} 1\n' in metrics
    landing.command("report", *landing.flags, "--to", "page.html", status=0)
    assert 'duplicate</span> <bdi class="name">resent.log' in (landing.folder / "page.html").read_text()

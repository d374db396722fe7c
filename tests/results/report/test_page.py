import json
import random
import resource
import subprocess
import sys
from collections import Counter

import pytest

from floodmark import FloodmarkError, SettingsError
from floodmark.jobs.interactions import figures as interactions
from floodmark.jobs.reviews import comments
from floodmark.jobs.reviews import figures as reviews
from floodmark.ledger import indexed_log
from floodmark.results import snapshot
from floodmark.results.report import batches, page
from tests.support.landing import log, one_off
from tests.support.manual import blocks, shell
from tests.support.pages import Page, by_day, report, reviewed


@pytest.mark.slow
def test_the_pipelines_figures_follow_redo_and_forget(anywhere):
    first, late = log("a", "b", "c") + "a;hub;never\n", log("d")
    anywhere.put("first.log", first)
    anywhere.run()
    anywhere.put("late.log", late, age=3600)
    anywhere.put("broken.gz", "not gzip", age=3600)
    anywhere.run()
    anywhere.pipeline().redo("first.log")
    anywhere.put("late.log", log("e"))
    anywhere.run()
    anywhere.put("waiting.log", log("f"))
    found = report(anywhere)
    assert f"Files counted 2 {len(first + late)} bytes, 1 late Bad lines 1 " in found.text
    assert "Backlog 1 file" in found.text
    assert "held late.log batch 4 it changed after it was counted" in found.text
    assert "quarantined broken.gz batch 2 it cannot be decompressed" in found.text
    assert "bad time 1 Set time_format" in found.text
    assert "batches/000003/rejected.tsv" in found.text
    assert [found.over_time(each) for each in ("files", "late", "withdrawn_files", "stopped")] == [2, 1, 1, 2]

    anywhere.pipeline().forget("first.log")
    found = report(anywhere)
    assert "Bad lines by reason None." in found.text
    assert (found.over_time("size"), found.over_time("withdrawn_size")) == (len(late), 2 * len(first))
    assert [pair["source"] for pair in found.data("interactions")["busiest"]] == ["d"]

    anywhere.pipeline().forget(everything=True)
    assert "The results are empty" in report(anywhere).text


def test_a_pipeline_with_no_batch_gets_a_page_and_no_output_folder(landing):
    landing.put("1.log", log("a"))
    text = report(landing).text
    assert "No batch yet" in text
    assert "Backlog 1 file" in text
    assert not landing.output.exists()


def test_an_own_job_shows_its_counters_and_its_failure(landing):
    (landing.folder / "mapper.sh").write_text("echo 'reporter:counter:mine,<i>seen,3' >&2; grep good\n")
    pipeline = landing.pipeline({"mapper": "sh mapper.sh"})
    landing.put("1.txt", "good\n")
    pipeline.run()
    landing.put("2.txt", "bad\n")
    with pytest.raises(FloodmarkError):
        pipeline.run()
    text = report(landing, pipeline).text
    assert "mine <i>seen 3" in text
    assert "The last run failed" in text
    with pytest.raises(SettingsError, match="holds the results of the job"):
        report(landing)


@pytest.mark.cluster
def test_the_load_jobs_bad_lines_have_their_reasons(landing):
    from tests.support.cluster import BIN

    landing.put("1.txt", "1;a\n2;b\n3;c\nx;d\n4;e\n5;f;g\n")
    options = {"schema": "id:int, name:chararray", "delimiter": ";"}
    pipeline = landing.pipeline("load", options=options, pig=str(BIN / "pig"))
    pipeline.run()
    text = report(landing, pipeline).text
    assert "id is not of type int 1 " in text
    assert "it has 3 fields, not 2 1 " in text


@pytest.mark.parametrize("gap_ms", [0, 700, 600_000, 86_400_000, 5 * 86_400_000])
def test_thousands_of_batches_make_few_bars_and_lose_no_file(gap_ms):
    tallies = [batches.BatchTally(1_700_000_000_000 + n * gap_ms, n, n, files=2) for n in range(1, 5001)]
    bars = batches.timeline_of(tallies).bars
    assert len(bars) <= batches.MOST_BARS
    assert (sum(bar.files for bar in bars), bars[0].first, bars[-1].last) == (10_000, 1, 5000)


@pytest.mark.slow
def test_totals_and_the_busiest_pairs_equal_a_one_off_count_across_months(landing):
    chance = random.Random(1)
    days = ["2015-12-31", "2016-01-01", "2016-02-29", "2016-04-30", "2016-05-31"]
    names = ["7", "007", "NULL", "a\\", "1e3", "é", "a,b"]
    text = "".join(f"{';'.join(chance.choices(names, k=2))};{chance.choice(days)}\n" for _ in range(900))
    # The busiest pair overall leads in no month.
    text += "".join(f"steady;hub;{day}\n" * 30 + f"burst{day};hub;{day}\n" * 40 for day in days)
    landing.put("1.log", text)
    landing.run()
    cells, pairs, daily = one_off(text), Counter(), Counter()
    for (source, target, day), count in cells.items():
        pairs[source, target] += count
        daily[day] += count
    found = report(landing, top=12).data("interactions")
    assert (found["contacts"], found["pairs"], found["active_days"]) == (cells.total(), len(pairs), 5)
    assert Counter(dict(zip(found["days"], found["totals"], strict=True))) == daily
    busiest = sorted(pairs, key=lambda pair: (-pairs[pair], pair))[:12]
    assert busiest[0] == ("steady", "hub")
    assert [list(pair.values()) for pair in found["busiest"]] == [[*pair, pairs[pair]] for pair in busiest]
    people = found["directory"]["people"]
    assert cells == {
        (people[source][0], people[target][0], day): count
        for source, target, series in found["directory"]["links"]
        for day, count in by_day(series, found["days"]).items()
    }


@pytest.mark.slow
def test_a_name_as_long_as_a_line_may_be_is_counted_and_cut(landing):
    landing.put("1.log", log("a", "b", "x" * 1_000_000, "x" * 1_000_000))
    landing.run()
    busiest = report(landing).data("interactions")["busiest"][0]
    assert (len(busiest["source"]), busiest["total"]) == (200, 2)


def test_the_page_says_which_months_and_files_it_leaves_out(landing, monkeypatch):
    monkeypatch.setattr(interactions, "MOST_MONTHS", 1)
    monkeypatch.setattr(page, "MOST_TROUBLES", 2)
    landing.put("1.log", log("a", day="2013-01-01") + log("b", day="2014-02-01"))
    for number in range(5):
        landing.put(f"{number}.gz", "not gzip")
    landing.run()
    found = report(landing)
    assert "Contacts 2 " in found.text
    assert len(found.data("interactions")["days"]) == 28
    assert "1 month before 2014-02-01" in found.text
    assert "Left out: 3 more quarantined" in found.text


@pytest.mark.slow
def test_a_small_pipeline_gets_a_page_under_one_and_a_half_megabytes(landing):
    rows = [(f"Phone {number % 100}", "$5", f"good {number} " + "é" * 300) for number in range(5000)]
    found = report(landing, reviewed(landing, rows))
    quota = found.data("reviews")["quota"]
    assert found.file.stat().st_size < 1_500_000
    assert {len(product["comments"]["positive"]) for product in found.data("reviews")["products"]} == {quota}
    assert f"Up to {quota} of each kind" in found.text


def test_each_product_gets_its_own_comments_though_their_keys_are_equal(landing):
    rows = [("a:b", "c", "good one"), ("a", "b:c", "good two |"), ("a", "b:c", "| good"), ("a", "b:c", "bad")]
    rows += [("x || y", "1", ""), ("x || y", "1", ""), ("x || y", "1", "so so")]
    products = report(landing, reviewed(landing, rows)).data("reviews")["products"]
    assert {product["name"]: product["comments"] for product in products} == {
        "a:b": {"positive": ["good one"]},
        "a": {"positive": ["good two |", "| good"], "negative": ["bad"]},
        "x || y": {"neutral": ["", "", "so so"]},
    }


@pytest.mark.parametrize("block", [1, 2, 7, 1 << 20])
def test_comments_are_taken_evenly_wherever_the_blocks_end(tmp_path, monkeypatch, block):
    monkeypatch.setattr(comments, "BLOCK", block)
    row = "a||b:1\tComments(100)\t" + " || ".join(f"é{number}" for number in range(100)) + "\n"
    (tmp_path / "rows").write_text(row * 3, encoding="utf-8")
    taken = ["é12", "é37", "é62", "é87"]
    assert comments.sample(tmp_path / "rows", {0: 100, 2: 100}, 4) == {0: taken, 2: taken}


@pytest.mark.slow
def test_thousands_of_products_and_comments_fit_a_small_page(landing):
    rows = [(f"Phone {number}", "$5", "bad") for number in range(3000) for _ in range(5 + 5 * (number % 2))]
    rows += [("Famous", "$9", f"good {number} " + "x" * 700) for number in range(2000)]
    found = report(landing, reviewed(landing, rows))
    products = found.data("reviews")["products"]
    assert len(products) == reviews.MOST_PRODUCTS
    texts = [text for product in products for kind in product["comments"].values() for text in kind]
    assert comments.MOST_IN_ALL * 0.9 < len(texts) <= comments.MOST_IN_ALL
    assert max(map(len, texts)) == comments.LONGEST
    assert "Products 3,001 " in found.text
    assert "the 1,001 products with the fewest comments" in found.text


@pytest.mark.slow
def test_a_run_that_commits_meanwhile_is_neither_kept_out_nor_half_shown(landing, monkeypatch):
    landing.put("1.log", log("a") + log("a", day="2014-02-01"))
    landing.run()
    landing.put("2.log", log("b") + log("b", day="2014-02-01"))
    blocks_of = snapshot.stored_blocks

    def overtaken(output, path):
        if path == "results/interactions-2014-02.csv":
            landing.run()
        return blocks_of(output, path)

    monkeypatch.setattr(snapshot, "stored_blocks", overtaken)
    assert [pair["total"] for pair in report(landing).data("interactions")["busiest"]] == [2, 2]


@pytest.mark.slow
def test_a_batch_that_a_dead_run_committed_is_shown_and_left_as_it_is(landing, monkeypatch):
    landing.put("1.log", log("a"))
    with monkeypatch.context() as patch:
        patch.setattr(indexed_log, "publish", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            landing.run()
    assert report(landing).data("interactions")["contacts"] == 1
    assert not landing.results().exists()


@pytest.mark.slow
def test_edited_results_name_the_remedy_and_the_old_page_stays(landing):
    landing.put("1.log", log("a"))
    landing.run()
    before = report(landing)
    (landing.results() / "interactions-2014-01.csv").write_text("edited\n")
    with pytest.raises(FloodmarkError, match="verify --repair"):
        report(landing)
    assert Page(before.file).source == before.source


@pytest.mark.slow
def test_the_page_is_replaced_whole_or_not_at_all(landing):
    file = landing.folder / "web" / "report.html"
    file.parent.mkdir()
    file.write_text("old")
    file.chmod(0o640)
    arguments = ["report", *landing.flags, "--to", file, "--json"]
    full = landing.command(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**5,) * 2)
    )
    assert (full.returncode, "Cannot write" in full.stderr) == (1, True)
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "old")
    with file.open() as reader:
        assert json.loads(landing.command(*arguments).stdout) == {"pipeline": "interactions", "to": str(file)}
        assert reader.read() == "old"
    assert ("The input is empty" in Page(file).text, file.stat().st_mode & 0o777) == (True, 0o640)


@pytest.mark.parametrize(
    ("to", "flags", "message"),
    [
        ("in/deep/report.html", {}, "inside the input"),
        ("to-input/report.html", {}, "inside the input"),
        ("in/to-outside/report.html", {}, "inside the input"),
        ("link.html", {}, "inside the input"),
        ("out/results/report.html", {}, "only runs may write"),
        ("floodmark.toml", {}, "ends in .html"),
        ("hdfs:///report.html", {}, "local file"),
        ("folder.html", {}, "not a plain file"),
        ("report.html", {"top": 0}, "from 1 to 200"),
        ("report.html", {"top": 201}, "from 1 to 200"),
        ("report.html", {"max_price": "cheap", "job": "reviews"}, "takes one price"),
        ("report.html", {"max_price": 5}, "for the reviews job"),
    ],
)
def test_wrong_arguments_write_nothing(landing, monkeypatch, to, flags, message):
    monkeypatch.chdir(landing.folder)
    (landing.folder / "folder.html").mkdir()
    (landing.folder / "to-input").symlink_to("in")
    (landing.folder / "link.html").symlink_to("in/report.html")
    (landing.input / "to-outside").symlink_to("../folder.html")
    with pytest.raises(SettingsError, match=message):
        landing.pipeline(flags.pop("job", "interactions")).write_report(to, **flags)
    assert landing.snapshot() == {}


@pytest.mark.slow
def test_only_a_page_needs_the_extra(landing):
    landing.put("1.log", log("a"))
    script = (
        "import sys; sys.modules.update(duckdb=None, jinja2=None, markupsafe=None); "
        "from floodmark.cli import main; main()"
    )
    for arguments, code, message in (
        (["run"], 0, ""),
        (["report"], 2, "floodmark report --to report.html"),
        (["report", "--to", "report.html"], 2, "pip install '.[report]'"),
    ):
        command = [sys.executable, "-c", script, *arguments, *landing.flags]
        done = subprocess.run(command, cwd=landing.folder, capture_output=True, text=True, check=False)
        assert (done.returncode, message in done.stderr) == (code, True), done.stderr


@pytest.mark.slow
def test_the_example_in_the_manual_runs(tmp_path):
    shell("".join(blocks("docs/report.md")), tmp_path)
    assert Page(tmp_path / "report.html").data("interactions")["contacts"] == 2

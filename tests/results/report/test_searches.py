"""What a search finds, and in which order."""

import csv
import random

import pytest

from floodmark import load, write_report
from floodmark.results.report import table
from tests.support.browsing import find_person, rows
from tests.support.landing import log
from tests.support.pages import declared, pasted, report, reviewed

pytestmark = pytest.mark.slow


def test_the_name_as_it_was_typed_comes_first_and_any_accent_may_be_left_out(landing, visit):
    others = {"lukasz": "Łukasz", "soren": "Søren", "strauss": "Strauß", "o'neil": "O’Neil", "ISIK": "Işık"}
    landing.put("1.log", log("joanna") * 5 + log("anna") * 4 + log("Ann") * 3 + log("ann", *others.values()))
    landing.run()
    page = visit(report(landing).file)
    for typed, found in (("ann", ["ann", "Ann"]), ("Ann", ["Ann", "ann"])):
        find_person(page, typed)
        assert page.locator(".people bdi").all_text_contents() == [*found, "anna", "joanna"]
        assert page.text_content(".chosen bdi") == typed
    for typed, name in others.items():
        find_person(page, typed)
        assert page.text_content(".chosen bdi") == name


def test_a_products_number_is_not_found_within_another(landing, visit):
    names = ["Apple iPhone 5S (16 GB)", "Apple iPhone 4 (64 GB)", "Apple iPhone 6 (32 GB)"]
    reviews = [(name, "$100", f"good {name}") for rank, name in enumerate(names) for _ in range(9 - rank)]
    page = visit(report(landing, reviewed(landing, reviews)).file)
    page.fill("[name=search]", "iphone 6")
    assert [row[:2] for row in rows(page, ".buys")] == [["2", names[2]], ["1", names[1]]]
    assert page.locator(".kind li").first.text_content() == f"good {names[2]}"


def test_any_of_20000_rows_is_found_in_a_small_page(landing, visit):
    chance = random.Random(1)
    lines = [(f"/shop/item-{n}.html", f"user{chance.randrange(9999)}", n % 500) for n in range(20_000)]
    found = report(landing, declared(landing, lines, path="text", user="text", hits="integer"))
    assert ("Left out" in found.text, found.file.stat().st_size < 600_000) == (False, True)
    page = visit(found.file)
    for path, user, hits in [lines[-1], *chance.sample(lines, 5)]:
        page.fill("[name=search]", path)
        assert rows(page, ".rows") == [[path, user, str(hits)]]
        assert page.text_content(".count") == "1 row matches."


def test_a_search_can_be_limited_to_a_column_and_has_equal_cells_first(landing, visit):
    lines = [("/404.html", 200), ("/a", 1404), ("/b", 404), ("/c", r"\N")]
    page = visit(report(landing, declared(landing, lines, path="text", status="integer")).file)
    page.fill("[name=search]", "404")
    assert [row[0] for row in rows(page, ".rows")] == ["/b", "/404.html", "/a"]
    page.select_option("[name=in]", "status")
    assert [row[0] for row in rows(page, ".rows")] == ["/b", "/a"]
    page.select_option("[name=in]", "path")
    assert [row[0] for row in rows(page, ".rows")] == ["/404.html"]


def test_a_cut_table_gives_the_command_that_finds_the_rest(landing, visit, monkeypatch):
    monkeypatch.setattr(table, "MOST_ROWS", 1)
    odd, column = 'o\'x "$HOME" `id` \\ ! 100% $&', 'the "$name"'
    lines = [("first", "row"), (odd, "x"), ("Łukasz Żak", "y"), ("z", "Łukasz")]
    page = visit(report(landing, declared(landing, lines, **{column: "text", "other": "text"})).file)
    for typed, within, expected in (
        ("", "", lines),
        (odd, "", lines[1:2]),
        ("lukasz", "", lines[2:]),
        ("lukasz", column, lines[2:3]),
    ):
        page.fill("[name=search]", typed)
        page.select_option("[name=in]", within)
        printed = pasted(page.text_content(".rest code"))
        assert list(map(tuple, csv.reader(printed.splitlines())))[1:] == expected
    assert page.text_content(".count") == "0 rows match on this page, which holds 1 of 4."


def test_the_command_is_for_its_own_pipeline_and_writes_times_as_the_page_does(landing, visit, monkeypatch):
    monkeypatch.setattr(table, "MOST_ROWS", 1)
    settings = "".join(
        f'[pipelines."{name}"]\ninput = "in"\noutput = "out/{n}"\noptions = {{ timezone = "Asia/Tokyo" }}\n'
        f"job = {{ sql = 'select {n} as n, time::timestamptz as time from input' }}\n"
        for n, name in enumerate(["web-1", "web 2"])
    )
    (landing.folder / "other.toml").write_text(settings)
    landing.put("1.csv", "time\n" + "".join(f"2014-02-01 1{hour}:00:00+00:00\n" for hour in range(3)))
    landing.command("run", "-c", "other.toml", status=0)
    pipelines = load(landing.folder / "other.toml").values()
    write_report(pipelines, landing.folder / "all.html")
    page = visit(landing.folder / "all.html")
    page.get_by_role("link", name="web 2").click()
    page.wait_for_selector("article:visible th button")
    time = "2014-02-01 20:00:00+09:00"
    page.fill("article:visible [name=search]", time)
    assert rows(page, "article:visible .rows") == []
    (found,) = pasted(page.text_content("article:visible .rest code")).splitlines()[1:]
    assert found == f"1,{time}"

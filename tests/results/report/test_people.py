"""Looking up a person or a month on the page of the interactions job."""

import random
from collections import Counter

import pytest

from floodmark.jobs.interactions import people
from tests.support.browsing import bars, find_person, pairs, rows, tab_to
from tests.support.landing import log, one_off
from tests.support.pages import by_day, report

pytestmark = pytest.mark.slow

DAYS = ["2015-12-01", "2015-12-31", "2016-01-01", "2016-02-29", "2016-04-30"]
NAMES = ["ann", "anna", "Zoë", "joanna", "bob", "7", "007", "cy"]


@pytest.fixture
def cells(landing):
    chance = random.Random(2)
    weights = range(len(NAMES), 0, -1)
    text = "".join(
        f"{';'.join(chance.choices(NAMES, weights, k=2))};{chance.choice(DAYS)}\n" for _ in range(700)
    )
    landing.put("1.log", text)
    landing.run()
    return one_off(text)


def counted(cells, name=None, first="", last="9"):
    """The pairs, the busiest first, and the contacts by day."""
    by_pair, daily = Counter(), Counter()
    for (source, target, day), count in cells.items():
        if name in (None, source, target) and first <= day[:7] <= last:
            by_pair[source, target] += count
            daily[day] += count
    return sorted(((*pair, n) for pair, n in by_pair.items()), key=lambda row: (-row[2], row)), daily


def shown(page):
    return pairs(page), +Counter(bars(page, ".interactions .chart"))


def test_each_person_and_month_equals_a_one_off_count(landing, cells, visit):
    page = visit(report(landing, top=200).file)
    assert shown(page) == counted(cells)
    assert "Months in which nobody has a contact are skipped." in page.text_content(".totals")
    for name in NAMES:
        find_person(page, name)
        assert shown(page) == counted(cells, name)
    page.select_option("[name=month]", "2015-12")
    assert shown(page) == counted(cells, "cy", "2015-12", "2015-12")
    page.select_option("[name=through]", "2016-02")
    assert shown(page) == counted(cells, "cy", "2015-12", "2016-02")
    assert page.text_content(".chosen") == "cy, December 2015 to February 2016"
    days = {day.split()[1]: int(count) for day, count in rows(page, ".by-day")}
    assert days == counted(cells, "cy", "2015-12", "2016-02")[1]
    page.get_by_role("button", name="Everyone").click()
    assert shown(page) == counted(cells, None, "2015-12", "2016-02")
    assert page.text_content(".lacking") == ""


def test_the_search_ignores_case_and_accents_and_says_when_nothing_matches(landing, cells, visit):
    page = visit(report(landing).file)
    for typed, found in (("ZOE", ["Zoë"]), ("anna", ["anna", "joanna"]), ("nobody", [])):
        page.fill("[name=search]", typed)
        assert page.locator(".people bdi").all_text_contents() == found
    assert page.text_content(".matches") == "No name on this page matches."


def test_the_keyboard_alone_reaches_a_person_a_month_a_day_and_more_pairs(landing, cells, visit):
    page = visit(report(landing, top=3).file, width=390)
    tab_to(page, "[name=search]")
    page.keyboard.type("bob\n")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expected, daily = counted(cells, "bob", "2015-12", "2015-12")
    assert pairs(page) == expected[:3]
    tab_to(page, ".interactions .chart canvas")
    page.keyboard.press("End")
    assert (
        page.text_content(".interactions .reading") == f"Thursday 2015-12-31. Contacts: {daily['2015-12-31']}"
    )
    tab_to(page, ".more-pairs button")
    page.keyboard.press("Enter")
    assert pairs(page) == expected[:6]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    (other,) = set(expected[3][:2]) - {"bob"}
    assert page.text_content(".chosen") == f"{other}, December 2015"
    assert page.text_content(":focus bdi") == other


def test_a_long_span_is_drawn_by_month_and_a_bar_leads_to_its_days(landing, visit):
    text = "".join(log("a", day=f"2014-{month:02d}-15") * 3 for month in range(1, 13))
    landing.put("1.log", text + log("a", day="2014-06-16") * 81 + log("a", day="1999-01-01"))
    landing.run()
    page = visit(report(landing).file)
    drawn = bars(page, ".interactions .chart")
    assert (len(drawn), drawn["1999-01"], drawn["2014-06"]) == (13, 1, 84)
    page.click(".interactions .chart canvas")  # June is the middle bar.
    page.locator(".chosen", has_text="Everyone, June 2014").wait_for()
    assert shown(page) == ([("a", "hub", 84)], {"2014-06-15": 3, "2014-06-16": 81})
    strip = page.locator(".pairs canvas")
    strip.hover(position={"x": strip.bounding_box()["width"] * 15.5 / 30, "y": 5})
    assert strip.get_attribute("title") == "Monday 2014-06-16: 81"


def test_a_page_with_no_room_for_all_pairs_keeps_the_totals_and_says_what_it_lacks(
    landing, cells, visit, monkeypatch
):
    monkeypatch.setattr(people, "MOST_PAIRS", 6)
    monkeypatch.setattr(people, "MOST_COUNTS", 25)
    monkeypatch.setattr(people, "MOST_PEOPLE", 7)
    found = report(landing, top=2)
    assert "Left out of the search: 1 of 8 people" in found.text
    page, whole = visit(found.file), 0
    assert pairs(page) == counted(cells)[0][:2]
    for name, total, rest in found.data("interactions")["directory"]["people"]:
        find_person(page, name)
        while page.is_visible(".more-pairs button"):
            page.click(".more-pairs button")
        expected, daily = counted(cells, name)
        assert (total, set(pairs(page)) < set(expected)) == (daily.total(), True)
        if rest is None:
            assert "no room for this person's days" in page.text_content(".totals")
            assert not page.is_visible(".interactions .chart")
        else:
            whole += 1
            assert shown(page)[1] == daily
            lacking = total - sum(count for *_, count in pairs(page))
            assert f"pairs with {lacking} of these contacts" in page.text_content(".lacking")
    assert 0 < whole < 7


def test_a_months_busiest_pair_is_on_the_page_though_it_is_small(landing, monkeypatch):
    monkeypatch.setattr(people, "MOST_PAIRS", 2)
    landing.put("1.log", log("a", "b", "c") * 5 + log("a") + log("quiet", day="2014-02-03"))
    landing.run()
    found = report(landing, top=1).data("interactions")
    names = [name for name, *_ in found["directory"]["people"]]
    assert {
        names[source]: by_day(series, found["days"]) for source, _, series in found["directory"]["links"]
    } == {
        "a": {"2014-01-17": 6},
        "quiet": {"2014-02-03": 1},
    }


def test_an_undirected_pair_has_an_arrow_both_ways(landing):
    landing.put("1.log", log("z"))
    pipeline = landing.pipeline(options={"undirected": True})
    pipeline.run()
    assert "hub ↔ z 1" in report(landing, pipeline).text

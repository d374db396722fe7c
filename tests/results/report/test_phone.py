"""The page under a finger, 390 pixels wide."""

import pytest

from tests.support.browsing import bare, fits
from tests.support.landing import log
from tests.support.pages import declared, report, reviewed

pytestmark = pytest.mark.slow

PHONE = {"width": 390, "has_touch": True, "is_mobile": True}
POINT = """(canvas, at) => {
    const { x, y } = Chart.getChart(canvas).getDatasetMeta(0).data[at].getCenterPoint();
    return { x, y };
}"""


def tap_point(page, box, at):
    canvas = page.locator(f"{box} canvas")
    canvas.tap(position=canvas.evaluate(POINT, at))
    return bare(page.text_content(f"{box} .reading:not(:empty)"))


def test_the_value_of_a_tapped_bar_or_cell_stays(landing, visit):
    landing.put("1.log", log("a", day="2014-01-17") * 3 + log("a", day="2014-02-03") * 2)
    landing.run()
    page = visit(report(landing).file, **PHONE)
    bar = "Friday 2014-01-17. Contacts: 3 Show January 2014"
    assert tap_point(page, ".interactions .chart", 16) == bar
    strip = page.locator(".pairs canvas")
    # The finger lands on the empty cell beside that of 3 February.
    strip.tap(position={"x": strip.bounding_box()["width"] * 34.5 / 59, "y": 5})
    assert page.locator(".interactions .reading").all_inner_texts() == [bar, "Monday 2014-02-03: 2"]
    page.get_by_role("button", name="Show January 2014").tap()
    assert (page.text_content(".chosen"), fits(page)) == ("Everyone, January 2014", True)


def test_the_comments_are_headed_by_the_products_whole_name_and_price(landing, visit):
    name = "Samsung Galaxy Grand Prime 4G SM-G531F (Champagne Gold, 8 GB, with a second battery)"
    pipeline = reviewed(landing, [("Other", "$5", "good"), (name, "$99", "bad")])
    page = visit(report(landing, pipeline).file, **PHONE)
    assert "$99, score 0.000" in tap_point(page, ".reviews .chart", 1)
    page.get_by_role("button", name="Read the comments").tap()
    assert (page.inner_text(".comments .product"), fits(page)) == (f"{name} · $99", True)


def test_a_table_says_that_it_scrolls_only_while_it_is_too_wide(landing, visit):
    columns = {f"column_{number}": "integer" for number in range(8)}
    page = visit(report(landing, declared(landing, [range(8)], **columns)).file, width=390)
    page.wait_for_selector(".results .sideways")
    assert fits(page)
    page.set_viewport_size({"width": 1200, "height": 844})
    page.wait_for_selector(".results .sideways", state="hidden")

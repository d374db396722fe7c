"""Every choice is in the address, so it survives a reload, going back and a change of theme."""

import pytest

from floodmark import load, write_report
from tests.support.browsing import pairs, rows
from tests.support.landing import log

pytestmark = pytest.mark.slow

SETTINGS = """
[pipelines.calls]
job = "interactions"
input = "in/calls"
output = "out/calls"

[pipelines.phones]
job = "reviews"
input = "in/phones"
output = "out/phones"
options = { classifier = "words" }

[pipelines."web é?&#"]
job = { sql = "select day, shop, sum(n) sold, count(*) sales from input group by all" }
input = "in/web"
output = "out/web"
"""
WEB = "#pipeline-web%20%C3%A9%3F%26%23"
# All that the open view shows: its text, its controls, and the values of its charts.
VIEW = """() => {
    const view = [...document.querySelectorAll("article")].filter((each) => each.checkVisibility());
    const all = (selector) => view.flatMap((each) => [...each.querySelectorAll(selector)]);
    return {
        text: all("h1, .card :is(h3, h4, li, tr, .product, .count)").map((each) => each.textContent),
        controls: Object.fromEntries(all("input, select").map((each) => [each.name, each.value])),
        charts: all(".chart:not([hidden]) canvas").map((each) => [each.ariaLabel, each.width > 0]),
        open: all("details").map((each) => each.open),
    };
}"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("choices")
    days = ["2014-01-17", "2014-02-03", "2014-03-04"]
    sales = (f"{days[n % 2]},shop {n},{n}\n" for n in range(80))
    texts = {
        "calls": "".join(log("ann", "a&b=c #?", "cy", day=day) for day in days) + "nonsense\n",
        "phones": "Cheap\t$5\tShop\tbad\nFair\t$50\tShop\tgood enough\nFine\t$60\tShop\tgood\n"
        "Dear\t$500\tShop\tgreat\nFar\t€5\tShop\tgood\n",
        "web": "day,shop,n\n" + "".join(sales),
    }
    for name, text in texts.items():
        (folder / "in" / name).mkdir(parents=True)
        (folder / "in" / name / ("1.csv" if name == "web" else "1.log")).write_text(text)
    (folder / "floodmark.toml").write_text(SETTINGS)
    pipelines = list(load(folder / "floodmark.toml").values())
    assert [each.run().exit_code for each in pipelines] == [0, 0, 0]
    write_report(pipelines, folder / "all.html")
    return folder / "all.html"


def view(page, anchor):
    page.wait_for_selector(f'body.drawn [id="{anchor[1:]}"]')
    return page.evaluate(VIEW)


def choose_a_person(page):
    page.type(".interactions [name=search]", "a&b\n")
    page.select_option("[name=month]", "2014-02")
    page.select_option("[name=through]", "2014-03")
    page.click(".by-day summary")
    page.wait_for_selector(".by-day[open]")
    assert pairs(page) == [("a&b=c #?", "hub", 2)]


def choose_a_product(page):
    page.type("[name=price]", "100")
    page.select_option("[name=currency]", "USD")
    page.type(".reviews [name=search]", "f")
    page.select_option("[name=product]", "Fine · $60")
    assert [row[1] for row in rows(page, ".buys")] == ["Fair", "Fine"]
    assert page.eval_on_selector_all(".kind li", "all => all.map(each => each.textContent)") == ["good"]


def choose_rows(page):
    page.select_option("[name=measure]", "sales")
    page.select_option("[name=figure]", "greatest")
    page.type(".results [name=search]", "01-17")
    page.select_option("[name=in]", "day")
    page.click(".rows th:nth-child(3) button")
    page.click(".results .more button")
    assert [row[2] for row in rows(page, ".rows")] == [str(n) for n in range(78, -1, -2)]


CHOICES = [("#pipeline-calls", choose_a_person), ("#pipeline-phones", choose_a_product), (WEB, choose_rows)]


@pytest.mark.parametrize(("anchor", "choose"), CHOICES)
def test_a_view_and_its_choices_survive_a_reload_going_back_and_a_link(file, visit_in_each, anchor, choose):
    page = visit_in_each(file)
    page.click(f'a[href="{anchor}"]')
    usual = view(page, anchor)
    assert usual["charts"]
    page.reload()
    assert view(page, anchor) == usual

    choose(page)
    chosen = view(page, anchor)
    page.click(f'[id="{anchor[1:]}"] nav a')
    page.wait_for_selector("#overview")
    page.go_back()
    assert view(page, anchor) == chosen != usual
    page.goto("about:blank")
    page.go_back()
    assert view(page, anchor) == chosen
    page.reload()
    assert view(page, anchor) == chosen

    for address, expected in ((page.url, chosen), (file.as_uri() + anchor, usual)):
        page.goto("about:blank")
        page.goto(address)
        assert view(page, anchor) == expected


def test_the_choices_survive_a_change_of_theme(file, visit):
    page = visit(file)
    colour = "() => Chart.defaults.color"
    for (anchor, choose), theme in zip(CHOICES, ("dark", "light", "dark"), strict=True):
        page.goto(file.as_uri() + anchor)
        view(page, anchor)
        choose(page)
        chosen, before = view(page, anchor), page.evaluate(colour)
        page.emulate_media(color_scheme=theme)
        page.wait_for_function(f"before => ({colour})() !== before", arg=before)
        assert view(page, anchor) == chosen


def test_a_link_within_a_pipeline_keeps_the_choices(file, visit):
    page = visit(file)
    page.click('a[href="#pipeline-calls"]')
    view(page, "#pipeline-calls")
    choose_a_person(page)
    page.get_by_role("link", name="1 bad line").click()
    page.wait_for_function("() => location.hash.includes('/bad-lines?')")
    page.reload()
    view(page, "#pipeline-calls")
    assert pairs(page) == [("a&b=c #?", "hub", 2)]


def test_choices_that_the_page_does_not_offer_are_passed_over(file, visit):
    page = visit(file)
    names = "person month through pairs days product currency buys in sort measure figure rows open"
    stale = "&".join(f"{name}=<b>gone%" for name in names.split())
    for anchor, _ in CHOICES:
        page.goto(file.as_uri() + anchor)
        usual = view(page, anchor)
        page.goto("about:blank")
        page.goto(f"{file.as_uri()}{anchor}?{stale}")
        assert view(page, anchor) == usual
    page.goto(f"{file.as_uri()}#pipeline-gone?search=x")
    page.wait_for_selector("#overview")


def test_the_address_catches_up_after_more_changes_than_a_browser_takes(file, visit):
    page = visit(file)
    page.click('a[href="#pipeline-calls"]')
    view(page, "#pipeline-calls")
    page.evaluate("() => { history.replaceState = () => { delete history.replaceState; throw Error() } }")
    page.type(".interactions [name=search]", "y")
    page.wait_for_function("() => location.hash === '#pipeline-calls?search=y'")
    assert page.locator(".people bdi").all_text_contents() == ["cy"]

import csv
import io

from tests.support.browsing import bare, find_person, fits, pairs, rows
from tests.support.pages import declared, report, reviewed

HOSTILE = [
    "</script><script>throw 1</script>",
    "<!--<script>",
    "<img src=x onerror=alert(1)>",
    "<b>b</b><br><a href='x'>a</a>",
    "%{x} %{text}<extra>e</extra>",
    "{{ 7*7 }} {% raw %} ${x}",
    "&amp; &#60; $\\alpha$",
    "\"quoted\"; 'too' \\",
    "שלום עולם",
    "007",
    "1e3",
    "2014-01-17",
    "__proto__",
    "🙂" * 12,
]
OVERRIDE, LONG = "abc\u202edef", "start" + "w" * 1500 + "end"
SHOWN = [*HOSTILE, r"abc\u202edef", "start" + "w" * 145 + "…" + "w" * 46 + "end"]
NAMES = [*HOSTILE, OVERRIDE, LONG]


def test_hostile_names_stay_text_in_the_heat_map_and_the_verdict(landing, visit):
    text = io.StringIO()
    lines = [(name, "hub", "2014-01-31") for rank, name in enumerate(NAMES) for _ in range(50 - rank)]
    csv.writer(text, delimiter=";").writerows(lines)
    landing.put("1.log", text.getvalue())
    landing.put("<img src=x>`a`\n\u202e.gz", "not gzip")
    pipeline = landing.pipeline(name="</title><b>{{x}}")
    pipeline.run()
    page = visit(report(landing, pipeline, top=len(NAMES)).file, width=360)

    assert page.title() == "</title><b>{{x}} · floodmark"
    assert page.locator(".troubles .name").all_text_contents() == [r"<img src=x>`a`\n\u202e.gz"]
    assert page.locator(".busiest bdi:first-child").all_text_contents() == SHOWN
    assert pairs(page) == [(name, "hub", 50 - rank) for rank, name in enumerate(SHOWN)]
    assert fits(page)
    for rank, name in enumerate(SHOWN):
        find_person(page, name)
        assert page.text_content(".chosen") == f"{name}, January 2014"
        assert pairs(page) == [(name, "hub", 50 - rank)]
        assert fits(page)


def test_hostile_products_stay_text_and_lead_to_their_comments(landing, visit):
    reviews = [(name, f"${10 + rank}", f"good {name[:40]}") for rank, name in enumerate(NAMES)]
    reviews += [("Unpriced", "<i>ask</i>", "bad"), ("Free", "€0", "bad")]
    file = report(landing, reviewed(landing, reviews), top=20).file
    page = visit(file)

    assert [row[1] for row in rows(page, ".buys")] == [*SHOWN, "Free", "Unpriced"]
    assert page.locator(".buys .price").last.text_content() == "<i>ask</i>"
    page.locator(".reviews canvas").first.focus()
    for rank, name in enumerate(SHOWN):
        page.keyboard.press("ArrowRight")
        title, _, rest = bare(page.locator(".reviews .reading").first.text_content()).partition(". $")
        assert title == name or (len(name) > 50 and name.startswith(title.removesuffix("…")))
        assert rest.startswith(f"{10 + rank}, score 0.20")
    page.keyboard.press("Home")
    page.keyboard.press("Enter")
    assert page.locator(".kind li").all_text_contents() == [f"good {HOSTILE[0]}"]
    page.locator(".buys button").nth(2).click()
    assert page.locator(".kind li").all_text_contents() == [f"good {HOSTILE[2]}"]
    page.fill("[name=search]", "unpri")
    assert page.locator(".kind li").all_text_contents() == ["bad"]
    assert fits(visit(file, width=360))


def test_hostile_cells_and_columns_stay_text_in_a_table(landing, visit):
    columns = {"<img src=x>": "text", "</script>": "date", "<b>n": "integer"}
    file = report(landing, declared(landing, [(name, "2014-01-17", 1) for name in NAMES], **columns)).file
    for page in (visit(file, width=360), visit(file, width=360, scripts=False)):
        assert page.locator(".rows th").all_text_contents() == list(columns)
        assert sorted(page.locator(".rows td:first-child").all_text_contents()) == sorted(SHOWN)
        assert fits(page)

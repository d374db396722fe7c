import csv
import io

from tests.support.landing import log
from tests.support.pages import report, reviewed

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


def bare(text):
    """Without the marks that keep a right-to-left name from reordering its neighbours."""
    return text.replace("\u2068", "").replace("\u2069", "")


def cut_from(label, name):
    start, dots, end = bare(label).partition("…")
    return name.startswith(start) and name.endswith(end) if dots else start == name


def point_at(page, chart, x, y, yaxis="yaxis"):
    """Move the mouse to a place in a chart's coordinates."""
    page.locator(chart).scroll_into_view_if_needed()
    script = """(chart, [x, y, yaxis]) => {
        const box = chart.getBoundingClientRect();
        const [across, up] = [chart._fullLayout.xaxis, chart._fullLayout[yaxis]];
        return [box.x + across._offset + across.d2p(x), box.y + up._offset + up.d2p(y)];
    }"""
    place = page.eval_on_selector(chart, script, [x, y, yaxis])
    page.mouse.move(*place)
    return place


def tooltip(page, ending):
    """Its lines, once it has the text that marks it as the new one."""
    page.locator(".hovertext", has_text=ending).wait_for()
    return [bare(line) for line in page.locator(".hovertext tspan.line").all_text_contents()]


def fits(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    return page.locator("main img, main script:not([type]), .chart text a").count() == 0


def test_hostile_names_stay_text_in_the_heat_map_and_the_pipeline(landing, visit):
    text = io.StringIO()
    rows = [(name, "hub", "2014-01-31") for rank, name in enumerate(NAMES) for _ in range(50 - rank)]
    csv.writer(text, delimiter=";").writerows([*rows, ("a", "hub", "2014-02-01")])
    landing.put("1.log", text.getvalue())
    landing.put("<img src=x>\n\u202e.gz", "not gzip")
    pipeline = landing.pipeline(name="</title><b>{{x}}")
    pipeline.run()
    page = visit(report(landing, pipeline, top=len(NAMES)).file)

    assert page.title() == "</title><b>{{x}} · floodmark"
    assert page.locator("#troubles .name").all_text_contents() == [r"<img src=x>\n\u202e.gz"]
    assert page.locator("#pairs td:nth-child(2)").all_text_contents() == SHOWN
    labels = page.locator("#days-chart .y2tick text").all_text_contents()
    for rank, (label, name) in enumerate(zip(labels, SHOWN, strict=True)):
        assert cut_from(bare(label).removesuffix(" → hub"), name)
        point_at(page, "#days-chart", "2014-01-31", rank, "yaxis2")
        source, *rest = tooltip(page, f"2014-01-31: {50 - rank}")
        assert rest == ["to hub", f"2014-01-31: {50 - rank}"]
        assert source == f"from {name}" or (len(name) > 50 and cut_from(source[5:], name))
    assert page.locator("#timeline-chart .legendtext").all_text_contents() == [
        "counted",
        "held or quarantined",
    ]
    assert fits(page, 360)


def test_hostile_products_stay_text_and_lead_to_their_comments(landing, visit):
    rows = [(name, f"${10 + rank}", f"good {name[:40]}") for rank, name in enumerate(NAMES)]
    rows += [("Unpriced", "<i>ask</i>", "bad"), ("Free", "€0", "bad")]
    page = visit(report(landing, reviewed(landing, rows), top=20).file)

    assert page.locator("#buys a").all_text_contents() == [*SHOWN, "Free", "Unpriced"]
    assert page.locator("#buys .price").last.text_content() == "<i>ask</i>"
    assert page.locator("#reviews .xtitle").all_text_contents() == [
        f"price in \u2068{currency}\u2069" for currency in ("USD", "EUR")
    ]
    for rank, name in enumerate(SHOWN):
        place = point_at(page, "#prices-chart-0", 10 + rank, 0.2065)
        title = tooltip(page, f"${10 + rank}")[0]
        assert title == name or (len(name) > 70 and cut_from(title, name))
        if rank == 2:
            page.mouse.click(*place)
            assert page.locator("#positive li").all_text_contents() == [f"good {name}"]
    page.locator("#buys a").first.click()
    assert page.locator("#positive li").all_text_contents() == [f"good {HOSTILE[0]}"]
    page.fill("#search", "unpri")
    assert page.locator(".kind li").all_text_contents() == ["bad"]
    assert fits(page, 360)


def test_a_stray_date_does_not_squeeze_the_days_and_no_zoom_hides_a_burst(landing, visit):
    days = [f"2014-{month:02d}-15" for month in range(1, 13)]
    text = "".join(log("a", day=day) * 30 for day in days) + log("a", day="2014-06-16") * 81
    landing.put("1.log", text + log("a", day="1999-01-01"))
    landing.run()
    page = visit(report(landing).file)
    assert page.is_visible("#zoomed")
    assert page.eval_on_selector("#days-chart", "chart => chart.layout.xaxis.range[0]").startswith(
        "2014-01-14"
    )
    assert page.text_content("#coarse") == ""

    page.mouse.dblclick(*point_at(page, "#days-chart", "2014-03-01", 40), delay=20)
    page.locator("#coarse", has_text="the busiest of").wait_for()
    point_at(page, "#days-chart", "2014-06-16", 0, "yaxis2")
    assert tooltip(page, "from") == ["from a", "to hub", "2014-06-16: 81"]


def test_a_page_with_no_batch_opens(landing, visit):
    assert "No batch yet" in visit(report(landing).file, width=360).inner_text("main")

import json

import pytest

from floodmark import FloodmarkError

SETTINGS = """
[pipelines.calls]
job = "interactions"
input = "in"
output = "calls"

[pipelines.phones]
job = "reviews"
input = "in"
output = "out"
options = { classifier = "words" }
"""
ODD = "[red]Odd\u202e\x9b2J"


@pytest.fixture
def shop(landing):
    rows = [("Many", "₹1,29,999", "good")] * 90 + [("Many", "₹1,29,999", "bad")] * 10
    rows += [("One", "Rs. 7,499.00", "good"), ("Poor", "4999/-", "bad"), ("Abroad", "$99", "good")]
    rows += [(ODD, "", "good")]
    landing.put("1.tsv", "".join(f"{name}\t{price}\tShop\t{comment}\n" for name, price, comment in rows))
    (landing.folder / "floodmark.toml").write_text(SETTINGS)
    pipeline = landing.pipeline("reviews", options={"classifier": "words"})
    pipeline.run()
    return pipeline


def names(report):
    return [buy.product for buy in report.buys]


def test_ninety_of_a_hundred_beat_one_of_one_and_the_cheaper_wins_a_tie(shop):
    assert names(shop.report()) == ["Many", "Abroad", "One", ODD, "Poor"]
    assert names(shop.report(top=1)) == ["Many"]


def test_a_price_limit_is_inclusive_and_counts_what_it_cannot_compare(shop):
    report = shop.report(max_price="Rs 7,499")
    assert (names(report), report.products, report.not_compared) == (["One", "Poor"], 5, 2)
    assert names(shop.report(max_price=7498.99)) == ["Abroad", "Poor"]


def test_the_command_finds_the_reviews_pipeline_and_prints_names_as_text(shop, landing):
    lines = landing.command("report").stdout.splitlines()
    assert lines[0] == "phones: the best 5 of 5 products"
    assert lines[2].split() == ["0.826", "90", "10", "0", "₹1,29,999", "Many"]
    assert lines[5].endswith(r"[red]Odd\u202e\x9b2J")
    found = json.loads(landing.command("report", "--json", "--top", "1", "--max-price", "5k").stdout)
    assert (found["max_price"], [buy["amount"] for buy in found["buys"]]) == (5000, [99])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--max-price", "cheap"], "takes one price"),
        (["--top", "0"], "from 1 up"),
        (["calls"], "reviews job"),
    ],
)
def test_wrong_arguments_exit_2(shop, landing, arguments, message):
    done = landing.command("report", *arguments)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_missing_or_edited_results_name_the_remedy(shop, landing):
    summary = landing.output / "results/reviewSummary.csv"
    summary.write_text("edited\n")
    with pytest.raises(FloodmarkError, match="verify --repair"):
        shop.report()
    summary.unlink()
    with pytest.raises(FloodmarkError, match="floodmark run"):
        shop.report()

"""Make docs/report.png: ten weeks of seeded, made-up call logs, a run for each delivery, and the report.

Run `python examples/report_picture.py` in a clone that has the `dev` extra, with `chromium` on the PATH.
"""

import os
import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest import mock

from playwright.sync_api import sync_playwright

from floodmark import load

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "build" / "report-picture"
START = datetime(2025, 9, 1, tzinfo=UTC)
DAYS = 70
RHYTHM = (1, 1.08, 1.05, 1, 0.85, 0.25, 0.18)
PEOPLE = ("ana", "ben", "chen", "dara", "emil", "farah", "gus", "hana", "ivo", "jun", "kofi", "lena", "omar")

chance = random.Random(7)
PAIRS = chance.sample([(one, other) for one in PEOPLE for other in PEOPLE if one != other], 150)
BUSY_SPELLS = [(start := chance.randrange(DAYS), start + chance.randrange(4, 20)) for _ in PAIRS]


def log(day: int, calls: int) -> str:
    weights = [(3 if start <= day < end else 1) / (rank + 4) for rank, (start, end) in enumerate(BUSY_SPELLS)]
    count = int(calls * RHYTHM[day % 7] * (1 + day / 150) * chance.uniform(0.85, 1.15))
    lines = [
        f"{one};{other};{START + timedelta(day, chance.randrange(86_400)):%Y-%m-%d %H:%M:%S}\n"
        for one, other in chance.choices(PAIRS, weights, k=count)
    ]
    bad = chance.choices(["", "ana;ben;n/a\n", "connection reset\n"], [6, 3, 1])
    return "".join(lines + bad)


def deliver(name: str, text: str, day: float) -> None:
    (FOLDER / "input" / name).write_text(text)
    os.utime(FOLDER / "input" / name, ((START + timedelta(day)).timestamp(),) * 2)


def name_of(day: int, site: str) -> str:
    return f"{site}-{START + timedelta(day):%Y-%m-%d}.log"


def make_report() -> Path:
    shutil.rmtree(FOLDER, ignore_errors=True)
    (FOLDER / "input").mkdir(parents=True)
    settings = FOLDER / "floodmark.toml"
    settings.write_text('[pipelines.calls]\njob = "interactions"\ninput = "input"\noutput = "output"\n')
    calls = load(settings)["calls"]
    for day in range(DAYS):
        for site in ("north", "south", "west")[: 3 if day % 7 < 5 else 1]:
            if (day, site) != (23, "west"):
                deliver(name_of(day, site), log(day, 600 if day % 7 < 5 else 1800), day + 1)
        if day == 30:
            deliver(name_of(23, "west"), log(23, 600), 24)
        if day == 64:
            deliver(name_of(58, "south"), log(58, 600), day + 1)
        with mock.patch("time.time", return_value=(START + timedelta(day + 1, hours=1)).timestamp()):
            calls.run()
            if day == 45:
                calls.redo(name_of(38, "north"))
            if day == DAYS - 1:
                calls.write_report(FOLDER / "report.html")
    # The picture should not show where this clone is.
    page = FOLDER / "report.html"
    page.write_text(page.read_text().replace(str(FOLDER.resolve()), "/srv/calls"))
    return page


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    page.clock.set_fixed_time(START + timedelta(DAYS, hours=8))
    page.goto(make_report().as_uri())
    page.wait_for_selector("body.drawn")
    page.screenshot(path=ROOT / "docs" / "report.png", full_page=True)

"""One page that needs nothing else: the figures, the template in `assets/`, and plotly.js."""

import base64
import hashlib
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from importlib import resources
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup
from plotly.offline import get_plotlyjs
from rich.filesize import decimal

from floodmark.core.context import Context
from floodmark.core.history import History
from floodmark.core.operations.status import status
from floodmark.errors import FloodmarkError, SettingsError
from floodmark.results.report import batches, comments, interactions, reviews, target
from floodmark.results.report.best_buys import BUYS, price_limit
from floodmark.results.report.snapshot import copy_results
from floodmark.results.report.text import visible

MOST_TOP = 200
MOST_TROUBLES = 200
_LONGEST_TEXT = 2000


def write_page(context: Context, to: str, top: int | None, max_price: str | float | None) -> None:
    file = target.checked(context, to)
    if top is not None and not 1 <= top <= MOST_TOP:
        raise SettingsError(f"For a page, --top takes a number from 1 to {MOST_TOP}; found {top}.")
    if max_price is not None:
        price_limit(max_price)
        if context.job_kind != "reviews":
            raise SettingsError(f"--max-price is for the reviews job, and this one is {context.job_kind}.")
    try:
        with tempfile.TemporaryDirectory(prefix="floodmark-report-") as scratch:
            figures = _figures(context, Path(scratch), top, max_price)
    except OSError as error:
        raise FloodmarkError(
            f"Cannot keep a copy of the results: {error.strerror}. Set TMPDIR to a disk with room."
        ) from error
    target.replace(file, _render(figures))


def _figures(
    context: Context, folder: Path, top: int | None, max_price: str | float | None
) -> dict[str, object]:
    job = context.job_kind
    if job in ("interactions", "reviews"):
        history = copy_results(context, folder)
    else:
        history = History(context.output, context.ledger, repair=False)
    history.check_job(job)
    return {
        "job": job,
        "status": status(context),
        "batches": batches.summarise(context, history),
        "interactions": interactions.summarise(folder, top or interactions.PAIRS),
        "reviews": reviews.summarise(folder, top or BUYS, max_price),
    }


def _render(figures: dict[str, object]) -> Iterator[str]:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("floodmark.results.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value, _LONGEST_TEXT) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": "{:,}".format, "size": decimal, "moment": _moment}
    templates.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    scripts = [Markup(get_plotlyjs()), _asset("page.js")]
    return templates.get_template("page.html").generate(
        figures,
        now_ms=time.time() * 1000,
        most_troubles=MOST_TROUBLES,
        longest_comment=comments.LONGEST,
        style=_asset("page.css"),
        scripts=scripts,
        digests=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )


def _asset(name: str) -> Markup:
    return Markup(resources.files("floodmark.results.report").joinpath("assets", name).read_text("utf-8"))


def _moment(epoch_ms: float) -> str:
    return f"{datetime.fromtimestamp(epoch_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"

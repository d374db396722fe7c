"""One page that needs nothing else: the pipeline's part, the job's own part, and plotly.js."""

import base64
import hashlib
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup
from plotly.offline import get_plotlyjs
from rich.filesize import decimal

from floodmark.core.context import Context
from floodmark.core.operations.status import status
from floodmark.errors import FloodmarkError, SettingsError
from floodmark.jobs.registry import jobs_where
from floodmark.jobs.results import Results
from floodmark.jobs.text import visible
from floodmark.results.report import batches, target
from floodmark.results.snapshot import Snapshot, read_unlocked
from floodmark.storage.replacement import write_whole

MOST_TOP = 200
MOST_TROUBLES = 200
_LONGEST_TEXT = 2000
_ASSETS = Path(__file__).with_name("assets")


def write_page(context: Context, to: str, top: int | None, max_price: str | float | None) -> None:
    file = target.checked(context, to)
    if top is not None and not 1 <= top <= MOST_TOP:
        raise SettingsError(f"For a page, --top takes a number from 1 to {MOST_TOP}; found {top}.")
    results = context.job.results
    if max_price is not None and not results.ranking():
        others = jobs_where(lambda results: results.ranking())
        raise SettingsError(f"--max-price is for {others}, and this one is {context.job_kind}.")

    def gather(snapshot: Snapshot) -> dict[str, object]:
        return {
            "job": context.job_kind,
            "figures": results.figures(snapshot, top, max_price),
            "status": status(context),
            "batches": batches.summarise(context, snapshot.history),
        }

    try:
        facts = read_unlocked(context, gather)
    except OSError as error:
        raise FloodmarkError(
            f"Cannot keep a copy of the results: {error.strerror}. Set TMPDIR to a disk with room."
        ) from error
    write_whole(file, _render(results, facts), "--to")  # A web server may be reading the old page.


def _render(results: Results, facts: dict[str, object]) -> Iterator[str]:
    folders = [_ASSETS, results.assets] if results.assets and facts["figures"] else [_ASSETS]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value, _LONGEST_TEXT) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"number": "{:,}".format, "size": decimal, "moment": _moment}
    templates.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    scripts = [Markup(get_plotlyjs()), *_texts(folders, "*.js")]
    return templates.get_template("page.html").generate(
        facts,
        results=results,
        now_ms=time.time() * 1000,
        most_troubles=MOST_TROUBLES,
        style=Markup().join(_texts(folders, "*.css")),
        scripts=scripts,
        digests=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )


def _texts(folders: list[Path], pattern: str) -> list[Markup]:
    return [Markup(file.read_text("utf-8")) for folder in folders for file in sorted(folder.glob(pattern))]


def _moment(epoch_ms: float) -> str:
    return f"{datetime.fromtimestamp(epoch_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"

"""One page that needs nothing else: each pipeline's verdict, results and batches, and Chart.js."""

import base64
import gzip
import hashlib
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import jinja2
import msgspec
from markupsafe import Markup
from rich.filesize import decimal

from floodmark.common.errors import FloodmarkError, SettingsError
from floodmark.common.remedies import Remedy, parts
from floodmark.jobs.registry import jobs_where
from floodmark.jobs.results import PageOptions
from floodmark.jobs.text import visible
from floodmark.log.layout import readers_of_results
from floodmark.results.report import target
from floodmark.results.report.facts import Facts, gather
from floodmark.results.report.redaction import for_others, redacted
from floodmark.results.report.verdict import Level, unreadable
from floodmark.run.context import Context
from floodmark.settings.address import Address
from floodmark.storage.access import in_common
from floodmark.storage.replacement import write_whole

MOST_TOP = 200
MOST_TROUBLES = 200
FULL_PIPELINES = 2
"""More pipelines than this share the room that these would have."""
_LONGEST_TEXT = 2000
_ASSETS = Path(__file__).with_name("assets")
_CHART_LIBRARY = Path(__file__).with_name("vendor") / "chart.umd.min.js"
_SHARED_SCRIPTS = ("choices.js", "search.js", "page.js", "charts.js")
_QUOTED = re.compile("`([^`]+)`")


@dataclass(frozen=True)
class Subject:
    """A pipeline that a page is about."""

    name: str
    address: Address
    context: Context | None
    error: FloodmarkError | None = None
    """Why it cannot be set up. Only then may it lack a context."""


def write_page(
    subjects: Sequence[Subject], to: str, top: int | None, max_price: str | float | None
) -> dict[str, FloodmarkError]:
    """Returns the errors of the pipelines that cannot be read. That of a lone pipeline is raised."""
    _check_names(subjects)
    contexts = [each.context for each in subjects if each.context]
    file = target.checked(contexts, to)
    options, now_ms = _options(contexts, top, max_price), int(time.time() * 1000)
    pipelines, unread = [], {}
    for subject in subjects:
        address = for_others(subject.address)
        try:
            if subject.error:
                raise subject.error
            assert subject.context
            pipelines.append(gather(subject.context, address, options, now_ms))
        except FloodmarkError as error:
            pipelines.append(Facts(subject.name, address, subject.context, unreadable(str(error))))
            unread[subject.name] = subject.address.fill(error)
            if len(subjects) == 1:
                raise
    readers = in_common(readers_of_results(each.output) for each in contexts if each.name not in unread)
    narrowed_ms = max(each.narrowed_ms for each in pipelines)
    # A web server may be reading the old page.
    write_whole(file, _render(pipelines, options, now_ms), "--to", readers, narrowed_ms)
    return unread


def _check_names(subjects: Sequence[Subject]) -> None:
    if not subjects:
        raise SettingsError("A page needs at least one pipeline.")
    ((name, count),) = Counter(each.name for each in subjects).most_common(1)
    if count > 1:
        raise SettingsError(f"{count} pipelines are named {name}. Give each a `name` of its own.")


def _options(contexts: Sequence[Context], top: int | None, max_price: str | float | None) -> PageOptions:
    if top is not None and not 1 <= top <= MOST_TOP:
        raise SettingsError(f"For a page, --top takes a number from 1 to {MOST_TOP}; found {top}.")
    if max_price is not None:
        ranking = next(filter(None, (context.job.results.ranking() for context in contexts)), None)
        if ranking is None:
            found = f"this one is {contexts[0].job_kind}" if len(contexts) == 1 else "none of these has it"
            others = jobs_where(lambda results: results.ranking())
            raise SettingsError(f"--max-price is for {others}, and {found}.")
        # Ranking nothing refuses a wrong price here, where it is not taken for one pipeline's failure.
        ranking.rank("", (), 1, max_price)
    return PageOptions(top, max_price, min(1, FULL_PIPELINES / max(1, len(contexts))))


def _render(pipelines: Sequence[Facts], options: PageOptions, now_ms: int) -> Iterator[str]:
    sections = {
        each.context.job_kind: folder
        for each in pipelines
        if each.context and each.figures and (folder := each.context.job.results.assets)
    }
    scripts = [
        Markup(_CHART_LIBRARY.read_text("utf-8").partition("//# sourceMappingURL")[0]),
        *(Markup((_ASSETS / name).read_text("utf-8")) for name in _SHARED_SCRIPTS),
    ]
    folders = [_ASSETS, *sections.values()]
    modules, styles = _texts(folders, "*section.js"), _texts(folders, "*.css")
    page = _templates(sections).get_template("page.html")
    return page.generate(
        pipelines=pipelines,
        Level=Level,
        Remedy=Remedy,
        now_ms=now_ms,
        most_troubles=max(2, options.most(MOST_TROUBLES)),
        style=Markup().join(styles),
        scripts=scripts,
        modules=modules,
        digests=[
            base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in scripts + modules
        ],
    )


def _templates(sections: dict[str, Path]) -> jinja2.Environment:
    """A job's own templates are named `<job>/section.html`."""
    of_jobs = jinja2.PrefixLoader({job: jinja2.FileSystemLoader(folder) for job, folder in sections.items()})
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.FileSystemLoader(_ASSETS), of_jobs]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: visible(value, _LONGEST_TEXT) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "number": "{:,}".format,
        "size": decimal,
        "moment": _moment,
        "redacted": redacted,
        "with_code": _with_code,
        "packed": _packed,
        "anchor": lambda name: f"pipeline-{quote(name, safe='')}",
    }
    return templates


def _texts(folders: Iterable[Path], pattern: str) -> list[Markup]:
    return [Markup(file.read_text("utf-8")) for folder in folders for file in sorted(folder.glob(pattern))]


def _packed(value: object) -> Markup:
    """JSON, compressed and then in Base64, which cannot end the element that holds it."""
    return Markup(base64.b64encode(gzip.compress(msgspec.json.encode(value), 6, mtime=0)).decode())


def _moment(epoch_ms: float) -> str:
    return f"{datetime.fromtimestamp(epoch_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"


def _with_code(message: str, address: Address, name: str = "") -> Markup:
    """Set each remedy as code, whole. Other backticks mark code too, unless the file's name has one."""
    html = Markup()
    for part in parts(message):
        if isinstance(part, Remedy):
            pieces = ["", address.command(part)]
        else:
            text = visible(part, _LONGEST_TEXT)
            pieces = [text] if "`" in name else _QUOTED.split(text)
        for place, piece in enumerate(pieces):
            html += Markup("<code>{}</code>").format(piece) if place % 2 else piece
    return html

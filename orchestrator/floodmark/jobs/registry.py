"""From the setting `job` to a job. Only the one that is used gets imported."""

from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

from floodmark.common.errors import SettingsError
from floodmark.common.validation import unknown
from floodmark.jobs.base import Job
from floodmark.jobs.bundled import bundled
from floodmark.jobs.results import Results

BUILT_IN = {
    "interactions": "floodmark.jobs.interactions:InteractionsJob",
    "load": "floodmark.jobs.load:LoadJob",
    "reviews": "floodmark.jobs.reviews:ReviewsJob",
}
DEFAULT = "interactions"
_BY_KEY = {
    "mapper": "floodmark.jobs.scripts:ScriptJob",
    "pig": "floodmark.jobs.pig:PigScriptJob",
    "sql": "floodmark.jobs.sql:SqlJob",
    "smr": "floodmark.jobs.smr:SmrJob",
}


def kind_of(spec: str | Mapping[str, object]) -> str:
    """The name that manifests keep. Jobs of different kinds cannot add to each other's results."""
    if isinstance(spec, str):
        if spec.lower() not in BUILT_IN:
            raise SettingsError(
                f"{unknown('job', spec, BUILT_IN)} For your own scripts, write a table such as "
                '{ sql = "select …" }, { mapper = "m.py", reducer = "r.py" } or { pig = "mine.pig" }.'
            )
        return spec.lower()
    keys = [key for key in _BY_KEY if key in spec]
    if len(keys) != 1:
        raise SettingsError(
            f"job: give exactly one of {', '.join(_BY_KEY)}; found {', '.join(spec) or 'nothing'}."
        )
    return f"{keys[0]}+merge" if "merge" in spec else keys[0]


def make_job(
    spec: str | Mapping[str, object], options: Mapping[str, object], base: Path, properties: Mapping[str, str]
) -> Job:
    """Of Hadoop's `properties`, only a user's Streaming job heeds those that change results."""
    kind = kind_of(spec).removesuffix("+merge")
    if isinstance(spec, str):
        return cast(Job, resolve_name(BUILT_IN[kind])(options, base))
    more = [properties] if kind == "mapper" else []
    return cast(Job, resolve_name(_BY_KEY[kind])(spec, options, base, *more))


def results_of(kind: str) -> Results:
    return cast(Job, resolve_name((BUILT_IN | _BY_KEY)[kind.removesuffix("+merge")])).results


def jobs_where(offers: Callable[[Results], object]) -> str:
    """Name, for a message, the built-in jobs that offer something."""
    *names, last = [name for name in BUILT_IN if offers(results_of(name))]
    return f"the jobs {', '.join(names)} and {last}" if names else f"the {last} job"


def scripts_of(kind: str) -> list[Path]:
    return [bundled("streaming") / name for name in resolve_name(BUILT_IN[kind]).scripts]

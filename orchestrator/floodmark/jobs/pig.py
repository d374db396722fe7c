"""A job that is the user's own Pig script."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from floodmark.common.errors import SettingsError
from floodmark.common.findings import Finding
from floodmark.common.validation import check_encoding, validated
from floodmark.engines.base import Engine, Outcome, PigJob, Work
from floodmark.jobs.base import Growth, Job, Measuring, fingerprint_of, named
from floodmark.jobs.results import DeclaredResults
from floodmark.sources.verdict import Verdict, as_text


class _Spec(Struct, frozen=True):
    pig: str
    files: list[str] = []
    split: bool = False
    columns: dict[str, str] = {}


class PigResults(DeclaredResults):
    null = b""  # PigStorage writes a null as it does an empty text, and reads both as null.


class PigScriptJob(Job):
    """`job = { pig = "mine.pig", files = [...] }`. The options become the script's parameters."""

    measuring = Measuring.IN_AN_EXTRA_JOB

    def __init__(self, spec: Mapping[str, object], options: Mapping[str, object], base: Path) -> None:
        checked = validated(spec, _Spec, "job")
        script = base / Path(checked.pig).expanduser()
        if not script.is_file():
            raise SettingsError(f"job: there is no Pig script {script}. Correct `pig`.")
        parameters = {name: _parameter(name, value) for name, value in options.items()}
        self.encoding = parameters.get("encoding", "utf-8")
        check_encoding(self.encoding, "options")
        self.results = PigResults(checked.columns)
        self.growth = Growth(ranges=checked.split)
        self._job = PigJob(script, parameters, _shipped(checked.files, base), self.encoding)

    @property
    def fingerprint(self) -> str:  # type: ignore[override]
        # The script gets the empty name, which no shipped file can have.
        return fingerprint_of(["pig", self._job.parameters], {"": self._job.script, **self._job.ship})

    def parts(self) -> Mapping[str, object]:
        job = self._job
        return (
            {"the Pig script": job.script} | named("the option", job.parameters) | named("the file", job.ship)
        )

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return as_text(head, whole)

    def run(self, engine: Engine, work: Work) -> Outcome:
        return engine.pig(self._job, work)

    def check(self, engine: Engine) -> Iterable[Finding]:
        return engine.check(pig=True)


def _parameter(name: str, value: object) -> str:
    if isinstance(value, list | dict):
        raise SettingsError(
            f"options: `{name}` becomes a Pig parameter, so give text, a number or a boolean."
        )
    return str(value).lower() if isinstance(value, bool) else str(value)


def _shipped(files: Iterable[str], base: Path) -> dict[str, Path]:
    ship: dict[str, Path] = {}
    for file in files:
        path = base / Path(file).expanduser()
        if not path.exists():
            raise SettingsError(f"job: there is no {path}. Correct `files`.")
        if ship.setdefault(path.name, path) != path:
            raise SettingsError(f"job: two of `files` are named {path.name!r}. Rename one.")
    return ship

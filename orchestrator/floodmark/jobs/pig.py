"""A job that is the user's own Pig script."""

import codecs
import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from floodmark.common.errors import SettingsError
from floodmark.common.findings import Finding
from floodmark.common.validation import check_encoding, validated
from floodmark.engines.base import Engine, Outcome, Part, PigJob, StreamingJob, Work
from floodmark.engines.pig.inputs import minds_files
from floodmark.jobs.all_lines import AllLines, reading
from floodmark.jobs.base import Growth, Measuring, Totals, files_in, fingerprint_of, named
from floodmark.jobs.results import DeclaredResults
from floodmark.jobs.scripts.steps import JoiningSteps
from floodmark.jobs.ways import OwnJob, ScriptWay
from floodmark.log.records import Summary
from floodmark.sources.verdict import Verdict, as_text

_COMMENT_OR_TEXT = re.compile(rb"--[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\\n])*'", re.DOTALL)
_ACROSS_ROWS = re.compile(
    rb"(?:[=(;]|=>)\s*(COGROUP|CROSS|CUBE|DISTINCT|GROUP|JOIN|LIMIT|MAPREDUCE|NATIVE|ORDER|RANK)"
    rb"(?:\s+[\w$@]|\s*\()",
    re.IGNORECASE,
)
_IMPORT = re.compile(rb"(?:^|;)[ \t]*IMPORT\s+'([^'\n\0]+)'", re.IGNORECASE | re.MULTILINE)


class _Spec(Struct, frozen=True):
    pig: str
    files: list[str] = []
    split: bool = False
    per_batch: bool | None = None
    columns: dict[str, str] = {}


class PigResults(DeclaredResults):
    null = b""  # PigStorage writes a null as it does an empty text, and reads both as null.


class PigScriptJob(OwnJob):
    """`job = { pig = "mine.pig", files = [...] }`. The options become the script's parameters."""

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
        self.per_batch, self._operator = checked.per_batch, _across_rows(self._job)
        is_alone = not self._operator if checked.per_batch is None else checked.per_batch
        self.take(ScriptWay.ALONE if is_alone else ScriptWay.REDUCED)

    def take(self, way: ScriptWay) -> None:
        super().take(way)
        self.measuring = Measuring.IN_THE_JOB if self.stops_halfway else Measuring.IN_AN_EXTRA_JOB

    def totals_for(self, way: ScriptWay) -> Totals | None:
        return AllLines(JoiningSteps(), {}, last_step=self._on_all) if way is ScriptWay.REDUCED else None

    def resume(self, summary: Summary, batch: int = 0, *, afresh: bool = False) -> "PigScriptJob":
        job = super().resume(summary, batch, afresh=afresh)
        if job.stops_halfway and minds_files(self._job):
            raise SettingsError(
                f"{self._job.script.name} tells its files apart, so it cannot run on the joined lines of all "
                "batches. For a result of each batch, set `per_batch = true` in `job`."
            )
        return job

    def effect_of_change(self) -> str:
        if self.way is ScriptWay.REDUCED:
            return "The script then runs on all the lines so far."
        return super().effect_of_change()

    def describe(self) -> list[str]:
        if self.way is ScriptWay.ALONE:
            return self.of_alone("script") if self._operator else []
        how = "The input's lines are stored, and each batch runs the script over all of them."
        if self.per_batch is None:
            how += f" If its {self._operator} may cover one batch alone, `per_batch = true` is far quicker."
        return [how]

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
        # The pieces of a file might be stored out of order, and a record may span lines.
        return dataclasses.replace(as_text(head, whole), splittable=self.way is ScriptWay.ALONE)

    def run(self, engine: Engine, work: Work) -> Outcome:
        if self.stops_halfway:
            return engine.streaming(StreamingJob("cat", encoding=self.encoding), work)
        return engine.pig(self._job, work)

    def check(self, engine: Engine) -> Iterable[Finding]:
        streaming = engine.check(pig=False) if self.stops_halfway else ()
        return dict.fromkeys([*streaming, *engine.check(pig=True)])

    def _on_all(self, engine: Engine, work: Work, total: Part) -> Outcome:
        if not total.size:
            return Outcome([])
        return engine.pig(dataclasses.replace(self._job, encoding="utf-8"), reading(total, work))


def _across_rows(job: PigJob) -> str:
    """The first operator in the script or its macros whose result for a row depends on other rows."""
    shipped = [file for top in job.ship.values() for file in files_in(top)]
    files = [job.script, *(each for each in shipped if each.suffix in (".pig", ".macro"))]
    for file in files:
        try:
            text = file.read_bytes().removeprefix(codecs.BOM_UTF8)
        except OSError as error:
            raise SettingsError(f"job: cannot read {file}: {error.strerror}.") from error
        if found := _ACROSS_ROWS.search(_COMMENT_OR_TEXT.sub(b" ", text)):
            return found[1].decode().upper()
        for path in (Path(os.fsdecode(name)) for name in _IMPORT.findall(text)):
            meant = [path] if path.is_absolute() else [each for each in shipped if each.name == path.name]
            files += [each for each in meant if each not in files and os.path.isfile(each)]
    return ""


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

"""The `reviews` job: each product's comments by sentiment, by the scripts in `streaming/`."""

import dataclasses
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct, structs

from floodmark.engines.base import Engine, Outcome, Part, Source, StreamingJob, Work
from floodmark.errors import SettingsError
from floodmark.findings import Finding
from floodmark.jobs.base import Reject, Verdict, fingerprint_of
from floodmark.jobs.bundled import script_command, script_files
from floodmark.jobs.surveyed import rejects_in, verdict_of
from floodmark.storage.content import content_blocks, is_compressed, whole_lines
from floodmark.validation import validated
from floodmark_streaming import rejects
from floodmark_streaming.reviews import options as job_options
from floodmark_streaming.reviews import reading, records, reducer
from floodmark_streaming.reviews.options import WORD_LISTS, Options
from floodmark_streaming.reviews.reasons import REMEDIES

_MAPPER = "reviews_mapper.py"
_MODEL = "model"
_PARTITION = "reviews"
_WORTH_A_SPLIT = 1 << 20
# Every comment is kept, so there is nothing to reduce until the result files are rendered.
_PASS_ON = "cat"


class _Options(Struct, frozen=True):
    classifier: str = job_options.REGRESSION
    margin: float = 0.0
    model: str | None = None
    positive_words: str | list[str] | None = None
    negative_words: str | list[str] | None = None
    columns: str | list[int | str] | None = None
    delimiter: str | None = None
    encoding: str = "utf-8"


class ReviewsJob:
    def __init__(self, options: Mapping[str, object], base: Path) -> None:
        self._options = _read_options(options, base)
        self.encoding = self._options.encoding
        self.totals = SortedReviews()
        self._lists = {
            name: words for name in WORD_LISTS if (words := getattr(self._options, name)) is not None
        }
        model = self._options.model
        self._model = {_MODEL: Path(model)} if model else {}
        self._flags = job_options.flags(self._options._replace(model=model and _MODEL))
        try:
            self.fingerprint = fingerprint_of(["reviews", self._flags, self._lists], self._model)
        except OSError as error:
            raise SettingsError(f"options: `model`: cannot read {model}: {error.strerror}.") from None

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return verdict_of(reading.survey(head, whole, self._options), whole, REMEDIES)

    def remedy(self, reason: str) -> str:
        return REMEDIES[reason]

    def run(self, engine: Engine, work: Work) -> Outcome:
        if fault := self._classifier_fault():
            raise SettingsError(f"options: {fault}")
        work = dataclasses.replace(work, files=[_split_if_safe(source, work) for source in work.files])
        with tempfile.TemporaryDirectory(dir=work.scratch) as folder:
            lists = {name: Path(folder, name) for name in self._lists}
            for name, file in lists.items():
                # The space keeps a phrase that starts with # from passing for a remark.
                file.write_text("".join(f" {words}\n" for words in self._lists[name]), "utf-8")
            ship = script_files(_MAPPER) | self._model | lists
            mapper = script_command(_MAPPER, self._flags)
            return engine.streaming(
                StreamingJob(mapper, _PASS_ON, ship, encoding=self.encoding, framed=True), work
            )

    def check(self, engine: Engine) -> Iterable[Finding]:
        fault = self._classifier_fault()
        yield Finding("classifier", not fault, fault or self._options.model or self._options.classifier)
        yield from engine.check(pig=False)

    def _classifier_fault(self) -> str:
        """Found here, a bad model is a wrong setting, and no task has to fail on it."""
        try:
            job_options.classifier_of(self._options)
        except ValueError as error:
            return str(error)
        return ""


def _split_if_safe(source: Source, work: Work) -> Source:
    """A head without quotes says nothing of the rest. To look costs far less than to classify on one core."""
    if source.splittable or source.length < _WORTH_A_SPLIT or is_compressed(source.path):
        return source
    if not reading.only_quotes_forbid_a_split(source.layout):
        return source
    for block in content_blocks(work.input, source.path, source.size):
        work.check_deadline()
        if b'"' in block:
            return source
    return dataclasses.replace(source, splittable=True)


class SortedReviews:
    """One partition, of the mapper's records in byte order: each result file spans all products."""

    def split(self, parts: Sequence[Part], folder: Path) -> Iterator[Reject]:
        (part,) = parts
        with part.storage.open(part.path) as stream, (folder / _PARTITION).open("wb") as partition:
            for block in whole_lines(stream):
                start = 0
                if block.startswith(rejects.PREFIX):
                    start = block.find(b"\n" + records.PREFIX) + 1 or len(block)
                    yield from rejects_in(block[:start])
                partition.write(block[start:])

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        from floodmark.engines.local.shuffle import merge_sorted

        merge_sorted(partials, _PASS_ON, total, deadline=deadline)

    def render(self, partition: str, total: Path, folder: Path) -> None:
        with total.open("rb") as stream:
            reducer.write_files(stream, str(folder))


def _read_options(table: Mapping[str, object], base: Path) -> Options:
    table = {key: os.fspath(value) if isinstance(value, Path) else value for key, value in table.items()}
    fields = structs.asdict(validated(table, _Options, "options"))
    fields["classifier"] = fields["classifier"].lower()
    try:
        for name in WORD_LISTS:
            if fields[name] is not None:
                fields[name] = job_options.words_from(fields[name], name, str(base))
        if fields["columns"] is not None:
            fields["columns"] = job_options.columns_from(fields["columns"])
        if fields["model"] is not None:
            fields["model"] = os.path.join(base, os.path.expanduser(fields["model"]))
        options = Options(**fields)
        job_options.check(options)
    except ValueError as error:
        raise SettingsError(f"options: {error}") from None
    if options.model is not None and not os.path.isfile(options.model):
        raise SettingsError(
            f"options: `model`: there is no file {options.model}. `floodmark train` makes one."
        )
    return options

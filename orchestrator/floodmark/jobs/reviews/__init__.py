"""The `reviews` job: each product's comments by sentiment, by the scripts in `streaming/`."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.common.errors import SettingsError
from floodmark.common.findings import Finding
from floodmark.engines.base import Engine, Outcome, StreamingJob, Work
from floodmark.jobs.bad_lines import verdict_of
from floodmark.jobs.base import Growth, Job, Measuring, fingerprint_of, named
from floodmark.jobs.bundled import script_command, script_files
from floodmark.jobs.range_packs import mapper_environment
from floodmark.jobs.results import PageOptions, Ranking, Results
from floodmark.jobs.reviews.options import read_options
from floodmark.jobs.reviews.shipped import shipped_digests
from floodmark.jobs.reviews.splitting import run_with_splits
from floodmark.jobs.reviews.steps import PASS_ON, REDUCER, ReviewSteps
from floodmark.jobs.reviews.totals import SortedReviews
from floodmark.jobs.reviews.upgrade import earlier_fingerprints
from floodmark.sources.verdict import Verdict
from floodmark_streaming.reviews import options as job_options
from floodmark_streaming.reviews.options import WORD_LISTS
from floodmark_streaming.reviews.reasons import REMEDIES
from floodmark_streaming.reviews.results import SUMMARY
from floodmark_streaming.reviews.schema import Reviews
from floodmark_streaming.table.reader import examine

if TYPE_CHECKING:
    from floodmark.jobs.tables import Snapshot, Table

_MAPPER = "reviews_mapper.py"
_MODEL = "model"
_SHIPPED = "the weights or word lists that it takes from floodmark"


class ReviewsResults(Results):
    rejects_counter = "bad lines"
    assets = Path(__file__).with_name("assets")

    def tables(self) -> Sequence["Table"]:
        from floodmark.jobs.reviews import tables

        return tables.REVIEWS, tables.SUMMARY, tables.PRICES

    def figures(self, snapshot: "Snapshot", options: PageOptions) -> object:
        from floodmark.jobs.reviews.figures import summarise

        return summarise(snapshot.result_files(), options)

    def ranking(self) -> Ranking:
        from floodmark.jobs.reviews.best_buys import best_buys, printed

        return Ranking(SUMMARY, best_buys, printed)


class ReviewsJob(Job):
    growth = Growth(ranges=True, quoted=True)
    totals = SortedReviews(ReviewSteps(), script_files(REDUCER))
    measuring = Measuring.IN_THE_JOB
    results = ReviewsResults()
    scripts = (_MAPPER, REDUCER)

    def __init__(self, options: Mapping[str, object], base: Path) -> None:
        self._options = read_options(options, base)
        self.encoding = self._options.encoding
        self._lists = {
            name: words for name in WORD_LISTS if (words := getattr(self._options, name)) is not None
        }
        model = self._options.model
        self._model = {_MODEL: Path(model)} if model else {}
        self._flags = job_options.flags(self._options._replace(model=model and _MODEL))
        definition, shipped = ["reviews", self._flags, self._lists], shipped_digests(self._options)
        try:
            self.fingerprint = fingerprint_of([*definition, shipped], self._model)
            self.earlier_fingerprints = earlier_fingerprints(definition, shipped, self._model)
        except OSError as error:
            raise SettingsError(f"options: `model`: cannot read {model}: {error.strerror}.") from None

    def parts(self) -> Mapping[str, object]:
        options = self._options._asdict() | self._model
        return named("the option", options) | {_SHIPPED: shipped_digests(self._options)}

    def examine(self, head: bytes, whole: bool) -> Verdict:
        return verdict_of(examine(head, whole, Reviews(self._options)), whole, REMEDIES)

    def remedy(self, reason: str) -> str:
        return REMEDIES[reason]

    def run(self, engine: Engine, work: Work) -> Outcome:
        if fault := self._classifier_fault():
            raise SettingsError(f"options: {fault}")
        with tempfile.TemporaryDirectory(dir=work.scratch) as folder:
            lists = {name: Path(folder, name) for name in self._lists}
            for name, file in lists.items():
                # The leading space keeps the mapper from reading a phrase that starts with # as a comment.
                file.write_text("".join(f" {words}\n" for words in self._lists[name]), "utf-8")
            ship = script_files(_MAPPER) | self._model | lists
            mapper = script_command(_MAPPER, self._flags)
            environment = mapper_environment(work)
            job = StreamingJob(
                mapper,
                PASS_ON,
                ship,
                environment,
                encoding=self.encoding,
                framed=True,
                scales=True,
                quoted=True,
            )
            return run_with_splits(engine, job, work)

    def check(self, engine: Engine) -> Iterable[Finding]:
        fault = self._classifier_fault()
        yield Finding("classifier", not fault, fault or self._options.model or self._options.classifier)
        yield from engine.check(pig=False)

    def _classifier_fault(self) -> str:
        """Load the classifier before any task does, so that a bad model is reported as a wrong setting."""
        try:
            job_options.classifier_of(self._options)
        except ValueError as error:
            return str(error)
        return ""

"""An engine that is imported and made only when there is work for it, which most runs from cron lack."""

from collections.abc import Callable, Iterator
from functools import cache

from floodmark.common.findings import Finding
from floodmark.engines.base import Called, CallsJob, Engine, Outcome, PigJob, StreamingJob, Work
from floodmark.storage.base import InputStorage, Storage


class DeferredEngine:
    def __init__(self, make: Callable[[], Engine], *, is_local: bool) -> None:
        self._engine = cache(make)
        self.is_local = is_local

    def reaches(self, storage: InputStorage, path: str) -> bool:
        return self._engine().reaches(storage, path)

    def can_call(self, output: Storage | None = None) -> bool:
        return self._engine().can_call(output)

    def call(self, job: CallsJob, work: Work) -> Called:
        return self._engine().call(job, work)

    def streaming(self, job: StreamingJob, work: Work) -> Outcome:
        return self._engine().streaming(job, work)

    def pig(self, job: PigJob, work: Work) -> Outcome:
        return self._engine().pig(job, work)

    def sweep(self, output: Storage, folder: str) -> None:
        self._engine().sweep(output, folder)

    def check(self, *, pig: bool) -> Iterator[Finding]:
        return self._engine().check(pig=pig)

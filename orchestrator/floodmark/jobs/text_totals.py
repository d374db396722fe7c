"""Totals that are lines of text, whose `Steps` are taken on this machine or, if large, on the nodes."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from floodmark.common.errors import SettingsError
from floodmark.engines.base import CallsJob, Engine, Part, Reject, Shipped, Work
from floodmark.jobs.bad_lines import rejects_in
from floodmark.jobs.base import Final, OnNodes, Total, Totals
from floodmark.storage.blocks import stored_blocks
from floodmark_tasks.partitions import BadKeys
from floodmark_tasks.steps import Shell, Steps

if TYPE_CHECKING:
    from floodmark.jobs.local_shell import LocalShell


@dataclass(frozen=True)
class TextTotals(Totals):
    steps: Steps
    ship: Shipped
    environment: Mapping[str, str] = field(default_factory=dict)
    on_cluster: bool = True

    @property
    def on_nodes(self) -> OnNodes | None:
        from floodmark.engines.processes import shell

        if not self.on_cluster:
            return None
        kind = type(self.steps)
        module = Path(inspect.getfile(kind))
        steps = {
            "module": module.stem,
            "class": kind.__name__,
            "fields": vars(self.steps),
            "shell": shell(""),
        }
        return OnNodes(steps, CallsJob((), self.ship, self.environment, [module]), rejects_in)

    def partial(
        self, parts: Sequence[Part], folder: Path, by_range: bool, deadline: float | None
    ) -> Iterator[Reject]:
        blocks: list[Iterable[bytes]] = [stored_blocks(part.storage, part.path) for part in parts]
        if all(part.follows for part in parts[1:]):
            blocks = [chain.from_iterable(blocks)]
        with self._shell(folder, deadline) as shell:
            for records in self.steps.partial(shell, blocks, folder, by_range):
                yield from rejects_in(records)

    def merge(self, partials: Sequence[Path], total: Path, deadline: float | None) -> None:
        with self._shell(total.parent, deadline) as shell:
            self.steps.merge(shell, partials, total)

    def final(self, total: Total, engine: Engine, work: Work) -> Final:
        with self._shell(work.scratch, work.deadline) as shell:
            self.steps.final(shell, total.partition, total.local, work.scratch)
        return Final.of(work.scratch)

    def _new_shell(self, folder: Path, deadline: float | None) -> "LocalShell":
        """The local engine is imported late, since an idle run does not need it."""
        from floodmark.jobs.local_shell import LocalShell

        return LocalShell(self.ship, self.environment, folder, deadline)

    @contextmanager
    def _shell(self, folder: Path, deadline: float | None) -> Iterator[Shell]:
        from floodmark.engines.local.tasks import scratch_errors

        try:
            with scratch_errors(folder), self._new_shell(folder, deadline) as shell:
                yield shell
        except BadKeys as error:
            raise SettingsError(str(error)) from None

"""Trace files through a chain: on to the pipelines that read their results, and back to their sources."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from floodmark.cli.choice import Choice
from floodmark.common.errors import FloodmarkError
from floodmark.log.layout import RESULTS
from floodmark.operations.why import Explanation
from floodmark.pipeline import Pipeline, address_of
from floodmark.settings.address import Address
from floodmark.settings.places import inside, without_host

MOST_TRACED = 5
"""Of the results or the sources of one file. A total can have thousands of sources."""


@dataclass(frozen=True)
class Trace:
    explanation: Explanation
    address: Address
    upstream: list["Trace"] = field(default_factory=list)
    downstream: list["Trace"] = field(default_factory=list)


def trace(choice: Choice, pipeline: Pipeline, explanations: Sequence[Explanation]) -> list[Trace]:
    traces = [Trace(each, address_of(pipeline)) for each in explanations]
    _back(choice, pipeline, traces)
    _on(choice, pipeline, traces)
    return traces


def _back(choice: Choice, pipeline: Pipeline, traces: Sequence[Trace]) -> None:
    if not any(each.explanation.origin for each in traces):
        return
    for other in choice.upstreams(pipeline):

        def sources(found: Explanation, other: Pipeline = other) -> list[str]:
            origin = found.origin
            is_theirs = origin and inside(origin.output, other.output) and inside(other.output, origin.output)
            return [f"{other.input}/{path}" for path in origin.sources] if origin and is_theirs else []

        _back(choice, other, _attach(other, traces, sources, lambda each: each.upstream))


def _on(choice: Choice, pipeline: Pipeline, traces: Sequence[Trace]) -> None:
    if not any(each.explanation.results for each in traces):
        return
    for other in choice.downstreams(pipeline):

        def results(found: Explanation, other: Pipeline = other) -> list[str]:
            places = (f"{pipeline.output}/{RESULTS}/{name}" for name in found.results)
            return [place for place in places if inside(place, other.input)]

        _on(choice, other, _attach(other, traces, results, lambda each: each.downstream))


def _attach(
    other: Pipeline,
    traces: Iterable[Trace],
    places_of: Callable[[Explanation], list[str]],
    side: Callable[[Trace], list[Trace]],
) -> list[Trace]:
    """Ask the other pipeline once about all places, since each question makes it plan a run."""
    wanted = [(each, places_of(each.explanation)[:MOST_TRACED]) for each in traces]
    places = list(dict.fromkeys(place for _, some in wanted for place in some))
    try:
        answers = other.why(*places) if places else []
    except FloodmarkError as error:
        paths = (place.removeprefix(f"{other.input}/") for place in places)
        answers = [
            Explanation(pipeline=other.name, path=path, state="unknown", reason=str(error)) for path in paths
        ]
    by_place = {f"{other.input}/{each.path}": Trace(each, address_of(other)) for each in answers}
    for each, some in wanted:
        side(each).extend(by_place[key] for place in some if (key := _as_input(place, other)) in by_place)
    return list(by_place.values())


def _as_input(place: str, pipeline: Pipeline) -> str:
    """The place with the host's name that this pipeline uses."""
    return pipeline.input + without_host(place).removeprefix(without_host(pipeline.input))

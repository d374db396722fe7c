"""Find, by halving, the files on which a job fails."""

from collections import deque
from collections.abc import Callable, Sequence

from floodmark.common.errors import JobFailed
from floodmark.engines.base import Source


def culprits(
    failed: Sequence[Source],
    failure: JobFailed,
    others: Sequence[Source],
    run: Callable[[Sequence[Source]], object],
) -> dict[str, str]:
    """Each file that fails alone, with the cause. If none succeeds, the script is blamed instead."""

    def error_of(sources: Sequence[Source]) -> JobFailed | None:
        try:
            run(sources)
        except JobFailed as error:
            return error
        return None

    faults: dict[str, str] = {}
    works = bool(others) and error_of(others[:1]) is None
    # A script that fails on everything would otherwise cost two jobs for each file.
    patience = 4 * len(failed).bit_length()
    groups = deque([(failed, failure)])
    while groups and (works or patience > 0):
        sources, error = groups.pop()
        if len(sources) == 1:
            cause = str(error).strip().splitlines()[-1].strip()
            faults[sources[0].path] = f"it makes the job fail: {cause}"
            continue
        middle = len(sources) // 2
        for half in (sources[:middle], sources[middle:]):
            patience -= 1
            if half_error := error_of(half):
                groups.append((half, half_error))
            else:
                works = True
    return faults if works else {}

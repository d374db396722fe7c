"""The message for a changed job offers only what will work."""

import pytest

from floodmark import SettingsError

SUMS = {"mapper": "cat", "merge": "cat"}
QUERY = {"sql": "select k, sum(n) as n from input group by k"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "change", "can_be_accepted"),
    [
        (SUMS, {"mapper": "sort"}, True),
        (SUMS, {"partition_by": "day"}, False),
        (QUERY, {"sql": f"{QUERY['sql']} having sum(n) > 0"}, True),
        (QUERY, {"sql": "select k, max(n) as n from input group by k"}, False),
    ],
)
def test_accept_change_is_offered_only_if_it_will_be_granted(landing, before, change, can_be_accepted):
    landing.put("a.csv", "k\tn\na\t1\n")
    landing.pipeline(before).run()
    changed = landing.pipeline(before | change)
    with pytest.raises(SettingsError, match=r"changed since batch 1\..*redo --all") as refusal:
        changed.run()
    assert ("--accept-change" in str(refusal.value)) == can_be_accepted
    if can_be_accepted:
        assert changed.run(accept_change=True).batches == [2]
    else:
        assert changed.redo(everything=True).batches == [2]

"""A digest that every log shares does not make a look-up grow with the past."""

from contextlib import closing
from sqlite3 import connect

from floodmark.ledger.entries import KEPT_LINKS

BANNER = "".join(f"started {number}\n" for number in range(200))
CAT = {"mapper": "cat"}


def most_links(landing):
    with closing(connect(landing.output / "ledger.sqlite")) as db:
        links = "SELECT count(*) FROM entries WHERE CAST(key AS TEXT) LIKE 'link %' GROUP BY key"
        return max(count for (count,) in db.execute(links))


def test_only_the_newest_links_of_a_shared_banner_are_kept_and_a_repeat_is_still_found(landing):
    for number in range(3 * KEPT_LINKS):
        landing.put(f"{number:03d}.log", f"{BANNER}row {number}\n")
    landing.run(job=CAT, on_duplicate="count")
    assert most_links(landing) == 3 * KEPT_LINKS

    landing.put("next.log", f"{BANNER}next\n")
    landing.run(job=CAT, on_duplicate="count")

    assert most_links(landing) == KEPT_LINKS + 1
    assert landing.pipeline(CAT, on_duplicate="count").verify().ok
    landing.put("again.log", f"{BANNER}row 0\n")
    landing.run(job=CAT)
    assert "000.log" in landing.pipeline(CAT).status().held[0].reason

"""A pipeline whose tasks read, measure, copy and merge stores what one that does all that itself does."""

import gzip
import json
import os
import re
import sys
from random import Random

import pytest

from floodmark import Action, JobFailed
from floodmark.engines.base import Outcome, Part
from floodmark.engines.local import LocalEngine
from floodmark.sources import reader
from floodmark.storage.local import LocalStorage
from floodmark_tasks import content
from tests.support.bare_remedies import bare_remedies
from tests.support.landing import Landing, one_off

pytestmark = pytest.mark.slow

CAT = {"mapper": "cat"}
SUMS = "awk -F'\\t' '{n[$1] += $2} END {for (k in n) print k \"\\t\" n[k]}'"
COUNT = {"mapper": "cut -d';' -f1 | sed 's/$/\\t1/'", "reducer": SUMS, "merge": SUMS}
OVER_ALL = [
    {"mapper": "cat", "reducer": "uniq -c"},
    {"mapper": "sed 's/$/\\t1/'", "combiner": SUMS, "reducer": SUMS},
]


def rows(seed, count=7000):
    """About 130 bytes each, which compress by half."""
    random = Random(seed)
    return "".join(
        f"{random.choice('abcdef')};{random.randbytes(52).hex()};2014-0{random.randint(1, 2)}-17 10:00:00\n"
        for _ in range(count)
    )


def packed(text):
    return gzip.compress(text.encode(), 1)


@pytest.fixture
def opened(monkeypatch, landing):
    """How many bytes floodmark itself asks for, by path."""
    sizes, usual = {}, LocalStorage.open

    def noting(storage, path, offset=0, size=0):
        stream = usual(storage, path, offset, size)
        sizes[path] = sizes.get(path, 0) + (size or storage.stat(path).size - offset)
        return stream

    monkeypatch.setattr(LocalStorage, "open", noting)
    return sizes


def stored(output):
    """All that the manifests say of the input, and the results."""
    found = []
    for file in sorted(output.glob("batches/*/manifest.json")):
        manifest = json.loads(file.read_text())
        found += [manifest.get(key) for key in ("files", "contents", "withdraws")]
        found += [[each[:4] for each in group["ranges"]] for group in manifest.get("groups", ())]
    parts = sorted(line for file in output.glob("results/part-0*") for line in file.read_bytes().splitlines())
    totals = (file for file in output.glob("results/**/*") if file.is_file() and "part-0" not in file.name)
    return found, parts, {file.relative_to(output): file.read_bytes() for file in totals}


class Twins:
    """One input, read whole before the job, and measured by tasks."""

    def __init__(self, landing, job, **settings):
        self.landing, self.job, self.settings = landing, job, settings
        self.cluster = Landing(landing.folder / "twin")
        self.cluster.input = landing.input

    def both(self, command="run", *arguments):
        def act(landing, engine):
            with bare_remedies():
                result = getattr(landing.pipeline(self.job, engine=engine, **self.settings), command)(
                    *arguments
                )
            return result, (result.files, result.warnings, stored(landing.output))

        _, expected = act(self.landing, "local")
        result, found = act(self.cluster, "hadoop")
        assert found == expected
        return result


def test_floodmark_reads_only_the_ends_of_new_and_of_grown_files(landing, tasks, opened, monkeypatch):
    monkeypatch.setattr(reader, "SHORTCUT_BYTES", 1 << 20)
    texts = [rows(seed, 30_000) for seed in range(3)]
    landing.put("a.log", texts[0])
    landing.put("b.gz", packed(texts[1]) + bytes(4 << 20))
    landing.put("small", small := rows(9, 3))
    landing.run(engine="hadoop")
    assert (opened.pop("a.log") < 500_000, opened.pop("b.gz")) == (True, 2 << 20)

    landing.append("a.log", texts[2])
    landing.run(engine="hadoop")

    assert opened["a.log"] < 700_000
    assert (landing.counts(), tasks.jobs) == (one_off(*texts, small), {"in place": 2})


@pytest.mark.parametrize("seed", range(int(os.environ.get("FLOODMARK_TEST_CLUSTER_HISTORIES", "4"))))
def test_any_history(landing, tasks, monkeypatch, seed):
    random = Random(seed)
    monkeypatch.setattr(reader, "SHORTCUT_BYTES", random.choice([1 << 20, 64 << 20]))
    tasks.reducers = random.choice([1, 3])
    job = ["interactions", CAT, COUNT | {"merge_on_cluster": True}, CAT | {"split": False}][seed % 4]
    twins = Twins(
        landing,
        job,
        max_copy=random.choice([1, 10**9]),
        max_files=random.choice([2, 100]),
        on_change=random.choice(["hold", "replace", "add"]),
        on_duplicate=random.choice(["count", "skip", "hold"]),
    )
    for step in range(7):
        logs = sorted(file.name for file in landing.input.glob("*.log"))
        new, old = rows(random.random(), random.choice([5, 7000, 9000])), random.choice(logs or [""])
        text = (landing.input / old).read_text() if old else ""
        match random.randrange(10) if old else 0:
            case 0:
                landing.put(f"{step}.log", new[: random.choice([None, -40])])
            case 1:
                landing.put(f"n{step}.gz", packed(new))
            case 2 | 3:
                landing.append(old, new[: random.choice([None, -40])])
            case 4:
                landing.move(old, f"{old}.{step}")
                landing.append(f"{old}.{step}", rows(step, random.choice([0, 7000])))
                landing.put(old, new)
            case 5:
                landing.put(f"{old}.{step}.gz", packed(text))
                landing.put(old, new)
            case 6:
                landing.put(f"copy-of-{step}", text + random.choice(["", new]))
            case 7:
                landing.put(old, text[: random.choice([0, 2000, 400_000])] + new)
            case 8:
                landing.put(f"twin{step}a", new)
                landing.put(f"twin{step}b.gz", packed(new))
            case 9:
                landing.put(f"bad{step}", "no row\n" * 200_000)
        if random.random() < 0.7:
            twins.both()
    twins.both()


@pytest.mark.parametrize("job", ["interactions", {"mapper": "awk 'length < 100 {exit 1} 1'"}])
def test_damaged_files_are_quarantined_with_none_of_their_rows(landing, tasks, job):
    sound = rows(1, 40_000)
    landing.put("a.gz", packed(rows(2, 40_000))[:-5000])
    landing.put("b.log", sound)
    landing.put("c.gz", packed(rows(3, 40_000))[:-4] + bytes(4))

    result = landing.run(job=job, engine="hadoop")

    assert result.paths(Action.QUARANTINE)[:1] == ["a.gz"]
    assert ["cannot be decompressed" in file.reason for file in result.files] == [True, False, True]
    assert (landing.counts() or one_off(*landing.lines())) == one_off(sound)


def test_a_file_of_mostly_bad_lines_is_judged_by_the_lines_that_the_tasks_counted(landing, tasks):
    landing.put("mostly bad.gz", packed(rows(1, 12_000) + "no row\n" * 13_000))
    landing.put("some bad.gz", packed(rows(2, 12_000) + "no row\n" * 11_000))
    reasons = [file.reason for file in Twins(landing, "interactions", max_copy=1).both().files]
    assert [reason.partition(" are")[0] for reason in reasons] == [
        "13,000 of its 25,000 lines",
        "11,000 of its 23,000 lines",
    ]


@pytest.mark.parametrize("store", [str.encode, packed], ids=["plain", "compressed"])
def test_what_lies_deep_in_a_gap_is_taken_as_by_a_whole_reading(landing, tasks, store):
    landing.put("moves its columns", store("from;to;time\n" + rows(1) + "to;from;time\n" + rows(2)))
    landing.put("other line ends", store((rows(3) + rows(4)).replace("\n", "\r\n")))
    landing.put("long line", store(rows(5) + "x" * 2_000_000 + "\n" + rows(6)))
    landing.put("unfinished", store(rows(7) + rows(8) + "a;b;2014-01-17"))

    result = Twins(landing, "interactions").both()

    assert result.counters["bad lines"] == {"line too long": 1}
    assert result.counters["lines"]["counted"] == 8 * 7000 + 1


def test_a_file_that_starts_as_a_bomb_does_is_not_left_to_the_tasks(landing, tasks, monkeypatch):
    monkeypatch.setattr(content, "BOMB_FLOOR", 8 << 20)
    monkeypatch.setattr(content, "MAX_RATIO", 10)
    landing.put("a.gz", packed("a\n" * 5_000_000) * 30)
    assert ["bomb" in each.reason for each in landing.run(job=CAT, engine="hadoop").files] == [True]
    assert not tasks.jobs


def test_where_tasks_cannot_read_the_data_goes_through_floodmark_with_a_warning(landing, tasks):
    landing.put("a.gz", packed(text := rows(1, 20_000)))
    tasks.cannot_read = True

    result = landing.run(engine="hadoop", max_copy=1)

    assert landing.counts() == one_off(text)
    assert ["cannot reach the NameNode" in each for each in result.warnings] == [True]
    landing.put("b", rows(2))
    assert not landing.run(engine="hadoop", keep_in_cluster=False).warnings


def reviews(seed, quoted=""):
    lines = [
        f"Phone {n % 7},{n % 3}99,{line[:60]} is good"
        for n, line in enumerate(rows(seed, 16_000).split("\n"))
    ]
    lines[8000] += f"\nPhone 0,99,{quoted}" if quoted else ""
    return "\n".join(lines) + "\n"


def test_reviews_are_split_unless_the_tasks_meet_a_quote(landing, tasks):
    twins = Twins(landing, "reviews", max_copy=1, options={"classifier": "words", "columns": "1,2,3"})
    tasks.reducers = 2
    landing.put("a.csv", reviews(1))
    twins.both()
    assert tasks.jobs["in place"] == 1

    landing.put("b.csv", reviews(2, '"bad\n' + "Phone 1,5,very bad\n" * 300 + '"'))
    twins.both()
    assert tasks.jobs["in place"] == 3


@pytest.mark.parametrize(
    "job",
    [
        "interactions",
        CAT,
        {"mapper": "cut -c1-9", "combiner": "cat", "reducer": "cat", "per_batch": True},
        *OVER_ALL,
        COUNT | {"merge_on_cluster": True},
        COUNT | {"merge_on_cluster": True, "partition_by": "name"},
    ],
    ids=["built in", "parts", "rejoined", "reduced", "combined", "merge", "partitions"],
)
def test_a_large_output_is_not_read_by_floodmark(landing, tasks, opened, job):
    twins = Twins(landing, job, max_copy=1)
    # A total of up to 1 MiB is copied for the reducer, as a small input is for the mapper.
    count = 2200 if job in OVER_ALL else 20
    for name in "abc":
        landing.put(name, rows(name, count))
        twins.both()
    landing.put("d", rows("d", count))
    opened.clear()

    twins.cluster.run(job=job, engine="hadoop", max_copy=1)

    assert [path for path in opened if not re.fullmatch("d|re(jected|ports).*|.*manifest.json", path)] == []
    landing.run(job=job)
    twins.both("forget", "a")
    assert twins.cluster.pipeline(job, engine="hadoop").verify(deep=True).ok


def test_tasks_clean_large_files_for_the_load_job(landing, tasks, monkeypatch):
    """Pig is left out: `tests/engines/test_in_place.py` has it."""

    def pig(engine, job, work):
        return Outcome([Part(work.input, source.path, size=source.size) for source in work.files])

    monkeypatch.setattr(LocalEngine, "pig", pig)
    tasks.python = sys.executable
    twins = Twins(landing, "load", max_copy=1000, options={"schema": "name, note, day"})
    landing.put("a.csv", "name;note;day\n" + rows(1) + "too;few\n")
    landing.put("b.gz", packed(rows(2, 12_000).replace(";", ",") + "few\n"))

    result = twins.both()

    assert result.counters == {"lines": {"loaded": 19_000, "rejected": 2, "passed over as headings": 1}}
    rejected = sorted(file.read_text()[:5] for file in twins.cluster.results().glob("rejected/*"))
    assert (rejected, tasks.jobs) == (["a.csv", "b.gz\t"], {"calls": 2})


def test_a_users_merge_stays_here_unless_the_job_asks(landing, tasks):
    landing.put("a", rows(1, 20))
    landing.run(job=COUNT, engine="hadoop", max_copy=1)
    assert tasks.jobs == {"fed": 1}


def test_a_merge_that_fails_on_the_cluster_commits_nothing_and_shows_its_error(landing, tasks):
    landing.put("a", rows(1, 20))
    with pytest.raises(JobFailed, match="exit status 7:\noh no"):
        landing.run(
            job=COUNT | {"merge": "echo oh no >&2; exit 7", "merge_on_cluster": True},
            engine="hadoop",
            max_copy=1,
        )
    assert not list(landing.output.glob("batches/*/manifest.json"))


@pytest.mark.parametrize(
    "harm", [lambda file: file.unlink(), lambda file: file.write_bytes(file.read_bytes()[::-1])]
)
def test_a_lost_or_damaged_total_is_made_again(landing, tasks, harm):
    texts = [rows(seed, 20) for seed in range(3)]
    for number, text in enumerate(texts):
        for total in landing.output.glob("totals/*"):
            harm(total)
        landing.put(str(number), text)
        landing.run(engine="hadoop", max_copy=1)
    assert landing.counts() == one_off(*texts)

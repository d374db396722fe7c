"""The built-in Streaming jobs withdraw one file of a group alone, and read no other input for it."""

import json
import random
import secrets

import pytest

from floodmark import FloodmarkError
from floodmark.engines import feed
from tests.support.cluster import BIN, WEBHDFS
from tests.support.command import results
from tests.support.landing import Landing

WORDS = {"classifier": "words", "positive_words": "good", "negative_words": "bad"}


def contact(chance, name):
    day = chance.choice(["2014-01-17", "2014-01-18", "2014-02-01"])
    return f"{name};{chance.choice(['hub', 'Zoë', '#;1'.join(2 * chr(34))])};{day} 10:00:00\n"


def review(chance, name):
    return f"{name}\t{chance.randint(1, 2)}\tShop\t{chance.choice(['good', 'bad', 'so so', 'good é'])}\n"


class Site(Landing):
    def __init__(self, folder, job):
        super().__init__(folder)
        self.job = job
        self.row = {"interactions": contact, "reviews": review}[job]

    def pipeline(self, **settings):
        return super().pipeline(self.job, options=WORDS if self.job == "reviews" else {}, **settings)

    def text(self, seed, rows=80):
        """Over 1 KiB, with rows that other files hold too, and one bad line."""
        chance = random.Random(seed)
        lines = [self.row(chance, chance.choice(["a", "b", f"only-{seed}"])) for _ in range(rows)]
        return "".join([*lines[:-5], f"nothing of use in {seed}\n", *lines[-5:]])

    def count(self, files, **settings):
        for name, text in files.items():
            self.put(name, text)
        return self.run(**settings)

    def afresh(self, *texts):
        """Another site that has counted only these texts."""
        other = Site(self.folder / secrets.token_hex(4), self.job)
        other.count({f"{number}.log": text for number, text in enumerate(texts)})
        return other

    def holds(self, *texts):
        return self.filled() == self.afresh(*texts).filled()

    def filled(self):
        return {name: text for name, text in results(self.output).items() if text}

    def partials(self, pattern="*"):
        return sorted(self.output.glob(f"batches/*/*/partials/{pattern}"))


@pytest.fixture(params=["interactions", "reviews"])
def site(request, tmp_path):
    return Site(tmp_path, request.param)


@pytest.mark.slow
def test_a_corrected_file_is_withdrawn_alone_after_its_mate_has_expired(site):
    old, wrong, right = map(site.text, ["old", "wrong", "right"])
    site.count({"old.log": old, "app.log": wrong})
    site.remove("old.log")
    result = site.count({"app.log": right}, on_change="replace")
    assert (result.processed, result.exit_code) == (["app.log"], 0)
    assert result.counters["lines"] == {"counted": 80}
    assert site.holds(old, right)


@pytest.mark.slow
def test_a_file_is_forgotten_alone_after_its_mate_has_expired(site):
    site.count({"old.log": site.text("old"), "app.log": site.text("app")})
    site.remove("old.log")
    result = site.pipeline().forget("app.log")
    assert (result.processed, result.counters) == ([], {})
    assert site.holds(site.text("old"))


@pytest.mark.parametrize("missing", [2, 12])
@pytest.mark.slow
def test_half_a_line_counts_once_when_it_is_finished_after_its_mate_has_expired(site, missing):
    old, app = site.text("old"), site.text("app")
    site.count({"old.log": old, "app.log": app.encode()[:-missing]})
    site.remove("old.log")
    assert site.count({"app.log": app}).exit_code == 0
    assert site.holds(old, app)


@pytest.mark.slow
def test_a_group_is_trimmed_again_and_again_with_prune_between(site):
    texts = {f"{name}.log": site.text(name) for name in "abcd"}
    site.count(texts)
    for name in ["b.log", "a.log", "d.log", "c.log"]:
        site.pipeline().forget(name)
        del texts[name]
        site.pipeline().prune()
        assert len({file.parent for file in site.partials()}) == bool(texts)
        assert site.holds(*texts.values()) if texts else not site.filled()
        verification = site.pipeline().verify(deep=True)
        assert verification.ok
        assert f"{len(texts)} files give the stored output again" in str(verification.findings)


@pytest.mark.slow
def test_a_file_that_came_in_several_pieces_is_withdrawn_whole(site, monkeypatch):
    plan_tasks, planned = feed.plan_tasks, []

    def in_three(job, work, workers, **how):
        planned.extend(tasks := plan_tasks(job, work, 3, smallest=1))
        return tasks

    monkeypatch.setattr(feed, "plan_tasks", in_three)
    large = site.text("large", rows=60_000)
    site.count({"a.log": site.text("a"), "large.log": large, "z.log": site.text("z")})
    assert sum(piece.file == 1 for task in planned for piece in task) == 3
    site.pipeline().forget("a.log")
    assert site.holds(large, site.text("z"))
    site.pipeline().forget("large.log")
    assert site.holds(site.text("z"))


def test_a_trimmed_group_has_the_counters_of_a_fresh_count(site):
    texts = {
        "interactions": 'Calls\nfrom,to,date\n{0},"b@x, e@x",2014-01-17\n{0},b,2014-01-17\nodd\n',
        "reviews": "Reviews\nproduct,price,review\n{0},1,good\n{0},2,bad\nodd\n",
    }
    site.count({f"{name}.csv": texts[site.job].format(name) for name in "abc"})
    site.pipeline().forget("b.csv")
    (group,) = json.loads(max(site.output.glob("batches/*/manifest.json")).read_text())["groups"]
    fresh = Site(site.folder / "fresh", site.job)
    counters = fresh.count({f"{name}.csv": texts[site.job].format(name) for name in "ac"}).counters
    assert counters == {"lines": {"counted": 4, "passed over as headings": 4}, "bad lines": {"not a row": 2}}
    assert (group["counters"], site.filled()) == (counters, fresh.filled())


def test_a_group_of_one_range_has_no_pack(site):
    site.count({"a.log": site.text("a")})
    assert site.partials()
    assert not site.partials("*_ranges*")


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("damaged\n")])
@pytest.mark.slow
def test_a_lost_pack_is_reported_and_made_again_by_the_remedy(site, harm):
    site.count({"a.log": site.text("a"), "b.log": site.text("b")})
    before, (pack,) = site.filled(), site.partials("*_ranges*")
    harm(pack)
    assert not site.pipeline().verify().ok
    with pytest.raises(FloodmarkError, match=r"_ranges.* is missing or damaged.*floodmark redo --batch 1 -"):
        site.pipeline().forget("a.log")
    assert site.filled() == before
    site.pipeline().redo(batches=[1])
    site.pipeline().forget("a.log")
    assert site.holds(site.text("b"))
    assert site.pipeline().verify(deep=True).ok


def room(site):
    return sum(file.stat().st_size for file in site.partials())


@pytest.mark.parametrize(("files", "rows"), [(1, 2000), (4, 500), (300, 1)])
def test_partials_take_no_more_room_than_the_input_although_no_row_repeats(site, files, rows):
    chance = random.Random(1)

    def row():
        first, second = chance.randrange(10**9), chance.randrange(10**9)
        if site.job == "reviews":
            return f"{first:x}\t{second % 1000}\tS\t{chance.randbytes(8).hex()}\n"
        return f"{first};{second};2014-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}\n"

    texts = {f"{number}.log": "".join(row() for _ in range(rows)) for number in range(files)}
    assert site.count(texts).counters == {"lines": {"counted": files * rows}}
    assert 0 < room(site) <= sum(map(len, texts.values()))


@pytest.mark.cluster
def test_a_group_that_hadoop_counted_is_trimmed(site, hdfs):
    texts = {f"{name}.log": site.text(name) for name in "abc"}
    cluster = {"engine": "hadoop", "hadoop": str(BIN / "hadoop"), "webhdfs": WEBHDFS}
    site.count(texts, **cluster)
    assert site.pipeline(**cluster).forget("b.log").applications == []
    assert site.holds(texts["a.log"], texts["c.log"])
    assert site.pipeline().verify(deep=True).ok

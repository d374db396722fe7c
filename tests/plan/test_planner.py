"""The planner alone: a listing and what is on record go in, and a plan comes out. No job runs."""

from collections import defaultdict
from dataclasses import replace
from random import Random

import pytest

from floodmark import FloodmarkError
from floodmark.ledger.entries import keys_of
from floodmark.log.records import Group, GroupRecord, Range
from floodmark.plan import planner, survey
from floodmark.plan.decisions import Action, Lane, Policy, Request, Selection, Situation
from floodmark.plan.planner import plan
from floodmark.run.changes import is_vacant
from floodmark.sources import reader
from floodmark.sources.inspection import Examiner
from floodmark.sources.reader import InputChanged, InputReader, Wait
from floodmark.sources.scope import Scope
from floodmark.sources.verdict import Verdict
from tests.support.world import World

A, B, C = (b"".join(b"%s%03d\n" % (name, n) for n in range(300)) for name in (b"a", b"b", b"c"))
SHORT = b"one\ntwo\n"
ANY_TEXT = Examiner(lambda head, whole: Verdict(blank=whole and not head))


class Folder(World):
    """Files in memory, and the records of the plans so far, as for a user's script."""

    def __init__(self):
        super().__init__()
        self.batch, self.records, self.known, self.groups = 0, {}, {}, {}

    def put(self, path, text, **how):
        self.create(path, text=text, **how)

    def plan(self, request=Request(), left=(), waiting=None, **policy):  # noqa: B008
        listing, records = {info.path: info for info in self.walk()}, self.records
        self.batch += 1
        situation = Situation(
            batch=self.batch,
            now_ms=int(self.now * 1000),
            listing=listing,
            due=[
                info
                for path, info in sorted(listing.items())
                if is_vacant(was := records.get(path)) or was.gone or was.seen != info or request.names(path)
            ],
            absent=[each for path, each in records.items() if not each.gone and path not in listing],
            left=[records[path] for path in left],
            waiting=waiting or {},
            policy=Policy(**policy),
            request=request,
            has_holds=True,
        )
        self.made = made = plan(situation, self, InputReader(self, Scope(), ANY_TEXT))
        self.records |= made.files
        self.known |= made.contents
        for record in made.withdraws:
            del self.groups[record.group]
        for index, lane in enumerate(Lane):
            group, counts = Group(self.batch, index), [c for c in made.counts if c.lane is lane]
            ranges = [Range(n, c.content, c.source.start, c.end, c.lines, 0) for n, c in enumerate(counts)]
            self.groups |= {group: GroupRecord(group=group, fingerprint="", ranges=ranges)} if ranges else {}
        return made

    def counts(self, *arguments, **keywords):
        """What the next plan counts."""
        sources = (each.source for each in self.plan(*arguments, **keywords).counts)
        return sorted(self.files[each.path].text[each.start : each.length] for each in sources)

    def files_at(self, paths):
        return {path: self.records[path] for path in paths if path in self.records}

    def contents(self, ids):
        return {key: self.known[key] for key in ids}

    def linked(self, keys):
        found = defaultdict(list)
        for content in self.known.values():
            for key in set(keys) & set(keys_of(content)):
                found[key].append(content.id)
        return found

    def ranges_of(self, content):
        return [(group, r) for group in self.all_groups() for r in group.ranges if r.content == content.id]

    def groups_of(self, content):
        return [group for group in self.all_groups() if any(r.content == content.id for r in group.ranges)]

    def groups_in(self, batch):
        return [record for record in self.all_groups() if record.group.batch == batch]

    def held(self):
        return [each for each in self.known.values() if each.hold or each.state == "held"]

    def all_contents(self):
        return self.known.values()

    def all_groups(self):
        return self.groups.values()


def counted(files):
    folder = Folder()
    for path, text in files.items():
        folder.put(path, text)
    folder.plan()
    return folder


def naming(**paths):
    return Request(**{command: Selection(frozenset([path])) for command, path in paths.items()})


@pytest.mark.parametrize(("ranges", "counts", "withdrawn"), [(True, [C], 0), (False, [A + C, B], 1)])
def test_growth_is_a_range_or_else_redoes_its_group(ranges, counts, withdrawn):
    folder = counted({"app.log": A, "other": B})
    folder.write("app.log", A + C)
    assert (folder.counts(ranges=ranges), len(folder.made.withdraws)) == (counts, withdrawn)


@pytest.mark.parametrize(
    ("text", "is_held"),
    [(SHORT, False), (SHORT + b"three\n", True), (b"r" * 1023 + b"\n", False), (b"r" * 1024 + b"\n", True)],
)
def test_a_duplicate_repeats_more_than_two_lines_or_more_than_a_kibibyte(text, is_held):
    folder = counted({"sent": text})
    folder.put("resent", text)
    assert folder.plan().actions["resent"] is (Action.HOLD if is_held else Action.COUNT)


@pytest.mark.parametrize("header", [b"", b"# " + b"h" * 2000 + b"\n#\n"], ids=["first line", "header"])
@pytest.mark.parametrize(("agreed", "is_held"), [(1023, False), (1024, True)])
def test_two_files_begin_alike_from_one_kibibyte_after_the_top(header, agreed, is_held):
    start = (header or b"first\n") + b"r" * agreed
    folder = counted({"sent": start + b"1\n"})
    folder.put("resent", start + b"2\n")
    assert folder.plan().actions["resent"] is (Action.HOLD if is_held else Action.COUNT)


@pytest.mark.parametrize("name", ["app.log.1", "app-20140117.log.gz", "d/app.log.1"])
def test_a_copy_of_a_live_log_waits_and_is_then_held_at_any_size(name):
    folder = counted({"app.log": SHORT})
    folder.put(name, SHORT + C)
    assert folder.plan(on_duplicate="count").waiting == {name: Wait.COPY}
    folder.now += 60
    assert folder.plan(on_duplicate="count").actions == {name: Action.HOLD}
    folder.write("app.log", B)
    assert folder.counts() == [B, C]


@pytest.mark.parametrize(
    ("text", "mtime_kept", "action"),
    [(A, 1, Action.FOLLOW), (A, 0, Action.HOLD), (SHORT, 1, Action.FOLLOW), (SHORT, 0, Action.COUNT)],
)
def test_content_that_left_is_followed_only_with_a_sign_of_a_move(text, mtime_kept, action):
    folder = counted({"here": text})
    folder.put("there", text, mtime=folder.files.pop("here").mtime * mtime_kept)
    assert folder.plan().actions["there"] is action


def test_content_that_left_before_the_last_run_comes_back_as_a_duplicate():
    folder = counted({"here": A, "other": B})
    folder.remove("here")
    folder.plan()
    folder.put("there", A)
    assert [each.lane for each in folder.plan(on_duplicate="count").counts] == [Lane.DUPLICATE]


@pytest.mark.parametrize("taken", [False, True], ids=["free", "taken"])
def test_content_that_left_while_the_listing_was_empty_has_only_just_left(taken):
    folder = counted({"here": A})
    folder.remove("here")
    folder.plan()
    folder.put("there" if taken else "here.1", A + C)
    if taken:
        folder.put("here", B)
    assert folder.counts(left=["here"]) == [B] * taken + [C]


@pytest.mark.parametrize(("others", "counts"), [({"app.log": B}, [C]), ({}, [SHORT + C])])
def test_a_short_file_is_followed_from_one_rotated_name_to_the_next_only_beside_its_log(others, counts):
    folder = counted({"app.log.1": SHORT} | others)
    folder.remove("app.log.1")
    folder.put("app.log.2.gz", SHORT + C)
    assert folder.counts() == counts


@pytest.mark.parametrize(
    ("name", "text", "action"),
    [
        ("app.log.1", A[:1200], Action.HOLD),
        ("app.log.1", A[:3], Action.HOLD),
        ("app.log.1", A[:1195] + b"diff\n", Action.HOLD),
        ("unrelated", A[:1200], Action.HOLD),
        ("app.log.1", A[:10] + b"diff\n", Action.COUNT),
        ("unrelated", A[:10], Action.COUNT),
    ],
    ids=["copy", "within the first line", "other end", "other name", "banner", "two lines"],
)
def test_a_shorter_file_is_never_passed_over(name, text, action):
    folder = counted({"app.log": A})
    folder.put(name, text)
    folder.now += 60
    assert folder.plan().actions[name] is action


@pytest.mark.parametrize("grown", [b"", C], ids=["unchanged", "grown"])
def test_a_copy_is_not_held_against_a_log_that_was_truncated_since_the_listing(monkeypatch, grown):
    monkeypatch.setattr(reader, "_KEPT_BYTES", 0)
    folder = counted({"app.log": A})
    if grown:
        folder.write("app.log", A + grown)
    folder.put("app.log.1", A[:1200])
    # Once for the listing, and once for each file that has changed.
    looks = iter([False] * (3 if grown else 2))
    folder.meanwhile = lambda: next(looks, True) and folder.write("app.log", B)
    with pytest.raises(InputChanged):
        folder.plan()


def test_the_archive_of_a_shorter_copy_adds_nothing():
    folder = counted({"app.log": A[:5]})
    folder.put("app.log.1", A[:5])
    folder.write("app.log", A)
    folder.plan(ranges=False)
    folder.write("app.log", b"")
    folder.put("app.log.1.gz", A[:5])
    assert folder.counts(ranges=False) == []


def test_the_file_with_the_same_id_is_the_continuation_and_one_that_diverges_is_held():
    folder = counted({"app.log": A})
    folder.write("app.log", A + B)
    folder.put("app.log.1", A + C)
    assert (folder.counts(), folder.made.actions["app.log.1"]) == ([B], Action.HOLD)


def test_a_new_file_at_the_old_path_is_new_although_it_begins_alike():
    folder = counted({"app.log": SHORT})
    folder.move("app.log", "app.log.1")
    folder.plan()
    folder.put("app.log", SHORT + B)
    assert folder.counts() == [SHORT + B]


def test_a_log_is_followed_to_a_name_that_a_file_with_only_its_header_had():
    folder = counted({"app.log.1": b"header\n"})
    folder.put("app.log", b"header\n" + SHORT)
    folder.plan()
    folder.move("app.log.1", "app.log.2")
    folder.plan()
    folder.move("app.log", "app.log.1")
    folder.write("app.log.1", b"header\n" + SHORT + C)
    assert folder.counts() == [C]


@pytest.mark.parametrize(
    ("on_change", "action", "counts", "withdrawn"),
    [("hold", Action.HOLD, [], 0), ("replace", Action.REDO, [B], 1), ("add", Action.COUNT, [B], 0)],
)
def test_on_change_decides_about_an_overwrite(on_change, action, counts, withdrawn):
    folder = counted({"day-1.csv": A})
    folder.write("day-1.csv", B)
    folder.put("day-2.csv", b"")
    assert folder.counts(on_change=on_change) == counts
    assert (folder.made.actions["day-1.csv"], len(folder.made.withdraws)) == (action, withdrawn)


@pytest.mark.parametrize(("copy", "forgotten"), [("app.log.1", 0), ("app.log.1", 1), ("app.log.1.gz", 0)])
def test_a_log_whose_copy_was_made_while_it_was_empty_is_never_withdrawn(copy, forgotten):
    folder = counted({"app.log": A, copy: b""})
    if forgotten:
        folder.plan(naming(forget=copy))
    folder.write("app.log", B)
    assert (folder.counts(on_change="replace"), folder.made.withdraws) == ([], [])
    assert "come and gone" in folder.records["app.log"].reason


@pytest.mark.parametrize(("others", "action"), [({"app.log": B}, Action.COUNT), ({}, Action.HOLD)])
def test_a_rotated_name_that_takes_over_from_its_neighbour_is_not_overwritten(others, action):
    folder = counted({"app.log.1": b"", "app.log.2": A} | others)
    folder.move("app.log.1", "app.log.2")
    assert folder.plan().actions["app.log.2"] is action


def test_a_hold_follows_its_content_and_outlasts_its_file():
    folder = counted({"data": A})
    folder.write("data", B)
    folder.plan()
    folder.put("data.gz", B + C)
    folder.remove("data")
    assert folder.counts() == []
    folder.remove("data.gz")
    folder.plan()
    assert [(each.path, each.paths) for each in folder.all_contents() if each.hold] == [("data.gz", ())]


def test_a_hold_on_growth_names_the_file_that_grew():
    folder = counted({"data.gz": SHORT, "old": B})
    folder.remove("old")
    folder.put("data", SHORT + C)
    assert folder.counts(ranges=False) == []
    assert [each.path for each in folder.all_contents() if each.hold] == ["data"]


def test_a_file_that_differs_from_held_growth_is_new():
    folder = counted({"app.log.1": b"header\n", "old": B})
    folder.remove("old")
    folder.write("app.log.1", b"header\n" + A)
    folder.plan(ranges=False)
    folder.put("app.log", b"header\n" + C)
    assert folder.counts(ranges=False) == [b"header\n" + C]


def test_a_hold_ends_when_the_old_version_turns_up_under_a_rotated_name():
    folder = counted({"app.log": A})
    folder.write("app.log", B)
    folder.plan()
    folder.put("app.log.1", A)
    assert folder.counts() == [B]


def test_a_held_duplicate_whose_original_is_truncated_was_a_rotations_copy():
    folder = counted({"app.log": A})
    folder.put("old/copy", A)
    assert folder.counts() == []
    folder.write("app.log", B)
    assert folder.counts() == [B]
    assert not any(each.hold for each in folder.all_contents())


def test_only_the_newest_duplicate_is_taken_for_the_copy_of_a_truncated_file():
    folder = counted({"app.log": A})
    folder.put("older", A)
    folder.put("newer", A)
    folder.plan(on_duplicate="hold")
    folder.write("older", A + B)
    folder.write("newer", A + C)
    folder.write("app.log", b"")
    assert folder.counts(on_duplicate="hold") == [C]
    assert [each.path for each in folder.all_contents() if each.hold] == ["older"]


def test_a_duplicate_stays_counted_when_its_forgotten_original_is_overwritten():
    folder = counted({"sent": A})
    folder.put("resent", A)
    folder.plan(on_duplicate="count")
    folder.plan(naming(forget="sent"))
    folder.write("sent", B)
    assert (folder.counts(), folder.made.withdraws) == ([B], [])


@pytest.mark.parametrize(("quiet", "counts", "waits"), [(59, [C], True), (60, [C + b"half"], False)])
def test_an_unfinished_line_waits_for_a_minute(quiet, counts, waits):
    folder = counted({"app.log": A})
    folder.write("app.log", A + C + b"half")
    folder.now += quiet
    assert (folder.counts(), folder.made.waiting) == (counts, {"app.log": Wait.UNFINISHED} if waits else {})


def test_a_counted_half_line_that_is_continued_has_its_range_redone():
    folder = counted({"app.log": A + b"ha"})
    folder.write("app.log", A + b"half\n")
    assert (folder.counts(), len(folder.made.withdraws)) == ([A + b"half\n"], 1)


def test_a_counted_half_line_that_cannot_be_redone_is_reported():
    folder = counted({"app.log": A + b"ha", "old": B})
    folder.remove("old")
    folder.write("app.log", A + b"half\n" + C)
    assert (folder.counts(), [text for _, _, text in folder.made.half_lines]) == ([C], [b"half"])


def test_forget_redoes_the_rest_of_the_group_or_is_refused():
    folder = counted({"a": A, "b": B, "c": C})
    assert folder.counts(naming(forget="a")) == [B, C]
    folder.remove("c")
    with pytest.raises(FloodmarkError, match="c is gone"):
        folder.plan(naming(forget="b"))


def test_nothing_is_decided_while_lost_content_may_be_in_an_archive_that_is_being_written():
    folder = counted({"app.log": A})
    folder.write("app.log", B)
    folder.put("app.log.1.gz", A, share=0.5)
    made = folder.plan(waiting={"app.log.1.gz": Wait.YOUNG})
    assert (made.changes, made.waiting["app.log"]) == (False, Wait.UNCLEAR)


LARGE = A * 400
EDITS = {"start": 100, "middle": len(LARGE) // 2, "end": len(LARGE) - 65_000}


@pytest.mark.parametrize(
    ("edit", "limit", "keeps_id", "noticed"),
    [
        ("middle", len(LARGE), True, False),
        ("start", len(LARGE), True, True),
        ("end", len(LARGE), True, True),
        ("middle", len(LARGE), False, True),
        ("middle", reader.SHORTCUT_BYTES, True, True),
    ],
)
def test_only_a_large_file_that_grew_and_kept_its_id_is_compared_at_its_ends_alone(
    monkeypatch, edit, limit, keeps_id, noticed
):
    monkeypatch.setattr(reader, "SHORTCUT_BYTES", limit)
    folder, at = counted({"app.log": LARGE}), EDITS[edit]
    (folder.write if keeps_id else folder.put)("app.log", LARGE[:at] + b"!" + LARGE[at + 1 :] + C)
    assert folder.plan().actions["app.log"] is (Action.HOLD if noticed else Action.GROW)


@pytest.mark.parametrize("other", [b"!" + LARGE[1:] + C, LARGE[:300_000] + B * 300], ids=["start", "end"])
def test_a_large_file_that_differs_at_either_end_is_read_whole_and_so_is_known_again(monkeypatch, other):
    monkeypatch.setattr(reader, "SHORTCUT_BYTES", len(LARGE))
    folder = counted({"app.log": LARGE})
    folder.write("app.log", other)
    folder.plan()
    folder.remove("app.log")
    folder.put("app.log.gz", other)
    assert folder.counts() == []


def test_a_rotated_file_that_holds_only_the_first_line_of_its_log_waits():
    folder = counted({"app.log": b"header\n" + SHORT})
    folder.put("app.log.1", b"header\n")
    assert (folder.counts(), folder.made.waiting) == ([], {"app.log.1": Wait.COPY})


def test_held_growth_stays_held_when_a_shorter_file_joins_its_content():
    folder = counted({"app.log.1": b"header\n", "old": B})
    folder.remove("old")
    folder.write("app.log.1", b"header\n" + A)
    folder.put("app.log", C)
    folder.plan(ranges=False)
    folder.move("app.log", "app.log.2")
    folder.put("app.log", b"header\n")
    folder.plan(ranges=False)
    assert [content.path for content in folder.known.values() if content.hold] == ["app.log.1"]


@pytest.mark.parametrize("seed", range(100))
def test_the_fast_path_for_new_files_makes_the_same_plan(seed, monkeypatch):
    monkeypatch.setattr(survey, "MOST_ALIKE", 2)
    names = ["a.log", "a.log.1", "a.log.gz", "b", "c", "d", "e"]
    texts = [b"", SHORT, b"x\n", b"half", b'"\n', A, A + B, A + C, A + b"1\n", A + b"2\n", B, C * 200]

    def plans():
        random, folder = Random(seed), Folder()
        policy = {"on_duplicate": random.choice(["count", "skip", "hold"])}
        for _ in range(4):
            for name in random.sample(names, 3):
                if name in folder.files and random.random() < 0.3:
                    folder.move(name, random.choice([each for each in names[:2] + names[3:] if each != name]))
                else:
                    folder.put(name, random.choice(texts))
            waiting = dict.fromkeys(random.sample(sorted(folder.files), random.randint(0, 1)), Wait.YOUNG)
            made = folder.plan(waiting=waiting, **policy)
            yield replace(made, counts=set(made.counts))

    fast = list(plans())
    monkeypatch.setattr(planner, "count_arrivals", lambda *_: ())
    monkeypatch.setattr(survey.Survey, "find_strangers", lambda *_: None)
    assert fast == list(plans())

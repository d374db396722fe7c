"""redo, forget, verify, prune, why and adopt."""

import pytest

from floodmark import Action, FloodmarkError, SettingsError
from tests.support.landing import log, one_off, without_ids

COPY = {"mapper": "cat"}
FEBRUARY = log("feb", day="2014-02-01")


def in_batches(site, *batches, **settings):
    """Each batch is a dict of files."""
    for files in batches:
        for name, text in files.items():
            site.put(name, text)
        site.run(**settings)
    return site.pipeline(**settings)


def failures(verification):
    return [finding.subject for finding in verification.findings if not finding.ok]


@pytest.mark.parametrize(
    ("choice", "again"),
    [({"batches": [2]}, ["b"]), ({"everything": True}, ["a", "b"])],
    ids=["batch", "everything"],
)
def test_redo_leaves_each_row_once(anywhere, choice, again):
    pipeline = in_batches(anywhere, {"a": "a\n"}, {"b": "b\n"}, job=COPY)
    assert pipeline.redo(**choice).processed == again
    assert anywhere.lines() == ["a", "b"]
    assert pipeline.verify().ok


def test_redo_leaves_only_the_corrected_rows(anywhere):
    pipeline = in_batches(anywhere, {"a": "wrong\n", "mate": "mate\n"}, {"b": "b\n"}, job=COPY)
    anywhere.put("a", "right\n")
    assert pipeline.redo("a").processed == ["a", "mate"]
    assert anywhere.lines() == ["b", "mate", "right"]


@pytest.mark.slow
def test_forget_withdraws_a_deleted_file_and_empties_its_month(anywhere):
    pipeline = in_batches(anywhere, {"a": log("a"), "feb": FEBRUARY}, {"b": log("b")})
    anywhere.remove("feb")
    pipeline.forget("feb")
    assert anywhere.counts() == one_off(log("a", "b"))
    assert (anywhere.results() / "interactions-2014-02.csv").read_bytes() == b""
    assert pipeline.verify(deep=True).ok


@pytest.mark.slow
def test_a_forgotten_file_stays_out_even_if_renamed_until_it_is_redone(landing):
    pipeline = in_batches(landing, {"tests/a": log("a"), "tests/b": log("b"), "real": log("z")})
    assert pipeline.forget("tests").paths(Action.FORGET) == ["tests/a", "tests/b"]
    landing.move("tests/a", "a")
    pipeline.run()
    assert landing.counts() == one_off(log("z"))
    pipeline.redo("a")
    assert landing.counts() == one_off(log("a", "z"))


@pytest.mark.parametrize("command", ["redo", "forget"])
def test_a_withdrawal_that_would_lose_a_deleted_file_needs_consent(landing, command):
    pipeline = in_batches(landing, {"a": "a\n", "gone": "z\n"}, job=COPY)
    landing.remove("gone")
    with pytest.raises(FloodmarkError, match=r"gone is gone.*--drop-missing"):
        getattr(pipeline, command)("a")
    assert landing.lines() == ["a", "z"]
    getattr(pipeline, command)("a", drop_missing=True)
    assert landing.lines() == (["a"] if command == "redo" else [])


@pytest.mark.parametrize("command", ["redo", "forget"])
def test_a_dry_run_names_the_files_and_writes_nothing(landing, command):
    pipeline = in_batches(landing, {"a": log("a"), "mate": log("b")}, job=COPY)
    before = landing.snapshot()
    assert [file.path for file in getattr(pipeline, command)("a", dry_run=True).files] == ["a", "mate"]
    assert landing.snapshot() == before


@pytest.mark.parametrize(
    ("paths", "choice", "message"),
    [([], {}, "Name some files"), (["typo"], {}, "not one of"), ([], {"batches": [9]}, "no batch 9")],
)
def test_redo_refuses_what_it_does_not_know(landing, paths, choice, message):
    with pytest.raises(SettingsError, match=message):
        in_batches(landing, {"a": log("a")}).redo(*paths, **choice)


@pytest.mark.parametrize("job", ["interactions", COPY], ids=["totals", "parts"])
def test_losing_the_ledger_and_the_results_loses_nothing_even_with_the_input_gone(anywhere, job):
    pipeline = in_batches(anywhere, {"a": log("a")}, {"b": log("b"), "feb": FEBRUARY}, job=job)
    before = {file.name: file.read_bytes() for file in anywhere.results().iterdir()}
    for name in ("a", "b", "feb"):
        anywhere.remove(name)
    anywhere.lose_ledger()
    anywhere.lose("results")
    assert len(failures(pipeline.verify())) == 3
    assert pipeline.verify(repair=True).ok
    assert {file.name: file.read_bytes() for file in anywhere.results().iterdir()} == before


@pytest.mark.slow
def test_a_plain_run_makes_lost_totals_again(anywhere):
    in_batches(anywhere, {"a": log("a")}, {"b": log("b"), "feb": FEBRUARY})
    anywhere.lose("results")
    anywhere.lose("totals")
    anywhere.run()
    assert anywhere.counts() == one_off(log("a", "b"), FEBRUARY)


@pytest.mark.parametrize("victim", ["results/*", "totals/*", "batches/000001/*/partials/*"])
@pytest.mark.slow
def test_verify_finds_and_repairs_an_edited_file(landing, victim):
    pipeline = in_batches(landing, {"a": log("a")}, {"b": log("b")})
    (file,) = landing.output.glob(victim)
    file.write_bytes(file.read_bytes().replace(b"a;hub", b"x;hub"))
    assert failures(pipeline.verify()) == [str(file.relative_to(landing.output))]
    assert pipeline.verify(repair=True, deep=True).ok
    assert landing.counts() == one_off(log("a", "b"))


@pytest.mark.parametrize("damage", [lambda text: text[:-30], lambda text: text.replace('"a"', '"x"')])
def test_verify_finds_a_damaged_manifest(landing, damage):
    pipeline = in_batches(landing, {"a": log("a")}, {"b": log("b")})
    manifest = landing.output / "batches/000001/manifest.json"
    manifest.write_text(damage(manifest.read_text()))
    assert failures(pipeline.verify(repair=True)) == ["manifests"]


def test_a_deep_verify_runs_the_job_again_on_what_remains(landing):
    pipeline = in_batches(landing, {"a": "a\n"}, {"b": "b\n"}, job={"mapper": "cat; echo $$"})
    landing.remove("a")
    assert pipeline.verify().ok
    deep = pipeline.verify(deep=True)
    assert failures(deep) == ["batch 2"]
    assert "1 not checked" in deep.findings[-1].detail


def test_prune_frees_withdrawn_output_and_nothing_that_a_repair_needs(anywhere):
    pipeline = in_batches(anywhere, {"a": "wrong\n"}, {"b": "b\n"}, job=COPY)
    anywhere.put("a", "right\n")
    pipeline.redo("a")
    assert (paths := pipeline.prune(dry_run=True).paths) == pipeline.prune().paths
    assert without_ids(paths) == ["batches/000001/partials/part-000001-00000"]
    assert pipeline.prune().paths == []

    anywhere.lose_ledger()
    anywhere.lose("results")
    assert pipeline.verify(repair=True, deep=True).ok
    assert anywhere.lines() == ["b", "right"]


def test_prune_keeps_the_live_part_of_a_batch(landing):
    job = {"mapper": "cat", "split": False}
    pipeline = in_batches(landing, {"live": "a\n", "mate": "z\n"}, job=job)
    for name in "bc":
        landing.append("live", f"{name}\n")
        pipeline.run()
    assert pipeline.prune().size > 0
    landing.remove("mate")
    pipeline.forget("live")
    landing.lose("results")
    assert pipeline.verify(repair=True).ok
    assert landing.lines() == ["z"]


def test_why_explains_every_kind_of_path(anywhere):
    files = {name: log(name) for name in ("counted", "held", "gone", "moved", "forgotten")}
    pipeline = in_batches(anywhere, files | {"junk.gz": "junk", "x.tmp": "", "skip.me": ""}, exclude="*.me")
    pipeline.forget("forgotten")
    anywhere.put("held", log("other"))
    anywhere.remove("gone")
    anywhere.move("moved", "there")
    pipeline.run()
    anywhere.put("new", log("new"), age=7200)
    anywhere.put("young", log("young"))

    expected = {
        "counted": ("counted", 1, ""),
        "held": ("held", 3, "floodmark redo held --keep-old"),
        "gone": ("counted", 1, "floodmark forget gone"),
        "moved": ("moved", 3, "moved to there"),
        "there": ("counted", 1, "moved from moved"),
        "forgotten": ("forgotten", 2, "floodmark redo forgotten"),
        "junk.gz": ("quarantined", 1, "floodmark redo junk.gz"),
        "x.tmp": ("ignored", None, "copy that is under way"),
        "skip.me": ("ignored", None, "'*.me' in `exclude`"),
        "new": ("new", None, "no run has seen it"),
        "young": ("waiting", None, "--settle 0"),
        "typo": ("unknown", None, "no such file"),
    }
    found = anywhere.pipeline(exclude="*.me", settle="1h").why(*expected)
    for each, (state, batch, words) in zip(found, expected.values(), strict=True):
        assert (each.state, each.batch) == (state, batch), each
        assert words in " ".join([each.reason, *each.notes]), each


def test_adopted_files_are_not_counted_even_when_moved_but_a_late_one_is(anywhere):
    anywhere.put("old", log("old"), age=10**9)
    anywhere.put("new", log("new"))
    pipeline = anywhere.pipeline()
    assert pipeline.adopt("2014-01-17").paths(Action.ADOPT) == ["old"]
    anywhere.move("old", "archive/old")
    anywhere.put("late", log("late"), age=10**9 + 60)
    assert pipeline.run().processed == ["late", "new"]
    assert anywhere.counts() == one_off(log("late", "new"))

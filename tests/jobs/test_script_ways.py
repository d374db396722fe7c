"""How the batches of a job with a reducer add up."""

import pytest

from floodmark import SettingsError
from floodmark.common.errors import JobFailed
from tests.support.command import floodmark

SUM = "awk -F'\\t' '{ n[$1] += $2 } END { for (key in n) print key \"\\t\" n[key] }' | sort"
MEAN = "awk -F'\\t' '{ n[$1]++; s[$1] += $2 } END { for (k in n) print k \"\\t\" s[k] / n[k] }' | sort"
TOP = f"{SUM} -k2,2nr | sed -n 1p"
PICKY = (
    'awk -F\'\\t\' \'$2 == "bad" { print "reporter:reject:no number\\t" $0 > "/dev/stderr"; next } '
    '$2 == "fatal" { exit 1 } { print }\''
)


def results(landing):
    return {file.name: file.read_text() for file in sorted(landing.results().iterdir())}


def two_batches(landing, first, second, **keys):
    job = landing.pipeline({"mapper": "cat", **keys})
    landing.put("one", first)
    job.run()
    landing.put("two", second)
    job.run()
    return job


def kept(landing):
    (total,) = (landing.results().parent / "totals").iterdir()
    return total.read_text()


@pytest.mark.parametrize(
    ("reducer", "first", "second", "expected"),
    [
        (SUM, "a\t1\na\t1\n", "a\t1\n", "a\t3\n"),
        (MEAN, "a\t10\na\t10\na\t10\n", "a\t50\n", "a\t20\n"),
        (TOP, "a\t3\nb\t2\n", "c\t3\nb\t2\n", "b\t4\n"),
        ("cat", "\ufeff\ufeffb\t1\n", "\ufeff\ufeffa\t1\n", "\ufeffa\t1\n\ufeffb\t1\n"),
    ],
    ids=["sum", "mean", "top", "keys that start with a BOM"],
)
def test_the_reducer_runs_over_all_batches(landing, reducer, first, second, expected):
    job = two_batches(landing, first, second, reducer=reducer)
    assert results(landing) == {"part-00000": expected}
    assert job.verify(deep=True).ok


def test_the_input_may_grow_go_and_be_forgotten(landing):
    job = two_batches(landing, "a\t10\n", "a\t20\nb\t1\n", reducer=MEAN)
    landing.put("two", "a\t20\nb\t1\na\t60\n")
    assert job.run().published == ["part-00000"]
    assert results(landing) == {"part-00000": "a\t30\nb\t1\n"}
    job.forget("two")
    assert results(landing) == {"part-00000": "a\t10\n"}
    job.forget("one")
    assert results(landing) == {"part-00000": ""}


def test_a_combiner_keeps_one_line_for_each_key(landing):
    two_batches(landing, "a\t1\nb\t1\n" * 50, "a\t2\n" * 50, reducer=TOP, combiner=SUM)
    assert kept(landing) == "a\t150\nb\t50\n"
    assert results(landing) == {"part-00000": "a\t150\n"}


def test_aggregate_combines_by_itself(landing):
    lines = "LongValueSum:n\t2\nUniqValueCount:u\t{0}\nValueHistogram:h\tx\n"
    two_batches(landing, lines.format("x") * 2, lines.format("y") + lines.format("x"), reducer="aggregate")
    assert (
        kept(landing)
        == "LongValueSum:n\t8\nUniqValueCount:u\tx\nUniqValueCount:u\ty\nValueHistogram:h\tx\t4\n"
    )
    assert results(landing) == {"part-00000": "n\t8\nu\t2\nh\t1\t4\t4\t4\t4.0\t0.0\n"}


def test_each_key_stays_with_its_reducer(landing):
    two_batches(landing, "a\t1\nb\t1\n", "b\t2\na\t4\n", reducer=SUM, reducers=3)
    assert results(landing) == {"part-00000": "b\t3\n", "part-00001": "", "part-00002": "a\t5\n"}


def test_per_batch_gives_files_for_each_batch_and_cannot_be_dropped_halfway(landing):
    two_batches(landing, "a\t1\na\t1\n", "a\t1\n", reducer=SUM, per_batch=True)
    assert results(landing) == {"part-000001-00000": "a\t2\n", "part-000002-00000": "a\t1\n"}
    job = landing.pipeline({"mapper": "cat", "reducer": SUM})
    landing.put("three", "a\t7\n")
    with pytest.raises(SettingsError, match=r"made with files for each batch.*redo"):
        job.run()
    job.redo(everything=True)
    job.run()
    assert results(landing) == {"part-00000": "a\t10\n"}


def test_a_reducers_rejects_are_reported_once(landing):
    job = two_batches(landing, "a\tbad\nb\t1\nc\t1\n", "d\t1\n", reducer=PICKY)
    landing.put("three", "a\tbad\ne\t1\nf\t1\n")
    job.run()
    reports = sorted(landing.results().parent.glob("batches/*/rejected.tsv"))
    assert {file.parent.name: file.read_text().count("no number") for file in reports} == {
        "000001": 1,
        "000003": 1,
    }
    assert sum(each.lines for each in job.status().bad_lines) == 2


def test_a_file_on_which_the_reducer_fails_can_be_isolated(landing):
    keys = {"mapper": "cat", "reducer": PICKY}
    landing.put("good", "a\t1\n")
    landing.put("poison", "b\tfatal\n")
    with pytest.raises(JobFailed, match="The reducer"):
        landing.pipeline(keys).run()
    job = landing.pipeline(keys, on_error="isolate")
    job.run()
    assert [each.path for each in job.status().quarantined] == ["poison"]
    assert results(landing) == {"part-00000": "a\t1\n"}


def test_the_job_says_which_way_it_takes(landing):
    job = landing.pipeline({"mapper": "cat", "reducer": SUM})
    landing.put("one", "a\t1\n")
    (first,) = job.run().notes
    assert all(words in first for words in ("over all of it", "`combiner`", "per_batch"))
    landing.put("two", "a\t2\n")
    assert "per_batch" not in job.run().notes[0]
    assert "`merge` is quicker" in job.status().job_notes[1]


@pytest.mark.parametrize(("reducer", "is_sound"), [(SUM, True), (MEAN, False)], ids=["sum", "mean"])
def test_try_and_verify_test_the_merge(landing, reducer, is_sound):
    job = two_batches(landing, "a\t10\na\t10\na\t10\na\t14\n", "a\t56\n", reducer=reducer, merge=reducer)
    trial = job.try_out("one")
    assert (trial.exit_code, bool(trial.warnings)) == ((0, False) if is_sound else (3, True))
    verified = job.verify(deep=True)
    assert verified.ok is is_sound
    said = " ".join(finding.detail for finding in verified.findings)
    assert is_sound or r"'a\t33.5' in steps, and the job gives 'a\t20' at once" in said


def test_the_flag_per_batch(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "one").write_text("a\t1\n")
    flags = ["-input", "in", "-output", "out", "-mapper", "cat", "-reducer", "cat", "--per-batch"]
    assert "each batch alone" in floodmark("streaming", *flags, cwd=tmp_path).stdout
    assert [file.name for file in (tmp_path / "out" / "results").iterdir()] == ["part-000001-00000"]

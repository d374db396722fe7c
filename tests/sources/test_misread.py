"""Files and folders that are easy to get wrong."""

import os

import pytest

from floodmark import Action, Pipeline
from tests.support.cluster import WEBHDFS
from tests.support.landing import BOUND_BY_MODES, log, one_off


@pytest.mark.parametrize("ending", [".filepart", ".partial", ".PARTIAL"])
def test_an_upload_counts_only_under_its_final_name(landing, ending):
    landing.put(f"x.log{ending}", log("a"))
    assert landing.run().files == []
    landing.append(f"x.log{ending}", log("b"))
    landing.move(f"x.log{ending}", "x.log")
    landing.run()
    assert landing.counts() == one_off(log("a", "b"))


@pytest.mark.parametrize(
    "job", [["--job", "interactions"], ["--mapper", "cat"], ["--job", '{ mapper = "cat", pack = false }']]
)
@pytest.mark.slow
def test_a_name_that_is_not_utf8_is_counted_and_can_be_named(landing, job):
    name = os.fsdecode(b"caf\xe9/r\xe9sum\xe9.log")
    landing.put(name, log("a"))
    flags = [*job, "--input", "in", "--output", "out"]
    said = landing.command("run", *flags, status=0, process=True).stdout
    assert "counted 1 file" in said
    assert r"counted caf\xe9/r\xe9sum\xe9.log" in said
    landing.append(name, log("b") + "bad line\n")
    for command in (["run", "--json"], ["status"], ["why", name], ["verify", "--deep"], ["redo", name]):
        landing.command(*command, *flags, status=0)
    assert len(landing.counts() or landing.lines()[:2]) == 2


@pytest.mark.slow
def test_a_folder_that_cannot_be_listed_is_named_and_its_files_are_not_taken_for_deleted(landing):
    def command(*words, status):
        done = landing.command(*words, *landing.flags, through=BOUND_BY_MODES, process=True, status=status)
        return done.stdout + done.stderr

    (landing.input / "lost+found").mkdir(mode=0)
    landing.put("private/a.log", log("a"))
    assert "lost+found" not in command("run", status=0)
    landing.put("private/b.log", log("b"))
    landing.put("c.log", log("c"))
    (landing.input / "private").chmod(0)
    said = command("run", status=3)
    assert "quarantined private/: this folder cannot be listed" in said
    assert "gone" not in said
    assert "private/" in command("status", "--check", status=3)
    assert landing.counts() == one_off(log("a", "c"))
    (landing.input / "private").chmod(0o700)
    command("run", status=0)
    command("status", "--check", status=0)
    assert landing.counts() == one_off(log("a", "b", "c"))


@pytest.mark.cluster
def test_a_closed_folder_in_hdfs_is_named_too(landing, hdfs, hdfs_folder):
    from hdfs import InsecureClient

    hdfs.write("private/a.log", [log("a").encode()])
    pipeline = Pipeline("interactions", hdfs.url, landing.output, webhdfs=WEBHDFS, hdfs_user="nobody")
    pipeline.run()
    InsecureClient(WEBHDFS).set_permission(f"{hdfs_folder}/private", "700")
    hdfs.write("b.log", [log("b").encode()])
    assert [(file.path, file.action) for file in pipeline.run().files] == [
        ("b.log", Action.COUNT),
        ("private/", Action.QUARANTINE),
    ]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"])
def test_wide_text_reaches_a_script_only_once_its_encoding_is_set(landing, encoding):
    landing.put("words", "the river\nrose\n".encode(encoding))
    result = landing.run(job={"mapper": "cat"})
    assert (result.exit_code, landing.lines()) == (3, [])
    assert "`encoding`" in result.files[0].reason
    landing.run(job={"mapper": "cat", "encoding": encoding})
    assert landing.lines() == ["rose", "the river"]


def test_a_workbook_is_quarantined_with_a_remedy_of_its_own(landing):
    landing.put("book.xlsx", b"PK\x03\x04")
    assert "save a workbook as CSV" in landing.pipeline({"mapper": "cat"}).run().files[0].reason

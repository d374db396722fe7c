"""Pipelines run after those whose results they read."""

import pytest
import tomli_w

from floodmark import Pipeline, SettingsError, load
from floodmark.settings.file import read_file
from floodmark.settings.model import read_access, read_settings
from tests.support.command import floodmark
from tests.support.landing import log


@pytest.fixture
def write(tmp_path):
    def write(**inputs):
        tables = {
            name: {"job": "interactions", "input": given, "output": name} for name, given in inputs.items()
        }
        (file := tmp_path / "floodmark.toml").write_text(tomli_w.dumps({"pipelines": tables}))
        return file

    return write


@pytest.mark.parametrize(
    "given",
    [
        {"pipeline": "first"},
        "first/results/",
        "first/results/day=1",
        "first",
        "link/results",
        "first/results/{year}",
        ["in", "first/results/part-*"],
        ["f*/results"],
        "file://HERE/first/results",
    ],
    ids=str,
)
def test_a_pipeline_comes_after_the_one_that_it_reads(write, tmp_path, given):
    (tmp_path / "link").symlink_to("first")
    given = given.replace("HERE", str(tmp_path)) if isinstance(given, str) else given
    assert list(load(write(second=given, first="in"))) == ["first", "second"]


def test_other_pipelines_keep_their_places(write):
    file = write(z="in", c={"pipeline": "b"}, y="in", b={"pipeline": "a"}, a="in")
    assert list(load(file)) == ["z", "a", "b", "c", "y"]
    done = floodmark("doctor", "y", "c", "a", "z", cwd=file.parent, status=None)
    assert [line for line in done.stdout.splitlines() if line[0] != " "] == ["y", "a", "c", "z"]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": {"pipeline": "a"}}, "cycle: a reads a. "),
        (
            {"a": {"pipeline": "b"}, "b": "c/results", "c": ["a/results/*"]},
            "a reads b, which reads c, which reads a",
        ),
        ({"a": {"pipeline": "claen"}, "clean": "in"}, "unknown pipeline 'claen'. Did you mean 'clean'?"),
        ({"a": {"pipelines": "b"}, "b": "in"}, '`input` is like { pipeline = "clean" }'),
        ({"a": {"pipeline": 1}}, '`input` is like { pipeline = "clean" }'),
        ({"a": [{"pipeline": "b"}], "b": "in"}, "give the path of each pipeline's results"),
    ],
)
def test_a_chain_that_cannot_run_is_refused(write, inputs, message):
    assert message in floodmark("run", cwd=write(**inputs).parent, status=2).stderr


def test_outputs_that_only_lie_in_each_others_inputs_are_no_cycle(tmp_path):
    tables = {
        one: {"job": "interactions", "input": one, "output": f"{other}/_out"} for one, other in ("ab", "ba")
    }
    (file := tmp_path / "floodmark.toml").write_text(tomli_w.dumps({"pipelines": tables}))
    assert list(load(file)) == ["a", "b"]


def test_a_name_needs_its_settings_file(write, tmp_path):
    with pytest.raises(SettingsError, match="from the same settings file"):
        Pipeline("interactions", {"pipeline": "clean"}, tmp_path)
    write(clean="in")
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a").write_text(log("a"))
    floodmark("run", cwd=tmp_path)
    floodmark("run", "--mapper", "cat", "--input", '{ pipeline = "clean" }', "--output", "next", cwd=tmp_path)
    assert (tmp_path / "next/results/part-000001-00000").read_text().startswith("a;hub;")


def test_results_on_another_cluster_are_reached_with_their_own_pipelines_settings(tmp_path):
    first = {"job": "interactions", "input": "in", "output": "hdfs:///first", "webhdfs": "http://127.0.0.1:1"}
    second = {"job": "interactions", "input": {"pipeline": "first"}, "output": "second"}
    (file := tmp_path / "floodmark.toml").write_text(
        tomli_w.dumps({"pipelines": {"a": second, "first": first}})
    )
    settings = read_settings(read_file(file).table("a"), tmp_path, "a")
    assert (settings.webhdfs, read_access(settings).webhdfs) == ([], ["http://127.0.0.1:1"])
    assert load(file)["a"].input == "hdfs:///first/results"

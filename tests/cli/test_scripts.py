"""`floodmark scripts` writes files that need nothing beside them."""

import shutil
import subprocess

import pytest

from floodmark.jobs.bundled import bundled
from tests.support.command import floodmark
from tests.support.oldest_python import oldest_python

INPUTS = {
    "interactions": (b"to,from,time\nbob,ann,2014-02-01\nbob,ann,2014-02-01\n", b"2014-02\tann;bob;2;0;"),
    "reviews": (b"P\t1\tShop\tGreat phone\n", b"positiveReview.tsv\tP:1\tComments(1)\tGreat phone\n"),
}


def output_of(command, data):
    return subprocess.run(command, input=data, capture_output=True, check=True, cwd="/").stdout


@pytest.mark.parametrize("job", INPUTS)
@pytest.mark.slow
def test_each_script_runs_alone_and_gives_what_the_folder_gives(job, tmp_path):
    data, start = INPUTS[job]
    floodmark("scripts", job, "--to", tmp_path / "new")
    names = [f"{job}_mapper.py", f"{job}_reducer.py"]
    assert sorted(file.name for file in (tmp_path / "new").iterdir()) == names

    for name in names:
        (tmp_path / name).mkdir()
        alone = shutil.move(tmp_path / "new" / name, tmp_path / name)
        expected = output_of([oldest_python(), "-S", "-B", bundled("streaming") / name], data)
        assert output_of([oldest_python(), "-I", "-S", alone], data) == output_of([alone], data) == expected
        data = expected
    assert data.startswith(start)


def test_its_own_files_are_replaced_and_no_others(tmp_path):
    floodmark("scripts", "reviews", cwd=tmp_path)
    floodmark("scripts", "reviews", cwd=tmp_path)
    (tmp_path / "interactions_reducer.py").write_text("mine")

    assert "--to" in floodmark("scripts", "interactions", cwd=tmp_path, status=2).stderr
    assert (tmp_path / "interactions_reducer.py").read_text() == "mine"
    assert not (tmp_path / "interactions_mapper.py").exists()


@pytest.mark.parametrize("job", ["load", "nothing"])
def test_a_job_without_scripts_is_refused_with_those_that_have_them(job, tmp_path):
    assert "interactions or reviews" in floodmark("scripts", job, cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    assert (
        "file/below" in floodmark("scripts", "reviews", "--to", "file/below", cwd=tmp_path, status=1).stderr
    )

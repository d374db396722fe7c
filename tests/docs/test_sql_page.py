import re
import shutil

import pytest

from tests.support.manual import ROOT, blocks, shell

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "examples/sql", tmp_path / "examples/sql", ignore=shutil.ignore_patterns("output"))
    return tmp_path


def test_the_examples_give_the_rows_that_the_page_shows(clone):
    script = "".join(blocks("docs/sql.md"))
    shown = re.findall(r"^cat .*# (.*)", script, re.MULTILINE)

    printed = shell(script, clone).splitlines()

    assert len(shown) == 3
    assert {*shown, "2014-01-17,200,2"} <= set(printed)


def test_the_readme_sums_up_an_access_log(clone):
    (script,) = [block for block in blocks("README.md") if "--sql" in block]

    assert re.findall(r"^cat .*# (.*)", script, re.MULTILINE)[0] in shell(script, clone).splitlines()

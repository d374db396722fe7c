import re

import pytest

from tests.support.manual import blocks, shell


@pytest.mark.slow
def test_the_example_of_a_chain_prints_what_it_says(tmp_path):
    (tmp_path / "floodmark.toml").write_text(blocks("docs/chains.md", "toml")[0])
    (script,) = blocks("docs/chains.md")
    printed, shown = shell(script, tmp_path), re.findall(r"# (.*?)…?$", script, re.MULTILINE)
    assert len(shown) == 2
    assert [line for line in shown if line not in printed] == []

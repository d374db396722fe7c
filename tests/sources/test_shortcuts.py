"""The quick ways to read a small file and to go through a listing give what the plain ones give."""

from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodmark.sources import inspection
from floodmark.sources.scope import UNFINISHED, Scope
from floodmark.sources.verdict import Verdict
from floodmark.storage.base import FileInfo
from tests.support.world import World

PIECES = [
    b"a",
    b"#",
    b'"',
    b"\n",
    b"\n",
    b"\r",
    b"\xef\xbb\xbf",
    b"\xff",
    b"row" * 400 + b"\n",
    b"x" * 32_767,
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.integers(0, 2), st.booleans(), st.booleans())
def test_a_small_file_is_inspected_as_any_other(pieces, header_lines, quoted, in_two_blocks):
    text = b"".join(pieces) + b"\n"
    blocks = [text, b"more\n"] if in_two_blocks else [text]

    def examine(head, whole):
        return Verdict(layout=repr((head, whole)), header_lines=header_lines)

    def inspected():
        examiner = inspection.Examiner(examine, quoted=quoted)
        return inspection.inspect(FileInfo("a", len(text), 0, 0, 0), lambda start: iter(blocks), examiner)

    with patch.object(inspection, "_is_small_and_tidy", return_value=False):
        plainly = inspected()
    assert inspected() == plainly


@pytest.mark.parametrize(
    "ignored", [".a", "_a", "b/.a", "b/_c/a", "A.TMP", *(f"a{end}" for end in UNFINISHED)]
)
def test_one_ignored_name_is_found_among_plain_ones(ignored):
    world = World()
    for name in ("a", ignored, "z.tmp/a"):
        world.create(name)
    assert [file.path for file in Scope().files(world, [])] == ["a", "z.tmp/a"]

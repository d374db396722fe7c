"""For tests that compare the messages of two pipelines, whose commands name each its own pipeline."""

from unittest.mock import patch

from floodmark.settings.address import Address


def bare_remedies():
    return patch.object(Address, "command", lambda _, remedy: repr(remedy.words))

"""Copies of the results in databases and files. See docs/export.md."""

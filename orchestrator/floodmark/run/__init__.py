"""A run: find what has changed, build and commit batches, and tell the hooks."""

"""One consistent snapshot of a job's tables, and the exports and the report on top of it."""

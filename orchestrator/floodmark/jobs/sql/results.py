"""The SQL job's results as a table."""

from floodmark.jobs.results import Results


class SqlResults(Results):
    rejects_counter = "bad lines"

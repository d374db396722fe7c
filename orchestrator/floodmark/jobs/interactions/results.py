"""What export and report know of the `interactions` job."""

from floodmark.jobs.base import Results


class InteractionsResults(Results):
    rejects_counter = "bad lines"

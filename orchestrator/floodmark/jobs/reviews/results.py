"""What export and report know of the `reviews` job."""

from floodmark.jobs.base import Results


class ReviewsResults(Results):
    rejects_counter = "bad lines"

"""One-off SQL over the tables of one or more pipelines."""

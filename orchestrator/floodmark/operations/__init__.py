"""What operators ask of a pipeline between runs."""

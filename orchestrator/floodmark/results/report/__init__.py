"""What the results say, for people."""

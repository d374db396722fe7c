"""The SQL job."""

"""From a query to its plan: what is stored for each range, how that is merged, and what makes the result."""

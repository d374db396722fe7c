"""Decide what to do with each file."""

"""Edits labels: one object at a time, in a review of many cases, or for a whole selection."""

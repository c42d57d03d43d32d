"""Editing labels: one decision, a review of many cases, a whole selection, and Undo."""

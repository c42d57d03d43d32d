"""Turns a path into a dataset's tables, with the helpers that the readers in `formats` share."""

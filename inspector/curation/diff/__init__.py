"""Finds what differs between two versions of a dataset, in any two formats."""

from inspector.curation.diff.difference import CHANGES, Difference, diff

__all__ = ["CHANGES", "Difference", "diff"]

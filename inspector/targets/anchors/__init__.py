"""Anchors: where they lie, how they overlap objects, and how to fit them to a dataset."""

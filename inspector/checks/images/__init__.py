"""Checks that read the image files, one at a time."""

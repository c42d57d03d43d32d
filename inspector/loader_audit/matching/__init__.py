"""Finds the images that a sample shows, and pairs its boxes with their objects."""

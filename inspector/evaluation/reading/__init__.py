"""Reads predictions from files, models and tables, and ties them to a dataset's images."""

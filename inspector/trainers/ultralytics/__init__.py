"""Ultralytics' runs as recipes and back, written from a description of its rules."""

"""Ultralytics' runs, written from a description of its rules and with none of its code."""

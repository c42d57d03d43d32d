"""Errors, wording, files and threads: what every layer needs, and nothing about detection."""

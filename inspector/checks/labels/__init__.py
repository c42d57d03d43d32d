"""Checks that need nothing but the labels."""

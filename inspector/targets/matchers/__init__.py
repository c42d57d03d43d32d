"""Matchers: which object each anchor or cell goes to."""

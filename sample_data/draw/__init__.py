"""Draws the sample datasets. Run `python -m sample_data.draw` in a checkout."""

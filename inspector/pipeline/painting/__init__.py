"""A sample's pixels, made from what its steps recorded."""

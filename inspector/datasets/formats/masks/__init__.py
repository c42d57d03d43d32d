"""Semantic masks: a picture for each image, in which a pixel's value is its class."""

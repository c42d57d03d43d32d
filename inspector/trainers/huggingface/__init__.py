"""Hugging Face transformers: the image processors of its detectors."""

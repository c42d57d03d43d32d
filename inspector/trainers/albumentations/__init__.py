"""Albumentations: its transforms and saved pipelines come in, and its code goes out."""

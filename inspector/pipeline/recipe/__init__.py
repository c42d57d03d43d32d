"""Recipes: their parsing, their order and the presets."""

"""Editing the recipe, as a form or as YAML, and taking it away as a file."""

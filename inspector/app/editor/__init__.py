"""Lets the user edit the recipe, as a form or as YAML, and download it."""

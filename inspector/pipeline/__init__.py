"""Recipes, and running them on a dataset: samples, batches, traces and the loader."""

from inspector.pipeline.pipeline import Pipeline
from inspector.pipeline.recipe.recipe import Recipe, presets
from inspector.pipeline.trace import Trace

__all__ = ["Pipeline", "Recipe", "Trace", "presets"]

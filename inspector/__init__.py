"""See what a detector is really trained on, then train from the same pipeline."""

from inspector.core.errors import InspectorError
from inspector.datasets import Dataset, concat, open_dataset
from inspector.pipeline import Pipeline, Recipe, Trace, presets

__all__ = [
    "Dataset",
    "InspectorError",
    "Pipeline",
    "Recipe",
    "Trace",
    "concat",
    "open_dataset",
    "presets",
]

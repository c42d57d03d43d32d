"""See what a detector is really trained on, then train from the same pipeline."""

from inspector.analysis.checks import check
from inspector.analysis.coverage import coverage
from inspector.core.errors import InspectorError
from inspector.datasets import Dataset, concat, open_dataset
from inspector.pipeline import Pipeline, Recipe, Trace, presets
from inspector.pipeline.loader import Loader

__all__ = [
    "Dataset",
    "InspectorError",
    "Loader",
    "Pipeline",
    "Recipe",
    "Trace",
    "check",
    "concat",
    "coverage",
    "open_dataset",
    "presets",
]

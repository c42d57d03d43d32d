"""See what a detector is really trained on, then train from the same pipeline."""

from inspector.analysis.anchors import fit_anchors
from inspector.analysis.checks import check
from inspector.analysis.chunks import connect
from inspector.analysis.comparison import compare
from inspector.analysis.coverage import coverage
from inspector.analysis.suggestions import suggest
from inspector.analysis.summary import Summary
from inspector.core.errors import InspectorError
from inspector.datasets import Dataset, concat, from_frames, open_dataset
from inspector.datasets.writers import export, pack
from inspector.pipeline import Pipeline, Recipe, Trace, presets
from inspector.pipeline.loader import Loader

__all__ = [
    "Dataset",
    "InspectorError",
    "Loader",
    "Pipeline",
    "Recipe",
    "Summary",
    "Trace",
    "check",
    "compare",
    "concat",
    "connect",
    "coverage",
    "export",
    "fit_anchors",
    "from_frames",
    "open_dataset",
    "pack",
    "presets",
    "suggest",
]

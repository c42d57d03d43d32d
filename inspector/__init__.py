"""See what a detector is really trained on, then train from the same pipeline."""

import inspector.trainers  # noqa: F401  (each registers itself)
from inspector.analysis.audit.run import audit
from inspector.analysis.coverage.comparison import compare
from inspector.analysis.coverage.scan import coverage
from inspector.analysis.coverage.settling import outcomes
from inspector.analysis.coverage.summary import Summary
from inspector.analysis.diff import diff
from inspector.analysis.predictions import evaluate, open_predictions
from inspector.analysis.splitting.run import split
from inspector.analysis.suggestions.anchors import fit_anchors
from inspector.analysis.suggestions.changes import suggest
from inspector.checks import check
from inspector.common.errors import InspectorError
from inspector.common.parallel import connect
from inspector.datasets import Dataset, concat, from_frames, open_dataset
from inspector.datasets.writers import export, pack
from inspector.loader.loader import Loader
from inspector.pipeline import Pipeline, Recipe, Trace, presets

__all__ = [
    "Dataset",
    "InspectorError",
    "Loader",
    "Pipeline",
    "Recipe",
    "Summary",
    "Trace",
    "audit",
    "check",
    "compare",
    "concat",
    "connect",
    "coverage",
    "diff",
    "evaluate",
    "export",
    "fit_anchors",
    "from_frames",
    "open_dataset",
    "open_predictions",
    "outcomes",
    "pack",
    "presets",
    "split",
    "suggest",
]

"""See what a detector is really trained on, then train from the same pipeline."""

import inspector.trainers  # noqa: F401  (each registers itself)
from inspector.checks import check
from inspector.common.errors import InspectorError
from inspector.common.parallel import connect
from inspector.curation.diff import diff
from inspector.curation.splitting.run import split
from inspector.datasets import Dataset, concat, from_frames, open_dataset
from inspector.datasets.write import export, pack
from inspector.diagnosis import diagnose, fix
from inspector.embeddings.run import embed
from inspector.evaluation import evaluate, open_predictions
from inspector.loader.loader import Loader
from inspector.loader_audit.run import audit
from inspector.pipeline import Pipeline, Recipe, Trace, presets
from inspector.recipe_coverage.comparison import compare
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.scan import coverage
from inspector.recipe_coverage.suggestions.anchors import fit_anchors
from inspector.recipe_coverage.suggestions.changes import suggest
from inspector.recipe_coverage.summary import Summary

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
    "diagnose",
    "diff",
    "embed",
    "evaluate",
    "export",
    "fit_anchors",
    "fix",
    "from_frames",
    "open_dataset",
    "open_predictions",
    "outcomes",
    "pack",
    "presets",
    "split",
    "suggest",
]

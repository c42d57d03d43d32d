"""The training run that a dataset was opened by, and that run's recipe."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from inspector.components.trainer import Run, find_run
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.pipeline.recipe.recipe import Recipe


def run_recipe(data: Dataset, changes: Mapping[str, Any] | None = None) -> Recipe | None:
    """The recipe of the run that a dataset was opened by, with `changes` to its settings."""
    run = run_of(data)
    return None if run is None else Recipe.of_run(run, Files(data.origins[0][0]), changes or {})


def run_of(data: Dataset) -> Run | None:
    """The run that a dataset was opened by, if it was opened by one."""
    paths = (data.opened_with or {}).get("path", ())
    run = (
        find_run(paths[0], Files(data.origins[0][0])) if len(paths) == 1 and data.origins else None
    )
    return run if run and str(run.file) in data.tables.other_files else None

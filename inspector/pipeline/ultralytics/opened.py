"""A dataset that was opened by a run's folder brings that run's recipe."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.runs import arguments_file
from inspector.pipeline.recipe.recipe import Recipe


def run_recipe(data: Dataset, changes: Mapping[str, Any] | None = None) -> Recipe | None:
    """The recipe of the run that the dataset was opened by, with `changes` to its arguments."""
    paths = (data.opened_with or {}).get("path", ())
    if len(paths) != 1 or not data.origins:
        return None
    files = Files(data.origins[0][0])
    file = arguments_file(paths[0], files)
    is_its_source = file is not None and str(file) in data.tables.other_files
    return None if file is None or not is_its_source else Recipe.of_run(file, files, changes or {})

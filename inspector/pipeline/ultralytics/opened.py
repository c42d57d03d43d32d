"""A dataset that was opened by a run's folder brings that run's recipe."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.runs import arguments_file
from inspector.pipeline.recipe.recipe import Recipe
from inspector.pipeline.ultralytics.export import command, training_arguments
from inspector.pipeline.ultralytics.verification import yaml_of


def run_recipe(data: Dataset, changes: Mapping[str, Any] | None = None) -> Recipe | None:
    """Of the run that the dataset was opened by, if it was."""
    paths = (data.opened_with or {}).get("path", ())
    if len(paths) != 1 or not data.origins:
        return None
    files = Files(data.origins[0][0])
    file = arguments_file(paths[0], files)
    is_its_source = file is not None and str(file) in data.tables.other_files
    return None if file is None or not is_its_source else Recipe.of_run(file, files, changes or {})


def dataset_argument(data: Dataset) -> str | None:
    """A YOLO set's YAML file on this machine, from the working folder if it lies below that."""
    if (file := yaml_of(data)) is None:
        return None
    return (
        str(Path(file).relative_to(Path.cwd())) if Path(file).is_relative_to(Path.cwd()) else file
    )


def train_command(recipe: Recipe, data: str) -> str:
    return command(training_arguments(recipe) | {"data": data})

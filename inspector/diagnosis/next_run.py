"""What to train with once a dataset has been fixed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inspector.common.errors import RecipeError
from inspector.common.text import listed
from inspector.datasets import Dataset, open_dataset
from inspector.datasets.write.writing import CHANGES_FILE
from inspector.diagnosis.problem import Problem
from inspector.pipeline import Recipe
from inspector.pipeline.recipe.runs import run_recipe
from inspector.pipeline.recipe.suited import suited_preset


class NextRun(NamedTuple):
    notes: list[str]  # sentences on what to do first, or instead
    commands: list[str]  # shell lines, to be run in turn


def next_run(
    source: Dataset,
    folder: Path,
    recipe: Recipe | None,
    problems: Sequence[Problem],
    absolute: bool = False,
) -> NextRun:
    """How to train on the fixed copy of `source` that is in `folder`.

    Args:
        recipe: What the source was trained with, if that is known.
        problems: The source's. A run's own recipe gets the number of epochs that they advise.
        absolute: Write whole paths, for a shell that may be in another folder.
    """
    written = open_dataset(folder)
    if recipe is None and written.format == "yolo":
        recipe = Recipe.load(suited_preset(written))
    epochs = next((problem.epochs for problem in problems if problem.epochs), None)
    with suppress(RecipeError):
        if epochs and recipe == run_recipe(source):
            recipe = run_recipe(source, {"epochs": epochs})
    with suppress(RecipeError):
        if recipe and (lines := recipe.trainer.commands(recipe, written, None, None, absolute)):
            return NextRun(recipe.trainer.command_notes(recipe), lines)
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    names = [entry.name + "/" * entry.is_dir() for entry in entries if entry.name != CHANGES_FILE]
    return NextRun([f"Point your trainer at {folder}, which holds {listed(names)}."], [])

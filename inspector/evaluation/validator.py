"""Connects an evaluation to a training run: its files, and its trainer's way of scoring."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from inspector.common.errors import InspectorError
from inspector.components.trainer import Run, find_run
from inspector.datasets import Dataset
from inspector.datasets.files import AnyPath, Files
from inspector.pipeline import Recipe
from inspector.structures.arrays import Ints

if TYPE_CHECKING:
    from inspector.evaluation.matching import Matching
    from inspector.evaluation.scope import Taught


@dataclass(frozen=True)
class Validator:
    """The settings of a run that affect its scores. Each trainer subclasses it with its rules."""

    trainer_name: ClassVar[str] = ""

    merges_classes: bool = False  # the model was trained with all classes as one

    def taught(self, taught: Taught, data: Dataset) -> Taught:
        """The model's name for each class of `data`, given the names after the recipe's steps."""
        return taught

    def class_numbers(self, data: Dataset) -> list[int | None]:
        """The model's number for each class of `data`, if the trainer has its own numbering."""
        return []

    def skipped_images(self, data: Dataset) -> Ints:
        """The rows of the images that the trainer leaves out because their files are faulty."""
        return np.arange(0)

    def figures(self, matching: Matching) -> dict[str, float]:
        """mAP50 and mAP50-95 as the trainer computes them.

        Other geometry than boxes has a prefix.
        """
        return {}


def validator_near(path: Path | None, data: Dataset, files: Files) -> Validator | None:
    """The validator of the run that holds the predictions at `path`, or that opened `data`."""
    opened = (data.opened_with or {}).get("path", ())
    run = _first_run([*_folders_of(path), *opened] if path else opened, files)
    with suppress(InspectorError):  # the file belongs to another program
        return run.trainer.run_validator(run.file, files) if run else None
    return None


def recipe_near(path: Path, files: Files) -> Recipe | None:
    """The recipe of the run that holds the predictions at `path`, if it has one."""
    with suppress(InspectorError):
        if run := _first_run(_folders_of(path), files):
            return Recipe.of_run(run, files, {})
    return None


def predictions_of_run(opened: Path, files: Files) -> Path | None:
    """The predictions or the model of the run at `opened`, or None if that is not a run."""
    run = find_run(opened, files)
    return run.first_existing(run.trainer.prediction_files, files) if run else None


def model_of_run(opened: Path, files: Files) -> Path | None:
    run = find_run(opened, files)
    return run.first_existing(run.trainer.model_files, files) if run else None


def _folders_of(path: Path) -> list[Path]:
    """The folders that may be the run, if `path` is a run, its predictions or its weights."""
    return [path, *path.absolute().parents[: 1 + (path.parent.name == "weights")]]


def _first_run(folders: Iterable[AnyPath], files: Files) -> Run | None:
    for folder in folders:
        with suppress(InspectorError):  # it lies outside the root
            if run := find_run(folder, files):
                return run
    return None

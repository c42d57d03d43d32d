"""Ultralytics behind the trainers' interface."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from inspector.checks.finding import Finding
from inspector.common.parallel import Progress
from inspector.components.trainer import (
    Change,
    Document,
    LabelRules,
    RunData,
    RunLog,
    Settings,
    Trainer,
    register_trainer,
)
from inspector.datasets import Dataset
from inspector.datasets.files import AnyPath, Files
from inspector.evaluation.metrics import KeypointRule
from inspector.evaluation.predictions import Origin
from inspector.evaluation.validator import Validator
from inspector.pipeline import Recipe
from inspector.pipeline.splits import Splits
from inspector.structures.arrays import Bools, Ints
from inspector.trainers.ultralytics import detecting, next_run, validation
from inspector.trainers.ultralytics.arguments import KEY
from inspector.trainers.ultralytics.findings import ultralytics_findings
from inspector.trainers.ultralytics.label_rules import label_rules, labels_step, unwanted_objects
from inspector.trainers.ultralytics.onnx_model import PointNetwork
from inspector.trainers.ultralytics.run_folder import (
    are_arguments,
    arguments_file,
    dataset_of,
    read_arguments,
)
from inspector.trainers.ultralytics.run_log import run_log
from inspector.trainers.ultralytics.run_recipe import document_of, run_document
from inspector.trainers.ultralytics.to_arguments import training_arguments
from inspector.trainers.ultralytics.to_recipe import PRESETS, yolov8_of_release_2


@register_trainer
class Ultralytics(Trainer):
    name = "Ultralytics"
    key = KEY
    presets = tuple(PRESETS)
    model_files = "weights/best.onnx", "weights/last.onnx"
    prediction_files = validation.RESULTS, "labels", *model_files
    only_class = validation.ONLY_CLASS
    tried_changes = "imgsz, scale, mask_ratio, a -p2 model and tiles"

    def run_file(self, path: Path, files: Files) -> Path | None:
        return arguments_file(path, files)

    def run_settings(self, file: Path, files: Files) -> Settings:
        return read_arguments(file, files)

    def run_data(self, file: Path, files: Files) -> RunData:
        return dataset_of(file, files)

    def run_document(self, file: Path, files: Files, changes: Settings) -> Document:
        return run_document(file, files, changes)

    def run_log(self, file: Path, files: Files) -> RunLog | None:
        return run_log(file, files)

    def preset_document(self, name: str, changes: Settings) -> Document:
        arguments, preset_changes = PRESETS[name]
        return document_of(arguments, {**preset_changes, **changes})

    def settings_document(self, settings: Settings, changes: Settings) -> Document | None:
        return document_of(settings, changes) if are_arguments(settings) else None

    def earlier_recipe(self, recipe: Recipe) -> Recipe | None:
        return yolov8_of_release_2(recipe)

    def follows(self, recipe: Recipe) -> bool:
        return super().follows(recipe) or labels_step(recipe) is not None

    def label_rules(self, data: Dataset, recipe: Recipe, images: Ints) -> LabelRules:
        return label_rules(data, recipe, images)

    def unwanted_objects(self, data: Dataset, recipe: Recipe) -> Bools:
        return unwanted_objects(data, recipe)

    def findings(
        self, data: Dataset, recipe: Recipe | None, images: Ints | None = None
    ) -> Iterable[Finding]:
        return ultralytics_findings(data, recipe, images)

    def validator(self, recipe: Recipe) -> Validator | None:
        return validation.UltralyticsValidator.of_recipe(recipe)

    def run_validator(self, file: Path, files: Files) -> Validator | None:
        return validation.UltralyticsValidator.of_run(self, file, files)

    def first_class_numbers(self, predictions: pd.DataFrame) -> tuple[int, ...]:
        return validation.first_class_numbers(predictions)

    def keypoint_rule(self, data: Dataset) -> KeypointRule | None:
        return validation.keypoint_rule(data) if data.format == "yolo" else None

    def model(self, path: AnyPath, files: Files) -> PointNetwork:
        return PointNetwork(path, files)

    def predict(
        self, path: Path, files: Files, data: Dataset, origin: Origin, progress: Progress | None
    ) -> tuple[pd.DataFrame, Ints] | None:
        is_onnx = path.suffix.lower() == ".onnx"
        return detecting.detections(files, path, data, origin, progress) if is_onnx else None

    def can_train(self, recipe: Recipe) -> bool:
        return next_run.run_arguments(recipe) is not None

    def settings_for(self, recipe: Recipe) -> dict[str, Any]:
        return training_arguments(recipe)

    def changes(self, recipe: Recipe) -> Iterable[Change]:
        return next_run.argument_changes(recipe)

    def can_tile(self, recipe: Recipe) -> bool:
        return not any(step.type == "rect" for step in recipe.steps if step.enabled)

    def commands(
        self, recipe: Recipe, data: Dataset, splits: Splits, epochs: int | None, absolute: bool
    ) -> list[str]:
        return next_run.commands(recipe, data, splits=splits, epochs=epochs, absolute=absolute)

    def command_notes(self, recipe: Recipe) -> list[str]:
        model = next_run.missing_model(recipe)
        return [f"The run's model {model} is not on this machine. Copy it here."] if model else []

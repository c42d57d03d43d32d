"""What the `ultralytics_labels` step decides for a whole dataset, before the first sample."""

from __future__ import annotations

import numpy as np

from inspector.common.errors import RecipeError
from inspector.common.text import counted
from inspector.components.trainer import LabelRules
from inspector.datasets import Dataset
from inspector.pipeline.recipe.recipe import Recipe
from inspector.structures.arrays import Bools, Ints
from inspector.structures.polygons import is_outlined
from inspector.trainers.ultralytics.arguments import KEY, Arguments
from inspector.trainers.ultralytics.steps import UltralyticsLabels
from inspector.trainers.ultralytics.verification import (
    Verification,
    first_box,
    has_edits,
    is_as_written,
    verify,
)

NO_FLIP_IDX = "Ultralytics turns both flips off, since the dataset's YAML has no `flip_idx`."


def labels_step(recipe: Recipe) -> UltralyticsLabels | None:
    steps = (step for step in recipe.steps if isinstance(step, UltralyticsLabels))
    return next((step for step in steps if step.enabled), None)


def verified(data: Dataset, recipe: Recipe, step: UltralyticsLabels) -> Verification:
    """What the recipe's release of Ultralytics refuses of this dataset."""
    release = Arguments.parse({"version": recipe.settings_of(KEY).get("version")}).release
    return verify(data, step.task == "pose", step.single_cls, release)


def unwanted_objects(data: Dataset, recipe: Recipe) -> Bools:
    """(N,) the objects that a run leaves out on purpose, by its `classes` argument."""
    if (step := labels_step(recipe)) is None or step.classes is None:
        return np.zeros(len(data.classes), bool)
    return ~np.isin(data.classes, step.classes)


def label_rules(data: Dataset, recipe: Recipe, images: Ints) -> LabelRules:
    if (step := labels_step(recipe)) is None:
        return LabelRules(recipe, images[:0])
    found = verified(data, recipe, step)
    reasons = np.full(len(data.boxes), "", object)
    for row, earlier in found.repeats.items():
        reasons[row] = f"it repeats object {earlier}, and Ultralytics merges the two"
    for causes, what in (
        (found.unlabelled, "takes its image for background"),
        (found.images, "leaves out its whole image"),
    ):
        rows, counts = data.rows_of(np.array(list(causes), np.int64))
        texts = np.array([f"Ultralytics {what}: {cause}" for cause in causes.values()], object)
        reasons[rows] = texts.repeat(counts)
    left_out = np.intersect1d(images, list(found.images)).astype(np.int64)
    notes = []
    if len(left_out):
        notes.append(
            f"Ultralytics leaves out {counted(len(left_out), 'image')} whole; for example,"
            f" {found.images[int(left_out[0])]}."
        )
    read = np.setdiff1d(images, [*found.images, *found.unlabelled]).astype(np.int64)
    if not _uses_polygons(data, step, read, notes):
        recipe = _edited(recipe, "ultralytics_labels", polygons=False)
        recipe = _edited(_edited(recipe, "affine", boxes="corners"), "copy_paste", enabled=False)
    if step.task == "pose" and not data.max_keypoints:
        notes.append("The dataset has no keypoints, so Ultralytics cannot train pose on it.")
    if step.task == "pose" and lacks_flip_idx(data):
        unflipped = _edited(recipe, "flip", enabled=False)
        notes += [NO_FLIP_IDX] * (unflipped != recipe)
        recipe = unflipped
    has_any = found.repeats or found.images or found.unlabelled
    return LabelRules(recipe, left_out, reasons if has_any else None, tuple(notes))


def lacks_flip_idx(data: Dataset) -> bool:
    """Whether Ultralytics would find no `flip_idx`. An export derives one from the names."""
    skeletons = data.skeletons.values()
    if is_as_written(data):
        return any(skeleton.flip is None for skeleton in skeletons)
    return data.format == "yolo" and not all(skeleton.mirror for skeleton in skeletons)


def _uses_polygons(data: Dataset, step: UltralyticsLabels, images: Ints, notes: list[str]) -> bool:
    if data.format != "yolo" or has_edits(data):  # it would be exported for the task
        return step.polygons and step.task in ("segment", "obb")
    box = first_box(data, images)
    if step.task == "pose" and not data.max_keypoints and len(data.boxes):
        raise RecipeError("Ultralytics refuses pose without a `kpt_shape` in the dataset's YAML")
    if box is not None and step.task in ("segment", "obb"):
        raise RecipeError(
            f"Ultralytics refuses to train {step.task} on plain boxes, such as {data.place(box)}"
        )
    if box is not None and is_outlined(data.kinds[data.rows_of(images)[0]]).any():
        notes.append(f"Ultralytics discards all polygons, since {data.place(box)} is a box.")
    return step.polygons and box is None


def _edited(recipe: Recipe, kind: str, **changes: object) -> Recipe:
    for position, step in enumerate(recipe.steps):
        if step.type == kind and any(getattr(step, key) != new for key, new in changes.items()):
            recipe = recipe.edit("steps", position, **changes)
    return recipe

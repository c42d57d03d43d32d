"""What Ultralytics would throw away of a YOLO set, without stopping or saying much."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from inspector.checks.codes import Code, add_codes
from inspector.checks.finding import Finding
from inspector.common.errors import RecipeError
from inspector.datasets import Dataset
from inspector.datasets.formats.yolo.settings import settings_file
from inspector.datasets.write import kept_format
from inspector.diagnosis.problem import Harm
from inspector.diagnosis.rules import RULES, Rule
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.fates import all_verdicts
from inspector.structures.arrays import Ints
from inspector.structures.assignment import Fate
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.trainers.ultralytics.data_yaml import yaml_fault
from inspector.trainers.ultralytics.label_rules import (
    NO_FLIP_IDX,
    labels_step,
    lacks_flip_idx,
    verified,
)
from inspector.trainers.ultralytics.to_recipe import NO_MOSAIC
from inspector.trainers.ultralytics.verification import first_box, is_as_written

_IMAGES_A_CHUNK = 512

add_codes(
    {
        "unusable-data-yaml": Code(
            "warning",
            "YAML that Ultralytics cannot use",
            "Mend that key, with paths that start at the file's own folder and no `path` key. Or "
            "write a sound copy with `inspector convert`, in the YOLO format of your task.",
            scope="trainer",
        ),
        "skipped-by-ultralytics": Code(
            "warning",
            "Image that Ultralytics leaves out",
            "Mend the file, or write a clean copy with `inspector convert --repair`, in the YOLO "
            "format of your task. Until then none of its objects is trained.",
            scope="trainer",
        ),
        "unseen-labels": Code(
            "warning",
            "Labels that Ultralytics does not find",
            "Move or rename the label file. Until then its objects are trained as background.",
            scope="trainer",
        ),
        "discarded-polygons": Code(
            "warning",
            "Polygons that Ultralytics discards",
            "Give the object a polygon, or remove it.",
            scope="trainer",
        ),
        "erased-mask": Code(
            "warning",
            "Mask that Ultralytics erases",
            "Train with a lower mask_ratio, a larger imgsz or overlap_mask=False.",
        ),
        "no-flip-idx": Code(
            "warning",
            "No flips for pose",
            "Add flip_idx to data.yaml: for each keypoint, the one that it becomes in a mirror.",
            scope="trainer",
        ),
        "no-mosaic": Code(
            "warning", "Run without a mosaic", "Train with a lower close_mosaic.", scope="trainer"
        ),
    }
)

RULES.update(
    {
        "unusable-data-yaml": Rule(
            "Ultralytics cannot use the dataset's YAML here",
            "`yolo train` stops before its first epoch.",
            Harm.STOPS_TRAINING,
            fixed_by_writing="Write a data.yaml whose paths work on any machine.",
        ),
        "skipped-by-ultralytics": Rule(
            "Ultralytics leaves out # whole [image|images]",
            "None of the objects there is trained or scored, and the run goes on regardless.",
            loses_image=True,
            fixed_by_writing="Bring back # [image|images] that Ultralytics left out.",
            task="Mend the file, or remove the image.",
        ),
        "unseen-labels": Rule(
            "Ultralytics does not find the labels of # [image|images]",
            "Every object there is taught as background.",
            loses_image=True,
            fixed_by_writing="Put # label [file|files] where Ultralytics looks.",
            task="Move or rename the label file.",
        ),
        "discarded-polygons": Rule(
            "Boxes and polygons are mixed",
            "Ultralytics then discards the polygons, and refuses to train masks.",
        ),
        "erased-mask": Rule(
            "# [mask vanishes|masks vanish] at the size at which Ultralytics draws masks",
            "The model is taught an empty mask for such an object.",
            remedy="recipe",
        ),
        "no-flip-idx": Rule(
            "Ultralytics trains these poses without flips",
            "The model sees each pose from one side only.",
            fixed_by_writing="Write the pairs of keypoints for a flip into data.yaml.",
        ),
        "no-mosaic": Rule(
            "The run never has its mosaic",
            "Its strongest augmentation is off, although the settings ask for it.",
            remedy="recipe",
        ),
    }
)


def ultralytics_findings(
    data: Dataset, recipe: Recipe | None, images: Ints | None
) -> Iterator[Finding]:
    """The findings under that recipe, or else under the defaults of the task that the
    labels suit.
    """
    if data.format != "yolo" and recipe is None:
        return
    recipe = recipe or Recipe.load(_suited_preset(data))
    if (step := labels_step(recipe)) is None:
        return
    found = verified(data, recipe, step)
    for code, causes in (
        ("skipped-by-ultralytics", found.images),
        ("unseen-labels", found.unlabelled),
    ):
        for index, cause in causes.items():
            if data.sizes[index].all():  # else it has a graver finding
                yield Finding.on_image(code, index, f"{data.path(index)}: {cause}")
    read = np.setdiff1d(np.arange(len(data)), [*found.images, *found.unlabelled]).astype(np.int64)
    if is_as_written(data) and (fault := yaml_fault(data)):
        yield Finding.on_dataset("unusable-data-yaml", f"{settings_file(data)}: {fault}")
    # A box that an edit has added among outlines is exported as an outline.
    if data.format == "yolo" and kept_format(data) not in ("yolo-seg", "yolo-obb"):
        yield from _discarded_polygons(data, read)
    if step.task == "pose" and lacks_flip_idx(data):
        yield Finding.on_dataset("no-flip-idx", NO_FLIP_IDX)
    for note in recipe.notes:
        if note.startswith(NO_MOSAIC):
            yield Finding.on_dataset("no-mosaic", note.removeprefix(NO_MOSAIC))
    with suppress(RecipeError):  # it refuses plain boxes, which are named above
        yield from _erased_masks(data, recipe, images)


def _suited_preset(data: Dataset) -> str:
    if data.max_keypoints:
        return "yolo11-pose"
    return "yolo11-seg" if (data.kinds == ShapeKind.POLYGON).any() else "yolo11"


def _discarded_polygons(data: Dataset, images: Ints) -> Iterator[Finding]:
    splits = data.images["split"].to_numpy()[images]
    for split in dict.fromkeys(splits):
        members = images[splits == split]
        count = is_outlined(data.kinds[data.rows_of(members)[0]]).sum()
        if count and (box := first_box(data, members)) is not None:
            cause = (
                f"it is a box, so detect discards the {count:,} polygons of {split or 'this set'},"
                " and segment and obb refuse to train"
            )
            yield Finding.on_object("discarded-polygons", data, box, cause)


def _erased_masks(data: Dataset, recipe: Recipe, only: Ints | None) -> Iterator[Finding]:
    """Report the masks that vanish at the run's size, before any augmentation."""
    document = recipe.to_dict()
    targets = [
        entry for entry in document.get("targets") or () if entry["type"] == "ultralytics_masks"
    ]
    resizing = [step for step in document["steps"] if step["type"] == "resize_long"]
    if not targets or not resizing or not isinstance(side := resizing[0].get("long"), int):
        return
    steps = [document["steps"][0], resizing[0], {"type": "letterbox", "size": side}]
    pipeline = Pipeline(data, Recipe({"steps": steps, "targets": targets[:1]}))
    images, (name,) = pipeline.subset.usable, pipeline.recipe.encoders
    images = images if only is None else np.intersect1d(images, only)
    for part in np.array_split(images, len(images) // _IMAGES_A_CHUNK + 1):
        chunk = pipeline.chunk(part, batched=False)
        objects, verdicts = chunk.scenes.objects, all_verdicts(chunk, name)
        erased = np.isin(verdicts.fate, (Fate.DISPLACED, Fate.UNMATCHED)) & objects.is_polygon
        for at in np.flatnonzero(erased).tolist():
            cause = f"at an `imgsz` of {side}, {verdicts.reason[at]}"
            yield Finding.on_object("erased-mask", data, int(objects.row[at]), cause)

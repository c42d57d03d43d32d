"""Runs every check: the columns at once, then the outlines in chunks, and then the image files."""

from __future__ import annotations

from concurrent.futures import Executor
from contextlib import closing, suppress

import numpy as np
import pandas as pd

from inspector.checks.balance import split_findings
from inspector.checks.duplicates.leaks import copy_findings
from inspector.checks.finding import Finding, as_table, in_order, not_approved
from inspector.checks.images.appearance import Appearance, appearance_findings
from inspector.checks.labels.boxes import box_findings
from inspector.checks.labels.classes import class_findings
from inspector.checks.labels.keypoints import keypoint_findings
from inspector.checks.labels.repeats import repeat_findings
from inspector.checks.labels.shapes import shape_findings
from inspector.checks.survey import Survey, survey_pictures
from inspector.common.errors import InspectorError, RecipeError
from inspector.common.parallel import Progress, map_chunks, ranges, staged
from inspector.components.trainer import trainers
from inspector.datasets import Dataset
from inspector.pipeline import Recipe
from inspector.pipeline.recipe.runs import run_recipe
from inspector.structures.arrays import Ints

_OUTLINES_SHARE = 0.05  # of the time, when the pictures are read too
_LABELLED_IMAGES_A_CHUNK = 256


def check(
    data: Dataset,
    *,
    pixels: bool = True,
    recipe: Recipe | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Find what is wrong with a dataset's labels, images and splits.

    Returns one row per finding, the gravest first: code, severity, image, object, message, advice
    and other.
    `image` and `object` are rows of `data.images` and `data.objects`, or NA. For a repeat, `other`
    is the row of the earlier object or image.

    Args:
        data: The dataset, as `open_dataset` gives it.
        pixels: Read the image files too. Without this, none is touched.
        recipe: A training run's, to find what its trainer throws away. By default, that of the
            run that `data` was opened by. A YOLO set is otherwise judged by YOLO11's defaults.
        executor: Where the chunks of images run; by default, on threads here.
        progress: Called with the number of images done and their total.

    Example:
        errors = inspector.check(data).query("severity == 'error'")
    """
    if not isinstance(data, Dataset):
        raise InspectorError(f"check takes what `open_dataset` gives, not a {type(data).__name__}")
    share = _OUTLINES_SHARE if pixels else 1

    def in_images(done: int, total: int) -> None:
        if progress:
            progress(len(data) * done // total, len(data))

    of_labels = label_findings(data, recipe, executor, staged(in_images, 0, share))
    table = all_findings(data, of_labels, pixels, executor, staged(in_images, share, 1))
    in_images(1, 1)
    return table


def label_findings(
    data: Dataset,
    recipe: Recipe | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> list[Finding]:
    """The first half of `check`, which is the same with and without the pixels."""
    found = [*_column_findings(data), *class_findings(data), *trainer_findings(data, recipe)]
    chunks = ranges(len(data), _LABELLED_IMAGES_A_CHUNK)
    with closing(map_chunks(_outline_findings, data, chunks, executor)) as results:
        for chunk, findings in zip(chunks, results, strict=True):
            found += findings
            if progress:
                progress(chunk.stop, len(data))
    return found


def all_findings(
    data: Dataset,
    of_labels: list[Finding],
    pixels: bool,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """The table of `check`: what `label_findings` gave, and the findings on images and splits."""
    survey = survey_pictures(data, executor, progress) if pixels else Survey()
    appearances = survey.appearances
    looks = pd.DataFrame([*appearances.values()], [*appearances], list(Appearance._fields), float)
    found = [*of_labels, *survey.findings, *appearance_findings(data, looks)]
    found += [*split_findings(data, looks), *copy_findings(data, survey.links(data))]
    return not_approved(data, in_order(as_table(found)))


def trainer_findings(
    data: Dataset, recipe: Recipe | None = None, images: Ints | None = None
) -> list[Finding]:
    """What the trainers would refuse or discard. `Trainer.findings` explains the arguments."""
    with suppress(RecipeError):  # the labels deserve their check whatever the run's settings are
        recipe = recipe or run_recipe(data)
    return [found for trainer in trainers() for found in trainer.findings(data, recipe, images)]


def object_findings(data: Dataset) -> list[Finding]:
    """The findings that the labels of a few images show, without the rest of the dataset."""
    return [*_column_findings(data), *shape_findings(data, np.arange(len(data.boxes)))]


def _column_findings(data: Dataset) -> list[Finding]:
    read = [Finding(**row) for row in data.tables.findings.to_pylist()]
    return [*read, *box_findings(data), *repeat_findings(data), *keypoint_findings(data)]


def _outline_findings(data: Dataset, images: range) -> list[Finding]:
    return list(shape_findings(data, data.rows_of(np.array(images))[0]))

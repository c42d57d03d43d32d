"""Runs every check: columns at once, then outlines and files a chunk of images at a time."""

from __future__ import annotations

from concurrent.futures import Executor
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pandas as pd

from inspector.checks.balance import split_findings
from inspector.checks.duplicates.copies import CopySearch, Likeness
from inspector.checks.duplicates.leaks import copy_findings
from inspector.checks.finding import Finding, as_table, in_order, not_approved
from inspector.checks.images.appearance import Appearance, appearance_findings
from inspector.checks.images.files import examine_pictures
from inspector.checks.labels.boxes import box_findings
from inspector.checks.labels.classes import class_findings
from inspector.checks.labels.keypoints import keypoint_findings
from inspector.checks.labels.repeats import repeat_findings
from inspector.checks.labels.shapes import shape_findings
from inspector.common.errors import InspectorError, RecipeError
from inspector.common.parallel import Progress, map_chunks, ranges
from inspector.components.trainer import trainers
from inspector.datasets import Dataset
from inspector.pipeline import Recipe
from inspector.pipeline.recipe.recipe import run_recipe
from inspector.structures.arrays import Ints

_QUICKLY_SEARCHED = 200  # images
PICTURES_A_CHUNK = 32
_LABELLED_IMAGES_A_CHUNK = 256


def check(
    data: Dataset,
    *,
    pixels: bool = True,
    recipe: Recipe | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """A row a finding, the gravest first: code, severity, image, object, message, advice, other.

    `image` and `object` are rows of `data.images` and `data.objects`, or NA. For a repeat, `other`
    is the row of the earlier object or image.

    Args:
        pixels: Read the image files too. Without this, none is touched.
        recipe: A training run's, to find what its trainer throws away. By default, that of the
            run that `data` was opened by. A YOLO set is otherwise judged by YOLO11's defaults.
        executor: Where the chunks of images run; by default, on threads here.
        progress: Called with the number of images done and their total.
    """
    if not isinstance(data, Dataset):
        raise InspectorError(f"check takes what `open_dataset` gives, not a {type(data).__name__}")
    found = [*_column_findings(data), *class_findings(data), *trainer_findings(data, recipe)]
    chunks = ranges(len(data), PICTURES_A_CHUNK if pixels else _LABELLED_IMAGES_A_CHUNK)
    copies, appearances = CopySearch(data), dict[int, Appearance]()
    # The search for copies takes about a third of the time, which in a small dataset is none.
    searching = len(data) // 3 if pixels and len(data) > _QUICKLY_SEARCHED else 0
    reading = len(data) - searching

    def report(start: int, span: int, done: int, total: int) -> None:
        if progress and span:
            progress(start + span * done // total, len(data))

    with closing(map_chunks(_check_chunk, (data, pixels), chunks, executor)) as results:
        for chunk, (findings, seen) in zip(chunks, results, strict=True):
            found += findings
            copies.add(seen)
            appearances |= {likeness.image: likeness.appearance for likeness in seen}
            report(0, reading, chunk.stop, len(data))
    looks = pd.DataFrame([*appearances.values()], [*appearances], list(Appearance._fields), float)
    found += [*appearance_findings(data, looks), *split_findings(data, looks)]
    links = copies.links(partial(report, reading, searching))
    return not_approved(data, in_order(as_table([*found, *copy_findings(data, links)])))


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


def _check_chunk(
    shared: tuple[Dataset, bool], images: range
) -> tuple[list[Finding], list[Likeness]]:
    data, pixels = shared
    findings, likenesses = examine_pictures(data, images) if pixels else ([], [])
    rows, _ = data.rows_of(np.array(images))
    return [*findings, *shape_findings(data, rows)], likenesses

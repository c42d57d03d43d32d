"""How Ultralytics numbers its predictions, and the figures that its validator gives."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from inspector.common.errors import DatasetError, InspectorError
from inspector.components.trainer import Run, Trainer
from inspector.datasets.dataset import Dataset, unedited
from inspector.datasets.files import Files
from inspector.datasets.formats.yolo.settings import settings_file, settings_of
from inspector.evaluation import metrics
from inspector.evaluation.matching import Matching
from inspector.evaluation.pairs import Pairs, best_of_each, one_to_one, overlapping
from inspector.evaluation.predictions import after_renaming
from inspector.evaluation.scope import Scope, Taught
from inspector.evaluation.validator import Validator
from inspector.pipeline import Recipe
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.trainers.ultralytics.arguments import KEY, NEWEST, Arguments, Version
from inspector.trainers.ultralytics.label_rules import labels_step
from inspector.trainers.ultralytics.run_folder import read_arguments
from inspector.trainers.ultralytics.verification import verify

RESULTS = "predictions.json"
ONLY_CLASS = "item"  # what a model that was trained with `single_cls` calls its class

_IOUS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_POSE_AREA = 0.53  # the share of its box that a person is taken to fill
# The releases from which its validator does these things.
_ENDS_CURVE_AT_LAST_RECALL: Version = 8, 4, 37
_MATCHES_LIKE_COCO: Version = 8, 4, 176


@dataclass(frozen=True)
class UltralyticsValidator(Validator):
    """The arguments of a run that bear on how its predictions are scored."""

    trainer_name: ClassVar[str] = "Ultralytics"

    classes: tuple[int, ...] | None = None  # the numbers of those that it keeps, if not all
    release: Version = NEWEST

    @classmethod
    def of_recipe(cls, recipe: Recipe) -> Self | None:
        """The run that a recipe stands for, or None unless Ultralytics trains by it."""
        if (step := labels_step(recipe)) is None:
            return None
        release = Arguments(version=recipe.settings_of(KEY).get("version")).release
        return cls(step.single_cls, step.classes, release)

    @classmethod
    def of_run(cls, trainer: Trainer, file: Path, files: Files) -> Self | None:
        with suppress(InspectorError):
            return cls.of_recipe(Recipe.of_run(Run(trainer, file), files, {}))
        # A run whose augmentation has no recipe is still validated like any other.
        given = read_arguments(file, files)
        arguments = Arguments.parse({key: given.get(key) for key in ("classes", "single_cls")})
        return cls(arguments.single_cls, arguments.classes)

    def taught(self, taught: Taught, data: Dataset) -> Taught:
        """Apply `classes` and `single_cls` to what a model calls each class of `data`."""
        if self.merges_classes:
            taught = (ONLY_CLASS,) * len(taught)
        if self.classes is None:
            return taught
        written = unedited(data).class_names
        kept = after_renaming([written[n] for n in self.classes if n < len(written)], data)
        pairs = zip(taught, data.class_names, strict=True)
        return tuple(called if name in kept else None for called, name in pairs)

    def skipped_images(self, data: Dataset) -> Ints:
        """The rows of the images that it leaves out, for a fault in their files."""
        found = verify(data, data.max_keypoints > 0, self.merges_classes, self.release)
        return np.array(list(found.images), np.int64)

    def figures(self, matching: Matching) -> dict[str, float]:
        """mAP50 and mAP50-95 as its validator gives them: of boxes, and with a prefix of keypoints.

        Masks are left out. It compares them on a coarse grid, which its files do not hold.
        """
        scope, data = matching.scope, matching.data
        repeats = verify(data, data.max_keypoints > 0, self.merges_classes, self.release).repeats
        counted = scope.labels.counted & ~matching.ignored
        counted[list(repeats)] = False
        if not counted.any():
            return {}
        figures = {}
        for prefix, pairs in self._similar_pairs(scope, counted):
            areas = self._average_precisions(scope, counted, pairs.take(pairs.iou >= _IOUS[0]))
            figures[f"{prefix}mAP50"] = float(areas[:, 0].mean())
            figures[f"{prefix}mAP50-95"] = float(areas.mean())
        return figures

    def _similar_pairs(self, scope: Scope, counted: Bools) -> Iterator[tuple[str, Pairs]]:
        """The pairs of one class under each kind of geometry, with that kind's measure as their
        `iou`.
        """
        labels, found, data = scope.labels, scope.found, scope.labels.source
        pairs = overlapping(labels, np.where(found.counted, found.image_of, -1), found.boxes)
        is_alike = labels.classes[pairs.object] == found.classes[pairs.prediction]
        pairs = pairs.take(is_alike & counted[pairs.object])
        if scope.rotated:
            rings = data.corners_of(pairs.object), found.source.corners_of(pairs.prediction)
            yield "", pairs._replace(iou=probabilistic_iou(*rings))
        else:
            yield "", pairs
        if metrics.has_keypoints(scope):
            yield "keypoint_", pairs._replace(iou=_keypoint_similarities(scope, pairs))

    def _average_precisions(self, scope: Scope, counted: Bools, pairs: Pairs) -> Floats:
        """(classes with objects, 10) the AP at each IoU."""
        order = np.argsort(-scope.found.source.score, kind="stable")
        pairs = pairs.take(np.lexsort((-pairs.iou, np.argsort(order)[pairs.prediction])))
        if self.release < _MATCHES_LIKE_COCO:  # a prediction gets no second choice of object
            pairs = pairs.take(np.sort(best_of_each(pairs.iou, pairs.prediction)))
        right = np.zeros((len(_IOUS), len(order)), bool)
        for hits, least in zip(right, _IOUS, strict=True):
            hits[one_to_one(pairs.take(pairs.iou >= least)).prediction] = True
        order = order[scope.found.counted[order]]
        ranked = pd.Series(order).groupby(scope.found.classes[order]).indices
        classes, totals = np.unique(scope.labels.classes[counted], return_counts=True)
        return np.array([
            [self._area(hits, total) for hits in right[:, order[ranked.get(number, order[:0])]]]
            for number, total in zip(classes.tolist(), totals.tolist(), strict=True)
        ])  # fmt: skip

    def _area(self, right: Bools, objects: int) -> float:
        """The area under one curve, from which of its predictions are right, the surest first.

        It joins the points with straight lines and ends at (1, 0), so a perfect curve has 0.995.
        """
        if not len(right):
            return 0
        hits = right.cumsum()
        last = hits[-1] if self.release >= _ENDS_CURVE_AT_LAST_RECALL else objects
        recall = np.r_[0, hits, last, objects] / objects
        precision = np.r_[1, hits / np.arange(1, len(hits) + 1), 0, 0]
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        return float(np.trapezoid(np.interp(_RECALLS, recall, envelope), _RECALLS))


def first_class_numbers(frame: pd.DataFrame) -> tuple[int, ...]:
    """The `category_id` that it may have given the first class; () if it did not write the table.

    It numbers by place, whatever ids the labels have. Old releases start at 0, and those write no
    `file_name`.
    """
    if "file_name" in frame:
        return (1,)
    is_by_stem = "image_id" in frame and not pd.api.types.is_numeric_dtype(frame["image_id"])
    return (1, 0) if is_by_stem or frame.attrs.get("name") == RESULTS else ()


def keypoint_rule(data: Dataset) -> metrics.KeypointRule:
    """The constants of OKS. A YOLO file gives no object's area, so Ultralytics' rule stands in."""
    return metrics.KeypointRule(_sigmas(data), _POSE_AREA * boxes.areas(data.boxes))


def probabilistic_iou(first: Floats, second: Floats) -> Floats:
    """(N,) ProbIoU of two sets of rings (N, 4, 2): 1 less the Hellinger distance of Gaussians."""
    spreads = [_covariances(rings) for rings in (first, second)]
    mean, apart = sum(spreads) / 2, first.mean(axis=1) - second.mean(axis=1)
    distance = np.einsum("ni,nij,nj->n", apart, np.linalg.inv(mean), apart) / 8
    sizes = np.sqrt(np.linalg.det(spreads[0]) * np.linalg.det(spreads[1]))
    overlap = np.exp(-distance) * np.sqrt(sizes / np.linalg.det(mean))
    ious: Floats = 1 - np.sqrt((1 - overlap).clip(0))
    return ious


def _covariances(rings: Floats) -> Floats:
    """(N, 2, 2) those of an even spread over each ring's rectangle."""
    sides, degrees = rectangles.measure(rings)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    axes = np.moveaxis(np.array([[cos, -sin], [sin, cos]]), 2, 0) * sides.clip(0.1)[:, None]
    spreads: Floats = axes @ axes.transpose(0, 2, 1) / 12
    return spreads


def _sigmas(data: Dataset) -> list[float]:
    count, source = data.max_keypoints, unedited(data)
    if not count or not (given := settings_of(source).get("kpt_oks_sigmas")):
        return metrics.usual_sigmas(count)
    with suppress(TypeError, ValueError):
        if len(sigmas := np.array(given, float).ravel()) == count and (sigmas > 0).all():
            return list(sigmas.tolist())
    cause = f"`kpt_oks_sigmas` must be {count} positive numbers"
    raise DatasetError(f"{settings_file(source)}: {cause}")


def _keypoint_similarities(scope: Scope, pairs: Pairs) -> Floats:
    data = scope.labels.source
    labelled = metrics.poses(data, pairs.object, data)
    predicted = metrics.poses(scope.found.source, pairs.prediction, data)
    areas = _POSE_AREA * boxes.areas(scope.labels.boxes[pairs.object]).clip(1e-9)
    squares = ((labelled - predicted)[..., :2] ** 2).sum(axis=2)
    marked = labelled[..., 2] > 0
    each = np.exp(-squares / (8 * np.square(_sigmas(data)) * areas[:, None])) * marked
    return boxes.ratio(each.sum(axis=1), marked.sum(axis=1))

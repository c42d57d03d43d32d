"""Finishing the task-aligned assigner's work: a model's predictions choose among the candidates."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from inspector.common.errors import ModelError
from inspector.components.encoder import Size
from inspector.structures.arrays import Array, Floats, Ints, offsets_of
from inspector.structures.assignment import Fate, Matches, Verdicts
from inspector.targets.detectors.yolov8 import YoloV8
from inspector.targets.matchers import task_aligned

if TYPE_CHECKING:
    from inspector.pipeline.chunk import Chunk


class Model(Hashable, Protocol):
    """A network that gives an upright box and the classes' scores at every point of every level."""

    name: str
    names: list[str] | None  # of its classes, if it knows them
    fixed: tuple[int, int] | None  # the width and height of its input, if that has one size

    def run(self, picture: Array, size: tuple[int, int]) -> tuple[Floats, Floats]:
        """Boxes (A, 4) in px and scores (A, classes), for (H, W, 3) RGB that is padded
        to `size`.
        """


@dataclass(frozen=True)
class Chosen:
    """What a model's predictions chose for the N surviving objects of a chunk."""

    matches: Matches  # the points that train them
    took: Ints  # (N,) how many points each took, before rivals had their say
    by: Ints  # (N,) the rival that got one of those, or −1
    rows: Ints  # (N,) of data.objects

    def decide(self, verdicts: Verdicts) -> None:
        """Turn each candidate into trained, displaced or unmatched."""
        final = Verdicts.from_matches(len(self.took), self.matches)
        open_, candidates = verdicts.fate == Fate.CANDIDATE, verdicts.positives.copy()
        verdicts.fate[open_], verdicts.positives[open_] = final.fate[open_], final.positives[open_]
        verdicts.level = np.where(open_ & (final.positives > 0), final.level, verdicts.level)
        lost = open_ & (final.positives == 0)
        displaced = lost & (self.took > 0)
        verdicts.by[displaced] = self.by[displaced]
        verdicts.rule(
            displaced,
            Fate.DISPLACED,
            lambda n: (
                f"the model's boxes at its best points fit object {self.rows[self.by[n]]} better"
            ),
        )
        verdicts.rule(
            lost,
            Fate.UNMATCHED,
            lambda n: (
                f"the model's box overlaps it at none of its {candidates[n]} candidate points"
            ),
        )


def can_choose(encoder: object) -> bool:
    """YOLO26, with its one regression bin, has two heads and other rules."""
    return isinstance(encoder, YoloV8) and encoder.reg_max > 1


def choose(chunk: Chunk, name: str, model: Model) -> Chosen:
    """Run the model on each sample as in training, and let it choose among the candidates."""
    scenes, encoder = chunk.survivors, chunk.recipe.encoders[name]
    assert isinstance(encoder, YoloV8)
    objects, candidates = scenes.objects, chunk.assignments[name].matches
    bounds = np.searchsorted(candidates.object, scenes.offsets)
    taken, winner = np.zeros(len(candidates), bool), np.full(len(candidates), -1)
    for position in np.flatnonzero(np.diff(bounds)).tolist():
        if position in chunk.failures:
            continue
        span = slice(bounds[position], bounds[position + 1])
        in_scene, canvas = (
            candidates.take(span),
            _input(model, chunk.canvas(position), encoder.strides),
        )
        corners, scores = model.run(chunk.picture(position), canvas)
        points = _points(in_scene, encoder, canvas, len(corners), model)
        classes = _model_classes(model, scenes.class_names, scores)[
            objects.classes[in_scene.object]
        ]
        taken[span], winner[span], _ = task_aligned.choose(
            in_scene.object,
            points,
            objects.boxes[in_scene.object],
            corners[points],
            scores[points, classes],
        )
    by = np.full(len(objects), -1)
    by[candidates.object[taken]] = winner[taken]
    took = np.bincount(candidates.object[taken], minlength=len(objects))
    return Chosen(candidates.take(winner == candidates.object), took, by, objects.row)


def _input(model: Model, canvas: Size, strides: tuple[int, ...]) -> Size:
    size = model.fixed or [-(-side // strides[-1]) * strides[-1] for side in canvas]
    if size[0] < canvas.width or size[1] < canvas.height:
        raise ModelError(
            f"{model.name} takes {size[0]} × {size[1]} px, and a sample has {canvas.width} ×"
            f" {canvas.height}; export it with that imgsz, or with dynamic=True"
        )
    return Size(*size)


def _points(matches: Matches, encoder: YoloV8, canvas: Size, count: int, model: Model) -> Ints:
    """The model lists its points level by level, and row by row."""
    rows, columns, _ = np.array([level.shape for level in encoder.levels(canvas)]).T
    starts = offsets_of(rows * columns)
    if starts[-1] != count:
        raise ModelError(
            f"{model.name} gives {count:,} points, and the recipe's strides"
            f" {list(encoder.strides)} make {starts[-1]:,}"
        )
    points: Ints = starts[matches.level] + matches.row * columns[matches.level] + matches.column
    return points


def _model_classes(model: Model, names: tuple[str, ...], scores: Floats) -> Ints:
    """The model's number for each of the pipeline's classes, matched by name if it knows all."""
    if model.names and set(names) <= set(model.names):
        return np.array([model.names.index(name) for name in names])
    if scores.shape[1] not in (1, len(names)):
        raise ModelError(
            f"{model.name} knows {scores.shape[1]:,} classes, and the dataset {len(names):,} others"
        )
    return np.arange(len(names)).clip(max=scores.shape[1] - 1)  # one stands for all: single_cls

"""Looking for better anchors: IoU k-means, then hill climbing on the encoder's real assignment."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inspector.common.errors import RecipeError
from inspector.common.parallel import Progress
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.chunk import Chunk
from inspector.pipeline.pipeline import MAX_CHUNK
from inspector.pipeline.scanning import unbatched
from inspector.recipe_coverage.scan import holding
from inspector.structures import boxes
from inspector.structures.arrays import Floats, expand
from inspector.structures.assignment import Fate
from inspector.structures.boxes import shape_iou

_MOST_OBJECTS = 50_000  # in one epoch's samples
_LOSS_WEIGHT = 4  # losing 1% of the appearances is as bad as 0.04 less mean IoU

Parameters = dict[str, Any]


_STARTS = 4
_MOST_ROUNDS = 50


class Score(NamedTuple):
    lost_share: float
    best_iou: float

    @property
    def merit(self) -> float:
        return self.best_iou - _LOSS_WEIGHT * self.lost_share

    def badness(self, bar: Score) -> tuple[float, float]:
        """A key to sort trials by, best first. Those no worse than `bar` in either respect lead."""
        more_lost, less_iou = self.lost_share - bar.lost_share, bar.best_iou - self.best_iou
        return _LOSS_WEIGHT * max(more_lost, 0) + max(less_iou, 0), -self.merit


class AnchorSearch:
    """Searches for anchors. The steps run once, and each trial assigns their boxes again."""

    def __init__(self, pipeline: Pipeline, recipe: Recipe, name: str, epochs: int) -> None:
        """Boxes come from `pipeline`, and the anchors to beat from `recipe`'s encoder `name`."""
        self._recipe, self._name = recipe, name
        self._random = np.random.default_rng(abs(pipeline.seed))
        self._chunks = [
            chunk for epoch in range(epochs) for chunk in self._samples(pipeline, epoch)
        ]

    def edited(self, parameters: Parameters) -> Recipe:
        position = list(self._recipe.encoders).index(self._name)
        return self._recipe.edit("targets", position, **parameters)

    def run(self, trials: int, progress: Progress | None) -> Parameters:
        encoder, sizes = self._recipe.encoders[self._name], self._sizes()
        if not len(sizes):
            raise RecipeError("no object is left after the recipe's steps to fit anchors to")
        bar = self._score({})
        best = encoder.fit_anchors(sizes, partial(cluster_sizes, sizes, random=self._random))
        least = self._badness(best, bar)
        for trial in range(trials):
            if trial == trials // 2 and least > bar.badness(bar):
                best, least = {}, bar.badness(bar)  # k-means led nowhere; start from the old ones
            nudged = best | {
                name: _nudged(value, self._random, self._random.uniform(0.02, 0.3))
                for name in encoder.anchor_parameters
                if (value := best.get(name, getattr(encoder, name))) is not None
            }
            if (badness := self._badness(nudged, bar)) < least:
                best, least = nudged, badness
            if progress:
                progress(trial + 1, trials)
        return best if least < bar.badness(bar) else {}

    def _samples(self, pipeline: Pipeline, epoch: int) -> Iterator[Chunk]:
        images = pipeline.subset.served
        owner, copies = expand(pipeline.variants(epoch)[images])
        indices = images[owner]
        # Every tile starts from all its image's objects, so many tiles need a limit of their own.
        order = self._random.permutation(len(indices))[:MAX_CHUNK]
        chosen = order[: len(holding(pipeline.data, indices[order], _MOST_OBJECTS))]
        return unbatched(pipeline, indices[chosen], epoch, copies[chosen])

    def _sizes(self) -> Floats:
        objects = [chunk.survivors.objects for chunk in self._chunks]
        sizes = np.concatenate([boxes.sides(kept.boxes[~kept.ignored]) for kept in objects])
        return sizes[(sizes > 0).all(axis=1)]

    def _badness(self, parameters: Parameters, bar: Score) -> tuple[float, float]:
        try:
            return self._score(parameters).badness(bar)
        except RecipeError:  # a value left its range
            return np.inf, np.inf

    def _score(self, parameters: Parameters) -> Score:
        encoder = self.edited(parameters).encoders[self._name]
        fates, ious = [], []
        for chunk in self._chunks:
            scenes, context = chunk.survivors, chunk.context(self._name)
            assignment = encoder.assign(scenes, context)
            verdicts = encoder.judge(scenes, assignment, context)
            failed = np.isin(scenes.objects.scene, list(assignment.failures))
            counted = verdicts.fate != Fate.IGNORED
            fates.append(np.where(failed, Fate.DROPPED, verdicts.fate)[counted])
            ious.append(np.nan_to_num(verdicts.best_iou[counted]))
        lost = np.isin(np.concatenate(fates), [fate for fate in Fate if fate.lost])
        count = max(len(lost), 1)
        return Score(lost.sum() / count, np.concatenate(ious).sum() / count)


def _nudged(value: Any, random: np.random.Generator, spread: float) -> Any:
    """A number, or nested lists of them, with about a third multiplied by a factor near 1.

    No part overtakes another in size, so that small anchors stay on the fine levels.
    """
    if not isinstance(value, list | tuple):
        if random.random() > 1 / 3:
            return value
        moved = value * random.lognormal(0, spread)
        return round(moved) if isinstance(value, int) else float(f"{moved:.3g}")
    parts = list(value)
    order = sorted(range(len(parts)), key=lambda at: _bulk(parts[at]))
    bounds = [0.0, *(_bulk(parts[at]) for at in order), math.inf]
    for rank, at in enumerate(order):
        moved = _nudged(parts[at], random, spread)
        if bounds[rank] < _bulk(moved) < bounds[rank + 2]:
            parts[at], bounds[rank + 1] = moved, _bulk(moved)
    return parts


def _bulk(value: Any) -> float:
    """A number, or the geometric mean of nested lists of them."""
    if not isinstance(value, list | tuple):
        return float(value)
    return float(math.prod(map(_bulk, value)) ** (1 / len(value)))


def cluster_sizes(sizes: Floats, count: int, random: np.random.Generator) -> Floats:
    """(count, 2) widths and heights that overlap `sizes` (N, 2) well, the smallest first."""
    tries = [_converged(sizes, _spread_out(sizes, count, random)) for _ in range(_STARTS)]
    centers = max(
        tries, key=lambda tried: float(shape_iou(sizes[:, None], tried).max(axis=1).mean())
    )
    return centers[np.argsort(centers.prod(axis=1), kind="stable")]


def _spread_out(sizes: Floats, count: int, random: np.random.Generator) -> Floats:
    """k-means++: each start is drawn from the shapes that the others fit badly."""
    centers = sizes[[random.integers(len(sizes))]]
    while len(centers) < count:
        misplaced = (1 - shape_iou(sizes[:, None], centers).max(axis=1)) ** 2 + 1e-12
        centers = np.vstack(
            [centers, sizes[random.choice(len(sizes), p=misplaced / misplaced.sum())]]
        )
    return centers


def _converged(sizes: Floats, centers: Floats) -> Floats:
    nearest = np.full(len(sizes), -1)
    for _ in range(_MOST_ROUNDS):
        previous, nearest = nearest, shape_iou(sizes[:, None], centers).argmax(axis=1)
        if (nearest == previous).all():
            break
        for number in np.unique(nearest):
            centers[number] = np.median(sizes[nearest == number], axis=0)
    return centers

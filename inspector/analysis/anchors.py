"""Fitting anchors: IoU k-means, then a search against the encoder's real assignment."""

from __future__ import annotations

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inspector.analysis.chunks import Progress, require_callbacks
from inspector.analysis.coverage import coverage, holding, shuffled
from inspector.analysis.kmeans import cluster_sizes
from inspector.analysis.summary import Summary, Totals
from inspector.core import boxes
from inspector.core.arrays import Floats, Ints, expand
from inspector.core.assignment import Fate
from inspector.core.errors import RecipeError
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.arguments import whole
from inspector.pipeline.chunk import Chunk
from inspector.pipeline.pipeline import MAX_CHUNK, require_pipeline
from inspector.pipeline.scanning import unbatched

TRIALS = 150
MAX_TRIALS = 100_000

_HELD_OUT = 0.25  # of the images
_OBJECTS_TO_FIT = 4000  # the search assigns them again at every trial
_OBJECTS_AN_IMAGE = 500  # in the search; rivals for the same anchors cost more than their number
_OBJECTS_TO_CHECK = 50_000
_MOST_EPOCHS = 4  # a small dataset is seen under several draws
_LOSS_WEIGHT = 4  # losing 1% of the objects is as bad as 0.04 less mean IoU

Parameters = dict[str, Any]


@dataclass(frozen=True)
class AnchorFit:
    """`before` and `after` are measured on images that the fit did not see."""

    recipe: Recipe  # the one given, if nothing better was found
    encoder: str
    parameters: Parameters  # those that changed
    before: Totals
    after: Totals
    fitted_images: int
    held_out_images: int

    @property
    def improved(self) -> bool:
        return bool(self.parameters)


class _Score(NamedTuple):
    lost_share: float
    best_iou: float

    @classmethod
    def of(cls, totals: Totals) -> _Score:
        return cls(totals.lost_share, float(np.nan_to_num(totals.best_iou)))

    def shortfall(self, bar: _Score) -> float:
        """0 if it is no worse than `bar` in either respect."""
        more_lost, less_iou = self.lost_share - bar.lost_share, bar.best_iou - self.best_iou
        return _LOSS_WEIGHT * max(more_lost, 0) + max(less_iou, 0)

    def badness(self, bar: _Score) -> tuple[float, float]:
        return self.shortfall(bar), _LOSS_WEIGHT * self.lost_share - self.best_iou


def fittable(recipe: Recipe) -> list[str]:
    """The names of the encoders that have anchors to fit."""
    return [name for name, encoder in recipe.encoders.items() if encoder.anchor_parameters]


def fit_anchors(
    pipeline: Pipeline,
    encoder: str | None = None,
    *,
    trials: int = TRIALS,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> AnchorFit:
    """Anchors for the boxes as the recipe's steps leave them.

    New anchors are offered only if they lose no more objects than the old and have no lower mean
    best IoU, on the held-out images and on the dataset as a whole.

    Args:
        encoder: One of `fittable(recipe)`; by default the first.
        trials: How many changes the search tries after k-means.
    """
    require_pipeline(pipeline)
    require_callbacks(progress=progress)
    trials = whole("trials", trials, 0, MAX_TRIALS)
    data, recipe, name = pipeline.data, pipeline.recipe, _chosen(pipeline.recipe, encoder)
    labelled = shuffled(pipeline, np.unique(data.image_of[~data.crowd & ~data.ignore]))
    if len(labelled) < 2:
        raise RecipeError("fitting anchors needs objects in at least two images")
    cut = max(round(len(labelled) * _HELD_OUT), 1)
    held_out = holding(data, labelled[:cut], _OBJECTS_TO_CHECK)
    fitted = holding(data, labelled[cut:], _OBJECTS_TO_FIT)

    # Datasets of their own, or a mosaic would bring held-out objects into the fit.
    def apart(images: Ints) -> Pipeline:
        return Pipeline(data.select(np.sort(images)), recipe, pipeline.seed)

    search = _Search(_thinned(apart(fitted)), name)
    parameters = search.run(trials, progress)
    proposal = search.edited(parameters)

    def measured(base: Pipeline, epochs: int, images: Ints | None = None) -> list[Totals]:
        pipelines = base, Pipeline(base.data, proposal, base.seed)
        return [
            Summary(own, coverage(own, epochs, images=images, executor=executor), name).totals
            for own in pipelines
        ]

    unseen = apart(held_out)
    before, after = measured(unseen, _epochs(unseen))
    overall = measured(pipeline, 1, holding(data, shuffled(pipeline), _OBJECTS_TO_CHECK))
    worse = any(_Score.of(new).shortfall(_Score.of(old)) for old, new in ((before, after), overall))
    if worse or _Score.of(after) == _Score.of(before):
        proposal, parameters, after = recipe, {}, before
    return AnchorFit(proposal, name, parameters, before, after, len(fitted), len(held_out))


class _Search:
    """Hill climbing. The steps run once, and each trial only assigns their boxes again."""

    def __init__(self, pipeline: Pipeline, name: str) -> None:
        self._recipe, self._name = pipeline.recipe, name
        self._random = np.random.default_rng(abs(pipeline.seed))
        self._chunks = [
            chunk for epoch in range(_epochs(pipeline)) for chunk in self._samples(pipeline, epoch)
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
        indices, copies = expand(pipeline.variants(epoch))
        # Every tile starts from all its image's objects, so many tiles need a limit of their own.
        order = self._random.permutation(len(indices))[:MAX_CHUNK]
        chosen = order[: len(holding(pipeline.data, indices[order], _OBJECTS_TO_CHECK))]
        return unbatched(pipeline, indices[chosen], epoch, copies[chosen])

    def _sizes(self) -> Floats:
        objects = [chunk.survivors.objects for chunk in self._chunks]
        sizes = np.concatenate([boxes.sides(own.boxes[~own.ignored]) for own in objects])
        return sizes[(sizes > 0).all(axis=1)]

    def _badness(self, parameters: Parameters, bar: _Score) -> tuple[float, float]:
        try:
            return self._score(parameters).badness(bar)
        except RecipeError:  # a value left its range
            return np.inf, np.inf

    def _score(self, parameters: Parameters) -> _Score:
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
        return _Score(lost.sum() / count, np.concatenate(ious).sum() / count)


def _chosen(recipe: Recipe, encoder: str | None) -> str:
    names = fittable(recipe)
    if not names:
        raise RecipeError(f"{recipe.name}: none of its encoders has anchors to fit")
    if encoder is not None and encoder not in names:
        raise RecipeError(f"{encoder!r} has no anchors to fit; choose from {', '.join(names)}")
    return encoder or names[0]


def _thinned(pipeline: Pipeline) -> Pipeline:
    """With a random part of the objects of each image that has too many to search with."""
    data = pipeline.data
    counts = np.bincount(data.image_of)[data.image_of]
    draws = np.random.default_rng(abs(pipeline.seed)).random(len(counts))
    few = data.select(objects=draws * counts < _OBJECTS_AN_IMAGE)
    return Pipeline(few, pipeline.recipe, pipeline.seed)


def _epochs(pipeline: Pipeline) -> int:
    return int(np.clip(_OBJECTS_TO_FIT // len(pipeline.data.boxes), 1, _MOST_EPOCHS))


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

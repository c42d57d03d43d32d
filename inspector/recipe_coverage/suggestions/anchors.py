"""Fitting anchors, and offering them only if they hold up on images that the fit did not see."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from inspector.common.arguments import whole
from inspector.common.errors import RecipeError
from inspector.common.parallel import Progress, require_callbacks, staged
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.pipeline import require_pipeline
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.scan import coverage, holding, shuffled
from inspector.recipe_coverage.suggestions.anchor_search import AnchorSearch, Parameters, Score
from inspector.recipe_coverage.summary import Summary, Totals
from inspector.structures.arrays import Ints

TRIALS = 150
MAX_TRIALS = 100_000

_HELD_OUT = 0.25  # of the images
_OBJECTS_TO_FIT = 12_000  # appearances, which the search assigns again at every trial
_OBJECTS_AN_IMAGE = 500  # in the search; rivals for the same anchors cost more than their number
_OBJECTS_TO_CHECK = 50_000  # appearances
_EPOCHS_TO_FIT = 4  # at most; a small dataset is seen under several draws
_EPOCHS_TO_CHECK = 10
_ATTEMPTS = 3  # a search from a poor start may end a little worse in one respect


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

    New anchors are offered only if they are better on the held-out images and if, on the dataset
    as a whole, they undertrain no more objects, lose no more appearances and have no lower IoU.

    Args:
        encoder: One of `fittable(recipe)`; by default the first.
        trials: How many changes the search tries after k-means.
        executor: Where the chunks of samples run; by default, on threads here.
        progress: Called with the percentage done and 100.

    Example:
        inspector.fit_anchors(pipeline).recipe.save("fitted.yaml")
    """
    require_pipeline(pipeline)
    require_callbacks(progress=progress)
    trials = whole("trials", trials, 0, MAX_TRIALS)
    data, name = pipeline.data, _chosen(pipeline.recipe, encoder)
    labelled = np.intersect1d(data.image_of[~data.crowd & ~data.ignore], pipeline.subset.served)
    if len(labelled) < 2:
        raise RecipeError("fitting anchors needs objects in at least two images")
    labelled, cut = shuffled(pipeline, labelled), max(round(len(labelled) * _HELD_OUT), 1)
    held_out = holding(data, labelled[:cut], _OBJECTS_TO_CHECK)
    fitted = holding(data, labelled[cut:], _OBJECTS_TO_FIT)
    everything = holding(data, shuffled(pipeline), _OBJECTS_TO_CHECK)

    def measured(candidate: Pipeline, images: Ints) -> Totals:
        # `only`, or a mosaic would bring fitted objects among the held-out ones.
        part, epochs = (
            candidate.only(images),
            _epochs(candidate, images, _OBJECTS_TO_CHECK, _EPOCHS_TO_CHECK),
        )
        return Summary(part, coverage(part, epochs, executor=executor), name).totals

    def undertrained(candidate: Pipeline) -> int:
        return outcomes(candidate.only(everything), executor=executor).counts.undertrained

    epochs = _epochs(pipeline, fitted, _OBJECTS_TO_FIT, _EPOCHS_TO_FIT)
    search = AnchorSearch(_thinned(pipeline).only(fitted), pipeline.adapted, name, epochs)
    before, bar = measured(pipeline, held_out), _score(measured(pipeline, everything))
    for attempt in range(_ATTEMPTS):
        stage = staged(progress, attempt / _ATTEMPTS, (attempt + 1) / _ATTEMPTS)
        if not (parameters := search.run(trials, stage)):
            break
        proposal = pipeline.with_recipe(search.edited(parameters))
        after = measured(proposal, held_out)
        if _score(after).merit <= _score(before).merit:
            break
        shortfall, _ = _score(measured(proposal, everything)).badness(bar)
        if not shortfall and undertrained(proposal) <= undertrained(pipeline):
            return AnchorFit(
                proposal.recipe, name, parameters, before, after, len(fitted), len(held_out)
            )
    return AnchorFit(pipeline.recipe, name, {}, before, before, len(fitted), len(held_out))


def _score(totals: Totals) -> Score:
    return Score(totals.lost_share, float(np.nan_to_num(totals.best_iou)))


def _chosen(recipe: Recipe, encoder: str | None) -> str:
    names = fittable(recipe)
    if not names:
        raise RecipeError(f"{recipe.name}: none of its encoders has anchors to fit")
    if encoder is not None and encoder not in names:
        raise RecipeError(f"{encoder!r} has no anchors to fit; choose from {', '.join(names)}")
    return encoder or names[0]


def _thinned(pipeline: Pipeline) -> Pipeline:
    """The pipeline with a random part of the objects of each image that has too many to search."""
    data = pipeline.data
    counts = np.bincount(data.image_of)[data.image_of]
    draws = np.random.default_rng(abs(pipeline.seed)).random(len(counts))
    few = data.select(objects=draws * counts < _OBJECTS_AN_IMAGE)
    return Pipeline(few, pipeline.adapted, pipeline.seed, pipeline.splits)


def _epochs(pipeline: Pipeline, images: Ints, appearances: int, most: int) -> int:
    """About how many epochs of these images give so many appearances."""
    return int(np.clip(appearances // max(pipeline.data.rows_of(images)[1].sum(), 1), 1, most))

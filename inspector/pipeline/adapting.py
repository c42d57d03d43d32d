"""What a detector's own trainer changes in a recipe once it has seen the dataset."""

from __future__ import annotations

import numpy as np

from inspector.datasets import Dataset
from inspector.pipeline.recipe.recipe import Recipe
from inspector.pipeline.runner import StepRunner
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.dice import sample_keys

_MOST_IMAGES = 10_000


def adapted_recipe(data: Dataset, recipe: Recipe, images: Ints) -> Recipe:
    """The recipe as it runs on these training images, such as with YOLOv5's refitted anchors.

    No seed enters it, so it is the same in every process.
    """
    given = recipe
    for position, encoder in enumerate(given.targets):
        if changes := encoder.adapted(lambda: _fitted_sizes(data, given, images)):
            recipe = recipe.edit("targets", position, **changes)
    return recipe


def _fitted_sizes(data: Dataset, recipe: Recipe, images: Ints) -> Floats:
    """(N, 2) px: the boxes before augmentation, with each longer image side at the input's."""
    polygons = any(step.needs_outlines for _, step in recipe.named_steps)
    run = StepRunner(data, recipe, images, epoch=0, batched=False, polygons=polygons).run
    if len(images) > _MOST_IMAGES:
        images = np.random.default_rng(0).choice(images, _MOST_IMAGES, replace=False)
    keys = sample_keys(0, 0, images, np.zeros_like(images))
    tiles = (keys >> np.uint64(33)).astype(np.int64)  # one at random, where there are any
    augmenting = (at for at, step in enumerate(recipe.steps) if step.augments(0))
    scenes = run(images, tiles, keys, next(augmenting, len(recipe.steps))).survivors()
    input_side = run(images[:16], tiles[:16], keys[:16]).size.max(initial=0)
    objects = scenes.objects
    factor = input_side / scenes.size.max(axis=1)
    sizes: Floats = boxes.sides(objects.boxes) * factor[objects.scene, None]
    return sizes[~objects.ignored]

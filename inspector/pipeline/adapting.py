"""What a detector's own trainer changes in a recipe once it has seen the dataset."""

from __future__ import annotations

import numpy as np

from inspector.core import boxes
from inspector.core.arrays import Floats, Ints
from inspector.core.dice import sample_keys
from inspector.datasets import Dataset
from inspector.pipeline.labeling import Labeling
from inspector.pipeline.recipe import Recipe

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
    outlines = any(step.needs_outlines for _, step in recipe.named_steps)
    run = Labeling(data, recipe, images, epoch=0, batched=False, outlines=outlines).run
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

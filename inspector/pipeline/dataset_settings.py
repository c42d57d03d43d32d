"""Adapts a recipe to a dataset, as a detector's own trainer does before the first epoch."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from inspector.components.epoch_order import EpochOrder
from inspector.components.training import TrainingSet
from inspector.datasets import Dataset
from inspector.pipeline.recipe.recipe import SECTIONS, Recipe
from inspector.pipeline.runner import Needs, StepRunner
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.dice import sample_keys

_MOST_IMAGES = 10_000


def adapted_recipe(
    data: Dataset, recipe: Recipe, epoch_order: EpochOrder
) -> tuple[Recipe, list[str]]:
    """The recipe as it runs on these training images, and a sentence for each notable change.

    No seed enters it, so it is the same in every process.
    """
    needs = Needs.of(step for _, step in recipe.named_steps)
    runner = StepRunner(data, recipe, epoch_order, epoch=0, batched=False, needs=needs)
    none = np.arange(0)
    training = TrainingSet(
        data,
        epoch_order.images,
        with_keypoints=Needs.of(recipe.targets).keypoints,
        with_class_map=any(encoder.labels_every_pixel for encoder in recipe.targets),
        pictures=math.prod(step.pictures for step in recipe.steps if step.enabled),
        class_names=lambda: runner.run(none, none, none.astype(np.uint64)).class_names,
        sizes=partial(_fitted_sizes, runner, epoch_order.images),
    )
    adapted, notes = recipe, []
    for section in SECTIONS:
        for position, part in enumerate(getattr(recipe, section)):
            if getattr(part, "enabled", True) and (found := part.adapted(training)).changes:
                adapted = adapted.edit(section, position, **found.changes)
                notes.append(found.note)
    return adapted, [*dict.fromkeys(filter(None, notes))]


def _fitted_sizes(runner: StepRunner, images: Ints) -> Floats:
    """(N, 2) px: the boxes before augmentation, with each longer image side at the input's."""
    recipe, run = runner.recipe, runner.run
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

"""The samples that an epoch chooses from: each image, or each of its tiles and mirror images."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from inspector.core.arrays import Bools, Floats, Ints, expand
from inspector.core.dice import sample_keys
from inspector.core.errors import RecipeError
from inspector.core.step import Step
from inspector.pipeline.labeling import Labeling
from inspector.pipeline.parsing import nearest
from inspector.pipeline.pipeline import Pipeline

_SAMPLES_A_CHUNK = 2048

log = logging.getLogger("inspector.loader")


@dataclass(frozen=True)
class Pool:
    """P distinct samples. All images come first, then all second variants, and so on."""

    index: Ints  # (P,) rows of data.images
    variant: Ints  # (P,)
    variants: Ints  # (P,) how many that image has

    def __len__(self) -> int:
        return len(self.index)

    @classmethod
    def of(cls, pipeline: Pipeline, epoch: int) -> Pool:
        data = pipeline.data
        sized = (data.sizes > 0).all(axis=1)
        if len(unsized := np.flatnonzero(~sized)):
            first = data.path(int(unsized[0]))
            log.warning("left out %d images that have no size, such as %r", len(unsized), first)
        variants = pipeline.variants(epoch) * sized
        index, variant = expand(variants)
        chosen = np.argsort(variant, kind="stable")
        if pipeline.recipe.order.skip_empty:
            chosen = chosen[_has_objects(pipeline, epoch, index, variant)[chosen]]
        return cls(index[chosen], variant[chosen], variants[index[chosen]])

    def copies(self, members: Ints, appearance: Ints | int) -> Ints:
        """The copy numbers of these members, when each has come `appearance` times before."""
        return self.variant[members] + appearance * self.variants[members]


def weighted_sources(pipeline: Pipeline) -> tuple[Ints, Floats]:
    """The number of each image's source, and each source's weight in the recipe's order."""
    numbers, names = pd.factorize(pipeline.data.images["source"])
    sources = list(names)
    weights = pipeline.recipe.order.weights or (1.0,) * len(sources)
    if isinstance(weights, dict):
        for name in weights:
            if name not in sources:
                raise RecipeError(f"order: there is no source {name!r}; {nearest(name, sources)}")
        if missing := [name for name in sources if name not in weights]:
            raise RecipeError(f"order: `weights` lacks the source {missing[0]!r}")
        weights = tuple(weights[name] for name in sources)
    if len(weights) != len(sources):
        raise RecipeError(f"order: there are {len(weights)} weights for the sources {sources}")
    return numbers, np.array(weights)


def in_chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _SAMPLES_A_CHUNK) for start in range(0, count, _SAMPLES_A_CHUNK))


def _has_objects(pipeline: Pipeline, epoch: int, index: Ints, variant: Ints) -> Bools:
    """After the recipe's opening filters and tiling. What augmentation removes does not count."""
    recipe = pipeline.recipe
    augmenting = (at for at, step in enumerate(recipe.steps) if _augments(step, epoch))
    until = next(augmenting, len(recipe.steps))
    outlines = any(step.needs_outlines for step in recipe.steps[:until])
    labeling = Labeling(pipeline.data, recipe, epoch, batched=False, outlines=outlines)
    found = np.zeros(len(index), bool)
    for part in in_chunks(len(index)):
        keys = sample_keys(pipeline.seed, 0, index[part], variant[part])
        objects = labeling.run(index[part], variant[part], keys, until).objects
        counted = objects.kept & (recipe.order.crowds_count | ~objects.ignored)
        found[part][objects.scene[counted]] = True
    return found


def _augments(step: Step, epoch: int) -> bool:
    return step.runs_in(epoch) and step.moves_picture and type(step).variants is Step.variants

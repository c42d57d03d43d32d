"""The samples that an epoch chooses from: each image, or each of its tiles and mirror images."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from inspector.components.epoch_order import NEAR
from inspector.pipeline.painting.recent import RecentPictures
from inspector.pipeline.pipeline import Pipeline
from inspector.pipeline.runner import Needs
from inspector.structures.arrays import Bools, Ints, expand
from inspector.structures.dice import sample_keys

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
        usable = np.isin(np.arange(len(pipeline)), pipeline.subset.usable)
        variants = pipeline.variants(epoch) * usable
        index, variant = expand(variants)
        chosen = np.argsort(variant, kind="stable")
        if pipeline.recipe.order.skip_empty:
            chosen = chosen[has_objects(pipeline, epoch, index, variant)[chosen]]
        return cls(index[chosen], variant[chosen], variants[index[chosen]])

    def copies(self, members: Ints, appearance: Ints | int) -> Ints:
        """The copy numbers of these members, if each has been served `appearance` times before."""
        return self.variant[members] + appearance * self.variants[members]


def in_chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _SAMPLES_A_CHUNK) for start in range(0, count, _SAMPLES_A_CHUNK))


def recent_pictures(pipeline: Pipeline, in_progress: int) -> RecentPictures | None:
    """A cache with room for a mosaic's partners while `in_progress` samples are being made."""
    if any(step.enabled and step.draws_by_epoch for step in pipeline.adapted.steps):
        # Twice, as an epoch's first images are decoded up to so many samples early.
        return RecentPictures(2 * NEAR + in_progress)
    return None


def log_subset(pipeline: Pipeline) -> None:
    """Say which images a loader serves: as a warning, if that may be a surprise."""
    data, subset = pipeline.data, pipeline.subset
    surprising = subset.fell_back or data.unparsed[subset.images].any()
    log.log(logging.WARNING if surprising else logging.INFO, "Images served: %s", subset.note)
    for note in pipeline.notes:
        log.log(logging.INFO if note in pipeline.recipe.notes else logging.WARNING, "%s", note)
    if len(unsized := subset.images[(data.sizes[subset.images] <= 0).any(axis=1)]):
        first = data.path(int(unsized[0]))
        log.warning("left out %d images that have no size, such as %r", len(unsized), first)


def has_objects(pipeline: Pipeline, epoch: int, index: Ints, variant: Ints) -> Bools:
    """Which samples have an object after the opening filters and tiling, before augmentation."""
    recipe = pipeline.recipe
    augmenting = (at for at, step in enumerate(recipe.steps) if step.augments(epoch))
    until = next(augmenting, len(recipe.steps))
    runner = replace(pipeline.runner(epoch, batched=False), needs=Needs.of(recipe.steps[:until]))
    found = np.zeros(len(index), bool)
    for part in in_chunks(len(index)):
        keys = sample_keys(pipeline.seed, 0, index[part], variant[part])
        objects = runner.run(index[part], variant[part], keys, until).objects
        counted = objects.kept & (recipe.order.crowds_count | ~objects.ignored)
        found[part][objects.scene[counted]] = True
    return found

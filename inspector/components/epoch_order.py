"""The images that are trained on, and the orders in which they come."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from inspector.structures.arrays import Floats, Ints
from inspector.structures.dice import Dice, sample_keys

NEAR = 128  # places in an epoch's order; a loader keeps so many decoded images


@dataclass(frozen=True)
class EpochOrder:
    """The order of an epoch's images. The dataset, recipe and seed fix it, and no loader does."""

    images: Ints  # sorted rows of data.images
    sizes: Ints  # (I, 2) of all the dataset's images
    seed: int
    batch_size: int

    def before(self, epoch: int, indices: Ints, places: Ints) -> Ints:
        """(S, n) the images that come `places` (S, n) before each in a shuffled epoch.

        The first `NEAR` have too few before them, and count round among themselves.
        """
        order, ranks = _shuffled(self.seed, epoch, len(self.images))
        positions = self.images.searchsorted(indices).clip(max=len(order) - 1)
        earlier = ranks[positions, None] - places
        return self.images[order[np.where(earlier < 0, earlier % min(NEAR, len(order)), earlier)]]

    def batch_aspects(self, indices: Ints) -> Floats:
        """(S, 2) the least and greatest height / width in each image's batch, once sorted by that.

        An image that is not among them is a batch of its own.
        """
        of_images = aspects(self.sizes[indices])[:, None]
        bounds = self._batch_aspects[indices]
        return np.where(np.isnan(bounds), of_images, bounds)

    @cached_property
    def _batch_aspects(self) -> Floats:
        ratios = aspects(self.sizes[self.images])
        order = ratios.argsort(kind="stable")
        first = np.arange(len(order)) // self.batch_size * self.batch_size
        ends = np.column_stack([first, np.minimum(first + self.batch_size, len(order)) - 1])
        bounds = np.full((len(self.sizes), 2), np.nan)
        bounds[self.images[order]] = ratios[order][ends]
        return bounds


def aspects(sizes: Ints) -> Floats:
    """(S,) height / width."""
    ratios: Floats = np.maximum(sizes[:, 1], 1) / np.maximum(sizes[:, 0], 1)
    return ratios


def order_dice(seed: int, epoch: int, count: int, number: int = 0) -> Dice:
    """The dice that order `count` samples in one pass of one epoch."""
    return Dice(sample_keys(seed, epoch, np.arange(count), np.array([number])), "order")


def permutation(dice: Dice) -> Ints:
    return np.argsort(dice.bits("place"), kind="stable")


@lru_cache(maxsize=4)
def _shuffled(seed: int, epoch: int, count: int) -> tuple[Ints, Ints]:
    """The samples in their order, and each one's place in it."""
    order = permutation(order_dice(seed, epoch, count))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(count)
    return order, ranks

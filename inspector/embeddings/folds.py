"""Folds of images, so that no picture is judged by a model that has seen it or a copy of it."""

from __future__ import annotations

import numpy as np

from inspector.checks.duplicates.copies import Tie
from inspector.checks.duplicates.groups import related_images
from inspector.checks.duplicates.leaks import FRAME, groups_of
from inspector.common.parallel import Progress
from inspector.datasets import Dataset
from inspector.structures.arrays import Ints

_LARGEST_GROUP = 1 / 3  # of all images; with a larger one, too little is left to learn from


def picture_groups(data: Dataset, progress: Progress | None = None) -> Ints:
    """(I,) a number that each image shares with its copies.

    Frames of one video and shots of the same objects share it too, unless that would join most of
    the dataset.
    """
    links, _ = related_images(data, None, True, progress)
    groups = groups_of(len(data), links)
    if np.bincount(groups).max(initial=0) <= _LARGEST_GROUP * len(data):
        return groups
    copies = [link for link in links if link.tie <= Tie.COPY and link.relation != FRAME]
    return groups_of(len(data), copies)


def folds_of(groups: Ints, count: int) -> Ints:
    """(I,) each image's fold, below `count`. Groups are dealt out in turn, the largest first."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.lexsort((np.random.default_rng(0).random(len(sizes)), -sizes))
    folds: Ints = np.argsort(order)[group_of] % count
    return folds

"""Which class a crop looks like, by kernel ridge regression on the objects of other folds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from inspector.embeddings.vectors import slices
from inspector.structures.arrays import Array, Floats, Ints

FOLDS = 10

_LANDMARKS = 1500  # objects that every crop is compared with; time grows with their square
_RIDGE = 0.1
_SHARPNESS = 1.5  # of the kernel, on the cosine between two crops
_SIZE_WEIGHT = 0.03  # of the squared difference in log width and log height, beside that cosine
_ROWS_AT_ONCE = 2048


class Crops(NamedTuple):
    """Boxes as the classifier sees them."""

    vectors: Array  # (N, K) of length 1
    sides: Floats  # (N, 2) width and height, as shares of the root of the picture's area
    folds: Ints  # (N,)

    def take(self, rows: Ints | slice) -> Crops:
        return Crops(self.vectors[rows], self.sides[rows], self.folds[rows])


class Opinions(NamedTuple):
    """What the other folds say of N crops, each of which is claimed to be of some class."""

    support: Floats  # for the claimed class, from about 0 to about 1
    rival: Ints  # the best supported of the other classes
    rival_support: Floats
    likeness: Floats  # the cosine to the nearest landmark of the claimed class
    rival_likeness: Floats  # and to the nearest of any other class
    examples: Ints  # how many objects of the claimed class the other folds have

    @property
    def is_confirmed(self) -> Array:
        return self.support >= self.rival_support


class Classifier:
    """One regression for each fold, fitted to the (N,) `classes` of the other folds' `crops`."""

    def __init__(self, crops: Crops, classes: Ints, class_count: int) -> None:
        # Every class gets its first landmark before any gets a second.
        shuffled = np.random.default_rng(0).permutation(len(classes))
        turns = pd.Series(shuffled).groupby(classes[shuffled]).cumcount().to_numpy()
        chosen = shuffled[np.argsort(turns, kind="stable")[:_LANDMARKS]]
        self._landmarks, self._landmark_classes = crops.take(chosen), classes[chosen]
        grams = np.zeros((FOLDS, len(chosen), len(chosen)))
        moments = np.zeros((FOLDS, class_count, len(chosen)))
        counts = np.zeros((FOLDS, class_count), np.int64)
        np.add.at(counts, (crops.folds, classes), 1)
        for fold in range(FOLDS):
            rows = np.flatnonzero(crops.folds == fold)
            for part in slices(len(rows), _ROWS_AT_ONCE):
                kernel = self._compared(crops.take(rows[part]))[1]
                grams[fold] += kernel.T @ kernel
                np.add.at(moments[fold], classes[rows[part]], kernel)
        penalty = _RIDGE * self._compared(self._landmarks)[1] + 1e-4 * np.eye(len(chosen))
        gram, moment = grams.sum(axis=0) + penalty, moments.sum(axis=0)
        self._weights = [
            np.linalg.solve(gram - grams[fold], (moment - moments[fold]).T) for fold in range(FOLDS)
        ]
        self._examples = counts.sum(axis=0) - counts

    def opinions(self, crops: Crops, claimed: Ints) -> Opinions:
        """Judge each crop, and its (N,) `claimed` class, without the labels of its own fold."""
        support, rival_support, likeness, rival_likeness = np.zeros((4, len(claimed)))
        rival = np.zeros(len(claimed), np.int64)
        for fold, weights in enumerate(self._weights):
            in_fold = np.flatnonzero(crops.folds == fold)
            for part in slices(len(in_fold), _ROWS_AT_ONCE):
                rows = in_fold[part]
                cosines, kernel = self._compared(crops.take(rows))
                supports, at_claim = kernel @ weights, (np.arange(len(rows)), claimed[rows])
                support[rows] = supports[at_claim]
                supports[at_claim] = -1
                rival[rows], rival_support[rows] = supports.argmax(axis=1), supports.max(axis=1)
                cosines[:, self._landmarks.folds == fold] = 0
                is_claimed = claimed[rows, None] == self._landmark_classes
                likeness[rows] = (cosines * is_claimed).max(axis=1)
                rival_likeness[rows] = (cosines * ~is_claimed).max(axis=1)
        examples = self._examples[crops.folds, claimed]
        return Opinions(support, rival, rival_support, likeness, rival_likeness, examples)

    def _compared(self, crops: Crops) -> tuple[Floats, Floats]:
        """(N, landmarks) the cosines between crops and landmarks, and the kernel's values."""
        cosines = crops.vectors.astype(float) @ self._landmarks.vectors.astype(float).T
        sizes, landmark_sizes = np.log(crops.sides).T, np.log(self._landmarks.sides).T
        gaps = sum((a[:, None] - b) ** 2 for a, b in zip(sizes, landmark_sizes, strict=True))
        return cosines, np.exp(_SHARPNESS * (cosines - 1) - _SIZE_WEIGHT * gaps)

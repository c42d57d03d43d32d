"""Features as short unit vectors, whose dot product says how alike two things look."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from inspector.common.parallel import ranges
from inspector.embeddings.features import Features
from inspector.structures.arrays import Array, Floats, Ints

_CROP_LENGTH, _REGION_LENGTH = 160, 96
_REGION_WEIGHT = 0.8  # beside a crop's 1
_MOST_TO_FIT = 10_000
_ROWS_AT_ONCE = 8192


class Basis(NamedTuple):
    """The principal components of some features."""

    mean: Floats  # (D,)
    axes: Floats  # (D, K)

    @classmethod
    def fit(cls, features: Floats, length: int, whitening: float = 0.0) -> Basis:
        """Keep `length` components of (N, D) features. A `whitening` of 1 evens their spreads."""
        mean = features.mean(axis=0)
        centred = features - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(features))
        variances, axes = variances[::-1][:length], axes[:, ::-1][:, :length]
        floor = 1e-3 * variances[0] + 1e-12  # keeps the axes of rounding noise from growing
        return cls(mean, axes * (variances.clip(0) + floor) ** (-whitening / 2))

    def project(self, features: Floats) -> Floats:
        """(..., K) from (..., D)."""
        projected: Floats = (features - self.mean) @ self.axes
        return projected


class BoxSpace:
    """Turns a dataset's boxes into vectors. It is fitted to the (N, 4) `corners` on `images`."""

    def __init__(self, features: Features, images: Ints, corners: Floats) -> None:
        rows = sample_of(np.arange(len(images)))
        self._parts = [
            (read, Basis.fit(read(images[rows], corners[rows]), length), weight)
            for read, length, weight in (
                (features.crops, _CROP_LENGTH, 1.0),
                (features.regions, _REGION_LENGTH, _REGION_WEIGHT),
            )
        ]
        self.length = sum(basis.axes.shape[1] for _, basis, _ in self._parts)

    def vectors(self, images: Ints, corners: Floats) -> Array:
        """float16 (K, length) unit vectors of the (K, 4) boxes, whose crops have been embedded."""
        vectors, order = np.zeros((len(images), self.length), np.float16), np.argsort(images)
        for part in slices(len(images)):
            rows = order[part]
            parts = [
                weight * unit(basis.project(read(images[rows], corners[rows])))
                for read, basis, weight in self._parts
            ]
            vectors[rows] = unit(np.hstack(parts))
        return vectors


def unit(vectors: Floats) -> Floats:
    """The rows of (N, D) at length 1. A row of zeros stays so."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return scaled


def sample_of(rows: Ints, most: int = _MOST_TO_FIT) -> Ints:
    """A sample of at most `most` of the rows, in their order. It is the same each time."""
    return rows[np.sort(np.random.default_rng(0).permutation(len(rows))[:most])]


def slices(count: int, size: int = _ROWS_AT_ONCE) -> list[slice]:
    """Parts of `count` rows that are small enough to be compared with thousands of others."""
    return [slice(part.start, part.stop) for part in ranges(count, size)]


def similarities(vectors: Array, query: Array) -> Floats:
    """(N,) the cosine between each of (N, K) unit vectors and a (K,) one."""
    cosines = np.zeros(len(vectors), np.float32)
    for part in slices(len(vectors)):
        cosines[part] = vectors[part].astype(np.float32) @ query.astype(np.float32)
    return cosines.clip(-1, 1)

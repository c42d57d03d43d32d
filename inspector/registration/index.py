"""The features of many images, filed so that a search reads only a few of them.

This is an inverted multi-index (Babenko and Lempitsky, 2012) with 128-bit signatures. Its cells
grow in number with the features, so a search takes about the same time in any dataset.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from inspector.registration.features import Features
from inspector.structures.arrays import Array, Bools, Floats, Ints, expand, offsets_of

_FEATURES_A_CELL = 12
_MOST_WORDS = 1024  # for each half of a descriptor
_TRAINING_A_WORD = 40  # descriptors
_MOST_READ = 400  # entries of one cell; a fuller one holds a pattern that tells nothing apart
_MOST_BITS = 36  # by which two signatures of one feature differ
_NEIGHBOURS = 6
_RATIO = 0.85  # Lowe's test


class Correspondences(NamedTuple):
    """K pairs of a picture's feature and one that resembles it in a source image."""

    feature: Ints  # (K,) position among the picture's features
    mirrored: Bools
    image: Ints
    frames: Floats  # (K, 4) of the source's features
    weight: Floats  # (K,) up to 1, for a close and rare likeness

    def take(self, chosen: Array) -> Correspondences:
        columns: list[Array] = [column[chosen] for column in self]
        return Correspondences(*columns)


class Entries(NamedTuple):
    """One image's features, as the index stores them."""

    cells: Ints
    signatures: Array  # uint64 (N, 2)
    frames: Floats


class Query(NamedTuple):
    """One picture's N features, as the index is searched with them: plain, and then mirrored."""

    cells: Ints  # (2N, P) the likeliest first
    signatures: Array  # uint64 (2N, 2)
    frames: Floats  # (N, 4)

    @property
    def entries(self) -> Entries:
        count = len(self.frames)
        return Entries(self.cells[:count, 0], self.signatures[:count], self.frames)


@dataclass(frozen=True)
class Vocabulary:
    mean: Floats  # (128,)
    words: Floats  # (2, K, 64) k-means centres for each half of a descriptor
    planes: Floats  # (128, 128) the side of each that a descriptor is on gives one bit

    @classmethod
    def learn(cls, examples: Sequence[Features], images: int) -> Vocabulary:
        """Learn a vocabulary for so many `images`, from the features of some of them."""
        rng = np.random.default_rng(0)
        known = np.vstack(
            [rng.random((2, 128), np.float32) / 8, *(e.descriptors for e in examples)]
        )
        cells = len(known) * images / max(len(examples), 1) / _FEATURES_A_CELL
        count = int(np.clip(np.sqrt(cells), 2, min(_MOST_WORDS, len(known))))
        training = rng.permutation(known)[: count * _TRAINING_A_WORD]
        start = (np.arange(len(training), dtype=np.int32) % count)[:, None]
        until = cv2.TERM_CRITERIA_MAX_ITER, 8, 0
        words = [
            cv2.kmeans(half.copy(), count, start.copy(), until, 1, cv2.KMEANS_USE_INITIAL_LABELS)[2]
            for half in np.hsplit(training, 2)
        ]
        planes = np.linalg.qr(rng.normal(size=(128, 128)))[0].astype(np.float32)
        return cls(known.mean(axis=0), np.array(words), planes)

    def entries(self, features: Features) -> Entries:
        cells = self.cells(features.descriptors, 1)[:, 0].astype(np.int32)
        return Entries(cells, self.signatures(features.descriptors), features.frames)

    def query(self, features: Features, words: int = 3) -> Query:
        """Each feature is sought in `words`² cells."""
        descriptors, words = features.both_ways(), min(words, self.words.shape[1])
        cells = self.cells(descriptors, words).astype(np.int32)
        return Query(cells, self.signatures(descriptors), features.frames)

    def cells(self, descriptors: Floats, words: int) -> Ints:
        """(N, words²) the cells of each descriptor's nearest words."""
        nearest = []
        for half, centres in zip(np.hsplit(descriptors, 2), self.words, strict=True):
            closeness = half @ centres.T - (centres**2).sum(axis=1) / 2
            ranked = np.empty((len(half), words), np.int64)
            for rank in range(words):
                ranked[:, rank] = closeness.argmax(axis=1)
                closeness[np.arange(len(half)), ranked[:, rank]] = -np.inf
            nearest.append(ranked)
        cells: Ints = nearest[0][:, :, None] * self.words.shape[1] + nearest[1][:, None]
        return cells.reshape(len(descriptors), words**2)

    def signatures(self, descriptors: Floats) -> Array:
        return np.packbits((descriptors - self.mean) @ self.planes > 0, axis=1).view(np.uint64)


@dataclass(frozen=True)
class FeatureIndex:
    vocabulary: Vocabulary
    offsets: Ints  # (K² + 1,) bounds of each cell's entries
    images: Ints  # (E,)
    signatures: Array  # uint64 (2, E)
    frames: Floats  # (E, 4)

    @classmethod
    def of(cls, vocabulary: Vocabulary, images: Iterable[Entries]) -> FeatureIndex:
        """Build the index from each image's entries, in the order of the images' numbers."""
        parts = list(images)
        cells, signatures, frames = map(np.concatenate, zip(*parts, strict=True))
        owners = np.repeat(np.arange(len(parts), dtype=np.int32), [len(p.cells) for p in parts])
        order = np.argsort(cells, kind="stable")
        offsets = offsets_of(np.bincount(cells, minlength=vocabulary.words.shape[1] ** 2))
        return cls(vocabulary, offsets, owners[order], signatures[order].T.copy(), frames[order])

    def search(self, sought: Query) -> Correspondences:
        """The nearest entries to each feature."""
        cells = sought.cells.ravel()
        starts = self.offsets[cells]
        lengths = self.offsets[cells + 1] - starts
        probe, rank = expand(np.where(lengths > _MOST_READ, 0, lengths))
        query, entry = probe // sought.cells.shape[1], starts[probe] + rank
        low, high = sought.signatures.T
        bits = np.bitwise_count(low[query] ^ self.signatures[0][entry])
        bits += np.bitwise_count(high[query] ^ self.signatures[1][entry])
        close = np.flatnonzero(bits <= _MOST_BITS)
        close = close[np.argsort(query[close] * 64 + bits[close], kind="stable")]
        query, entry = query[close], entry[close]
        likeness = np.exp(-((bits[close] / 18.0) ** 2))
        weight = likeness / np.sqrt(np.maximum(np.bincount(query, likeness)[query], 1))
        kept = expand(np.bincount(query))[1] < _NEIGHBOURS
        mirrored, feature = np.divmod(query[kept], max(len(sought.frames), 1))
        entry = entry[kept]
        return Correspondences(
            feature, mirrored > 0, self.images[entry], self.frames[entry], weight[kept]
        )


def correspond(features: Features, source: Features, image: int) -> Correspondences:
    """Match features with those of one image that is at hand, by comparing every pair."""
    likeness = features.both_ways() @ np.vstack([source.descriptors, np.zeros((2, 128), "f4")]).T
    rows, best = np.arange(len(likeness)), likeness.argmax(axis=1)
    nearest = 1 - likeness[rows, best]  # half of the squared distance
    likeness[rows, best] = 0
    clear = np.flatnonzero(nearest < _RATIO**2 * (1 - likeness.max(axis=1)))
    mirrored, feature = np.divmod(clear, max(len(features.frames), 1))
    images, weights = np.full(len(clear), image), np.ones(len(clear))
    return Correspondences(feature, mirrored > 0, images, source.frames[best[clear]], weights)

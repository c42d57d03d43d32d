"""Indexes the features of many images, so that a search reads only a few of them.

This is an inverted multi-index (Babenko and Lempitsky, 2012) with 128-bit signatures. Each half of
a descriptor has a nearest "word", and the two words name its cell. The number of cells grows with
the number of features, so a search takes about the same time in any dataset.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from inspector.registration.features import Features
from inspector.structures.arrays import Array, Bools, Floats, Ints, expand, offsets_of

_FEATURES_PER_CELL = 12
_MAX_WORDS = 1024  # the size limit of the vocabulary for each half of a descriptor
_TRAINING_PER_WORD = 40  # descriptors that k-means is given for each word
_MAX_CELL_ENTRIES = 400  # a cell with more entries holds a common pattern, and is skipped
_MAX_DIFFERING_BITS = 36  # bits by which two signatures of the same feature may differ
_NEIGHBOURS = 6  # matches that are kept for each feature
_RATIO = 0.85  # Lowe's ratio test: the nearest match must be clearly nearer than the next
_BITS_SCALE = _MAX_DIFFERING_BITS / 2  # differing bits at which a match's weight falls to 1/e


class Correspondences(NamedTuple):
    """K pairs, each of a feature in the picture and a similar feature in a source image."""

    feature: Ints  # (K,) position among the picture's features
    mirrored: Bools
    image: Ints
    frames: Floats  # (K, 4) the source's features, as in `Features.frames`
    weight: Floats  # (K,) up to 1; highest for a close match that has few rivals

    def take(self, chosen: Array) -> Correspondences:
        columns: list[Array] = [column[chosen] for column in self]
        return Correspondences(*columns)


class Entries(NamedTuple):
    """One image's features, as the index stores them."""

    cells: Ints
    signatures: Array  # uint64 (N, 2)
    frames: Floats


class Query(NamedTuple):
    """A picture's N features in the form that `search` takes: first as they are, then mirrored."""

    cells: Ints  # (2N, P) the cells to look in, the likeliest first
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
    planes: Floats  # (128, 128) hyperplanes; a descriptor's side of each gives one signature bit

    @classmethod
    def learn(cls, examples: Sequence[Features], images: int) -> Vocabulary:
        """Learn a vocabulary for a dataset of `images` images, from the features of a few."""
        rng = np.random.default_rng(0)
        known = np.vstack(
            [rng.random((2, 128), np.float32) / 8, *(e.descriptors for e in examples)]
        )
        cells = len(known) * images / max(len(examples), 1) / _FEATURES_PER_CELL
        count = int(np.clip(np.sqrt(cells), 2, min(_MAX_WORDS, len(known))))
        training = rng.permutation(known)[: count * _TRAINING_PER_WORD]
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
        """Prepare a search in which each feature is sought in `words`² cells."""
        descriptors, words = features.both_ways(), min(words, self.words.shape[1])
        cells = self.cells(descriptors, words).astype(np.int32)
        return Query(cells, self.signatures(descriptors), features.frames)

    def cells(self, descriptors: Floats, words: int) -> Ints:
        """(N, words²) the cells that combine each descriptor's `words` nearest words per half."""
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
    offsets: Ints  # (K² + 1,) where each cell's entries start and end
    images: Ints  # (E,) the image of each entry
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
        """Pair each of a picture's features with the most similar entries of the index."""
        cells = sought.cells.ravel()
        starts = self.offsets[cells]
        lengths = self.offsets[cells + 1] - starts
        probe, rank = expand(np.where(lengths > _MAX_CELL_ENTRIES, 0, lengths))
        query, entry = probe // sought.cells.shape[1], starts[probe] + rank
        low, high = sought.signatures.T
        bits = np.bitwise_count(low[query] ^ self.signatures[0][entry])
        bits += np.bitwise_count(high[query] ^ self.signatures[1][entry])
        close = np.flatnonzero(bits <= _MAX_DIFFERING_BITS)
        close = close[np.argsort(query[close] * 64 + bits[close], kind="stable")]
        query, entry = query[close], entry[close]
        likeness = np.exp(-((bits[close] / _BITS_SCALE) ** 2))
        weight = likeness / np.sqrt(np.maximum(np.bincount(query, likeness)[query], 1))
        kept = expand(np.bincount(query))[1] < _NEIGHBOURS
        mirrored, feature = np.divmod(query[kept], max(len(sought.frames), 1))
        entry = entry[kept]
        return Correspondences(
            feature, mirrored > 0, self.images[entry], self.frames[entry], weight[kept]
        )


def correspond(features: Features, source: Features, image: int) -> Correspondences:
    """Match a picture's features with those of one source image, without using the index."""
    likeness = features.both_ways() @ np.vstack([source.descriptors, np.zeros((2, 128), "f4")]).T
    rows, best = np.arange(len(likeness)), likeness.argmax(axis=1)
    nearest = 1 - likeness[rows, best]  # half of the squared distance
    likeness[rows, best] = 0
    clear = np.flatnonzero(nearest < _RATIO**2 * (1 - likeness.max(axis=1)))
    mirrored, feature = np.divmod(clear, max(len(features.frames), 1))
    images, weights = np.full(len(clear), image), np.ones(len(clear))
    return Correspondences(feature, mirrored > 0, images, source.frames[best[clear]], weights)

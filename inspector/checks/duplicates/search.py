"""Finding the pairs of images that are worth comparing, in about linear time.

Equal bytes and a perceptual hash find plain copies. For those that were cropped, zoomed or turned,
an index of a few features of each image proposes, and registration decides.

The result does not depend on the order of the images, and hardly on a few that are left out, so
`check` finds in a set that `split` wrote just the links that `split` knew of. That is why the index
has a vocabulary of drawn pictures, and not one that is learnt from the dataset.
"""

from __future__ import annotations

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from functools import cache
from typing import NamedTuple, TypeAlias, TypeVar

import cv2
import numpy as np

from inspector.checks.duplicates.copies import Evidence, Link, Match, PairComparison
from inspector.checks.duplicates.leaks import groups_of
from inspector.checks.duplicates.lookalikes import likeness_of, lookalikes, thumbnail
from inspector.checks.images.appearance import Appearance
from inspector.common.parallel import Progress, map_chunks, ranges, staged
from inspector.datasets import Dataset
from inspector.datasets.naming import origins
from inspector.registration.features import Features, detect, grey_of, shrunk
from inspector.registration.index import FeatureIndex, Query, Vocabulary
from inspector.registration.proposals import Proposal, propose
from inspector.structures.arrays import Array

_SIDE, _FEATURES = 176, 96  # px at which an image is described, and its features
_EXAMPLES = 32, 400  # drawn pictures that the vocabulary is learnt from; more for a larger dataset
_PROPOSALS = 3  # for one image; a long video is linked by chains of them
_SURE_POINTS = 12  # features that one map explains; unrelated photos reach half as many by chance
_ITEMS_A_CHUNK = 32

Item = TypeVar("Item")
Result = TypeVar("Result")
Judged: TypeAlias = tuple[Match, Link]


class Likeness(NamedTuple):
    """What is kept of an image, to compare it with the others."""

    image: int
    digest: bytes
    thumbnail: Array
    features: Features
    appearance: Appearance

    @classmethod
    def of(cls, image: int, content: bytes, picture: Array, size: Array) -> Likeness:
        """`picture` is the decoded file, perhaps reduced from its `size` (W, H)."""
        features = _features(picture, size)
        digest = hashlib.sha256(content).digest()
        return cls(image, digest, thumbnail(picture), features, Appearance.of(picture))


class CopySearch:
    """Finds the copies among images. Add the readable images in order, then call `matches`."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._comparison = data, PairComparison(data)
        self._firsts: dict[bytes, int] = {}  # the first image with each digest stands for them all
        self._thumbnails: dict[int, Array] = {}
        self._queries: dict[int, Query] = {}

    def add(self, likeness: Likeness) -> None:
        """Take one image into the search."""
        if self._firsts.setdefault(likeness.digest, likeness.image) == likeness.image:
            self._thumbnails[likeness.image] = likeness.thumbnail
            self._queries[likeness.image] = self._vocabulary.query(likeness.features, 2)

    def matches(self, progress: Progress | None = None) -> list[Judged]:
        """Every match among the images, with its link."""
        images = [image for _, image in sorted(self._firsts.items())]
        if len(images) < 2:
            return []
        hashed = judged(self._comparison, self._hashed(images), staged(progress, 0, 0.2))
        proposals = self._proposals(images, staged(progress, 0.2, 0.6))
        for _, link in hashed:
            proposals.pop(link[:2], None)
        return hashed + self._confirmed(proposals, staged(progress, 0.6, 1))

    @property
    def _vocabulary(self) -> Vocabulary:
        return _drawn_vocabulary(4 ** round(math.log(len(self._data), 4)))

    def _hashed(self, images: list[int]) -> list[Match]:
        """Match the lookalikes. Only those that are most like an image can be copies of it."""
        thumbnails = np.array([self._thumbnails[image] for image in images])
        found = lookalikes(thumbnails)
        ranked = np.array(found).T[np.argsort(-likeness_of(thumbnails, *found), kind="stable")]
        matches, seen = [], Counter[int]()
        for one, other, view in ranked.tolist():
            may_be_copy = min(seen[one], seen[other]) < _PROPOSALS
            evidence = Evidence.PIXELS if may_be_copy else Evidence.LABELS
            matches.append(self._comparison.hashed(images[one], images[other], view, evidence))
            seen.update((one, other))
        return sorted(matches, key=lambda match: match[:2])  # an image's picture is decoded once

    def _proposals(
        self, images: list[int], progress: Progress | None
    ) -> dict[tuple[int, int], list[tuple[int, Proposal]]]:
        """The maps that either image of each pair (earlier, later) proposes for the other."""
        entries = (self._queries[image].entries for image in images)
        index = FeatureIndex.of(self._vocabulary, entries)

        def proposed(position: int) -> list[Proposal]:
            query = self._queries[images[position]]
            pairs, reach = index.search(query), float(query.frames[:, :2].max(initial=1)) / 60
            return propose(pairs.take(pairs.image != position), query.frames, reach, _PROPOSALS)

        by_pair = defaultdict(list)
        for image, found in zip(images, _map(proposed, range(len(images)), progress), strict=True):
            for proposal in found:
                other = images[proposal.image]
                pair = min(image, other), max(image, other)
                by_pair[pair].append((image, proposal._replace(image=other)))
        return by_pair

    def _confirmed(
        self,
        proposals: Mapping[tuple[int, int], list[tuple[int, Proposal]]],
        progress: Progress | None,
    ) -> list[Judged]:
        origin = origins(self._data.images["path"].tolist())

        def confirmed(pair: tuple[int, int]) -> Judged | None:
            is_named_alike = origin[pair[0]].piece == origin[pair[1]].piece
            is_named_alike &= origin[pair[0]].is_derived or origin[pair[1]].is_derived
            for image, proposal in sorted(proposals[pair], key=lambda one: -one[1].weight):
                is_sure = is_named_alike and len(proposal.points) >= _SURE_POINTS
                confirm = self._comparison.named if is_sure else self._comparison.aligned
                if match := confirm(image, proposal.image, proposal.matrix):
                    return match, self._comparison.link(match)
            return None

        pairs = _together(len(self._data), proposals)
        return [found for found in _map(confirmed, pairs, progress) if found]


def judged(
    comparison: PairComparison, matches: Sequence[Match], progress: Progress | None
) -> list[Judged]:
    """Each match with its link."""
    return list(zip(matches, _map(comparison.link, matches, progress), strict=True))


def _together(count: int, pairs: Collection[tuple[int, int]]) -> list[tuple[int, int]]:
    """Order the pairs by group, so that a picture is still cached when it is needed again."""
    groups = groups_of(count, (Link(*pair, "") for pair in pairs))
    return sorted(pairs, key=lambda pair: (groups[pair[0]], pair))


@cache
def _drawn_vocabulary(images: int) -> Vocabulary:
    """A vocabulary for about so many images, from overlapping shapes with edges as in photos."""
    rng, examples = np.random.default_rng(0), []
    for _ in range(int(np.clip(images // 8, *_EXAMPLES))):
        picture = np.zeros((_SIDE, _SIDE, 3), np.uint8)
        for x, y, reach, stretch, turn, shade in rng.random((400, 6)).tolist():
            radius = 2 / max(reach, 0.03)  # many small shapes, and few large ones
            shape = (x * _SIDE, y * _SIDE), (2 * radius, (2 + 10 * stretch) * radius), turn * 180
            cv2.ellipse(picture, shape, (shade * 255,) * 3, -1, cv2.LINE_AA)
        examples.append(_features(picture, np.full(2, _SIDE)))
    return Vocabulary.learn(examples, images)


def _features(picture: Array, size: Array) -> Features:
    return detect(shrunk(grey_of(picture), _SIDE), size, _FEATURES)


def _map(
    function: Callable[[Item], Result], items: Sequence[Item], progress: Progress | None
) -> list[Result]:
    """Call a function for each item, on threads."""

    def work(_: None, positions: range) -> list[Result]:
        return [function(items[position]) for position in positions]

    results: list[Result] = []
    with closing(map_chunks(work, None, ranges(len(items), _ITEMS_A_CHUNK))) as chunks:
        for chunk in chunks:
            results += chunk
            if progress:
                progress(len(results), len(items))
    return results

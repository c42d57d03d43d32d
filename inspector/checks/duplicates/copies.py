"""Which images are copies of each other, or show one scene, in about linear time.

Equal bytes and a perceptual hash find plain copies. For those that were cropped, zoomed or turned,
an index of a few features of each image proposes, and registration decides. Pictures that look
alike without being copies are linked more loosely: by their objects, or only by their background.

The result does not depend on the order of the images, and hardly on a few that are left out, so
`check` finds in a set that `split` wrote just the links that `split` knew of. That is why the index
has a vocabulary of drawn pictures, and not one that is learnt from the dataset.
"""

from __future__ import annotations

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from enum import IntEnum
from functools import cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from inspector.checks.duplicates.agreement import COMPARED_SIDE, Overlap
from inspector.checks.duplicates.lookalikes import VIEWS, likeness_of, lookalikes, thumbnail
from inspector.checks.images.appearance import Appearance
from inspector.common.parallel import Progress, map_chunks, ranges, staged
from inspector.datasets import Dataset
from inspector.registration.alignment import FixedImage, align
from inspector.registration.features import Features, detect, grey_of, shrunk
from inspector.registration.index import FeatureIndex, Query, Vocabulary
from inspector.registration.proposals import Proposal, propose
from inspector.registration.sources import Sources
from inspector.structures import affine
from inspector.structures.arrays import Array, Floats

_SIDE, _FEATURES = 176, 96  # px at which an image is described, and its features
_EXAMPLES = 32, 400  # drawn pictures that the vocabulary is learnt from; more for a larger dataset
_PROPOSALS = 3  # for one image; a long video is linked by chains of them
_ALIGNED_SIDE = 288  # px
# In a copy of one photo, these shares of the objects have the same pixels or, if there are none, of
# the area, where a caption or an erased patch may take the rest.
_UNCHANGED_OBJECTS, _UNCHANGED_AREA = 0.97, 0.75
_LEAST_SHIFT = 0.03  # of a side; a camera on a tripod moves less, and an augmentation more
_LEAST_SHARED = 0.4  # of the closer view's area and of its corners
_LEAST_CORNERS = 25
_IMAGES_A_CHUNK = 64
_HASHED = (  # by position in `lookalikes.VIEWS`
    "looks the same as",
    "looks like a mirrored copy of",
    "looks like a flipped copy of",
    "looks like an upside-down copy of",
)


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


class Tie(IntEnum):
    """How closely two images are related, the closest first. All but the last leak."""

    SAME_FILE = 0
    ALTERED_COPY = 1  # mirrored, cropped, zoomed or turned
    COPY = 2  # of one photo; or related by name, or by the user's own groups
    SAME_OBJECTS = 3
    BACKGROUND = 4


class Link(NamedTuple):
    earlier: int
    later: int
    relation: str  # stands between the later image's name and the earlier one's
    tie: Tie = Tie.COPY


# For two files' digests and a proposed map between them, the link that their pixels bear out.
Verdicts: TypeAlias = dict[tuple[bytes, bytes, bytes], Link | None]


class CopySearch:
    """Give it the images that could be read, in order, and then ask for the links.

    Searches that share `verdicts` do not compare the pixels of one proposed pair twice.
    """

    def __init__(self, data: Dataset, verdicts: Verdicts | None = None) -> None:
        self.data = data
        self._sources = Sources(data)
        self._verdicts = {} if verdicts is None else verdicts
        self._digests: dict[int, bytes] = {}
        self._seen: set[bytes] = set()
        # These two hold the first image with each digest.
        self._thumbnails: dict[int, Array] = {}
        self._queries: dict[int, Query] = {}

    def add(self, likenesses: Iterable[Likeness]) -> None:
        for image, digest, small, features, _ in likenesses:
            self._digests[image] = digest
            if digest not in self._seen:
                self._seen.add(digest)
                self._thumbnails[image] = small
                self._queries[image] = self._vocabulary.query(features, 2)

    @property
    def _vocabulary(self) -> Vocabulary:
        return _drawn_vocabulary(4 ** round(math.log(len(self.data), 4)))

    def links(self, progress: Progress | None = None) -> list[Link]:
        """The closest ties first. Images that were not read are compared by path."""
        images = sorted(self._thumbnails, key=self._digests.__getitem__)
        links = list(self._repeats())
        if len(images) > 1:
            links += self._hashed(images, staged(progress, 0, 0.2))
            links += self._registered(
                images, {link[:2] for link in links}, staged(progress, 0.2, 1)
            )
        closest = {link[:2]: link for link in sorted(links, key=lambda link: -link.tie)}
        return sorted(closest.values(), key=lambda link: (link.tie, link.earlier, link.later))

    def _repeats(self) -> Iterator[Link]:
        paths = self.data.images["path"].tolist()
        firsts: dict[bytes | str, int] = {}
        for image, path in enumerate(paths):
            if (first := firsts.setdefault(self._digests.get(image, path), image)) != image:
                relation = (
                    "is listed before, as" if path == paths[first] else "has the same bytes as"
                )
                yield Link(first, image, relation, Tie.SAME_FILE)

    def _hashed(self, images: list[int], progress: Progress | None) -> list[Link]:
        """Link the lookalikes. Only those that are most like an image can be copies of it."""
        thumbnails = np.array([self._thumbnails[image] for image in images])
        found = lookalikes(thumbnails)
        ranked = np.array(found).T[np.argsort(-likeness_of(thumbnails, *found), kind="stable")]
        pairs, seen = [], Counter[int]()
        for one, other, view in ranked.tolist():
            pairs.append(
                (images[one], images[other], view, min(seen[one], seen[other]) < _PROPOSALS)
            )
            seen.update((one, other))

        def linked(position: int) -> Iterator[Link]:
            yield _hashed_link(self._sources, *pairs[position])

        return _in_chunks(linked, len(pairs), progress)

    def _registered(
        self, images: list[int], known: set[tuple[int, int]], progress: Progress | None
    ) -> list[Link]:
        index = FeatureIndex.of(
            self._vocabulary, (self._queries[image].entries for image in images)
        )

        def linked(position: int) -> Iterator[Link]:
            image = images[position]
            for proposal in _proposals(index, self._queries[image], position):
                other = images[proposal.image]
                earlier, later = sorted((image, other))
                if (earlier, later) in known:
                    continue
                key = self._digests[image], self._digests[other], proposal.matrix.tobytes()
                if key not in self._verdicts:
                    self._verdicts[key] = _registered_link(self._sources, image, other, proposal)
                if link := self._verdicts[key]:
                    yield link._replace(earlier=earlier, later=later)

        return _in_chunks(linked, len(images), progress)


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


def _in_chunks(
    linked: Callable[[int], Iterator[Link]], count: int, progress: Progress | None
) -> list[Link]:
    """What `linked` gives for each position up to `count`, found on threads."""

    def work(_: None, positions: range) -> list[Link]:
        return [link for position in positions for link in linked(position)]

    chunks, links = ranges(count, _IMAGES_A_CHUNK), []
    with closing(map_chunks(work, None, chunks)) as results:
        for chunk, found in zip(chunks, results, strict=True):
            links += found
            if progress:
                progress(chunk.stop, count)
    return links


def _proposals(index: FeatureIndex, query: Query, position: int) -> list[Proposal]:
    pairs = index.search(query)
    reach = float(query.frames[:, :2].max(initial=1)) / 60
    return propose(pairs.take(pairs.image != position), query.frames, reach, _PROPOSALS)


def _hashed_link(sources: Sources, image: int, other: int, view: int, may_be_copy: bool) -> Link:
    """Link two images whose thumbnails match when `other` is flipped as in `VIEWS[view]`."""
    size, other_size = np.maximum(sources.data.sizes[[image, other]], 1)
    flips = np.isin([2, 1], VIEWS[view])
    matrix = np.diag([*(np.where(flips, -1, 1) * size / other_size), 1])
    matrix[:2, 2] = flips * size
    overlap = Overlap(sources.data, image, other, matrix)
    greys = _greys(sources, image, other) if may_be_copy else None
    tie = _tie(overlap, greys)
    if may_be_copy and greys is None:  # a file is not of its declared size, so the hash decides
        tie = Tie.COPY
    if tie == Tie.SAME_OBJECTS and view and not may_be_copy:  # the scene may be symmetric
        tie = Tie.BACKGROUND
    if tie == Tie.COPY and view:
        tie = Tie.ALTERED_COPY
    return _link(image, other, tie, _HASHED[view])


def _registered_link(sources: Sources, image: int, other: int, proposal: Proposal) -> Link | None:
    """The link that the pixels bear out, if any, for a `proposal` that maps `other`
    onto `image`.
    """
    sizes, matrix = sources.data.sizes, proposal.matrix
    zoom = affine.zoom_of(matrix) * np.sqrt(sizes[other].prod() / max(sizes[image].prod(), 1))
    if zoom < 1:  # the closer view lies within the wider one
        image, other, matrix = other, image, np.linalg.inv(matrix)
    if (greys := _greys(sources, image, other)) is None:
        return None
    target = FixedImage(greys[0], sizes[image], _ALIGNED_SIDE)
    found = align(target, greys[1], sizes[other], matrix)
    if not found or found.corners < max(_LEAST_CORNERS, _LEAST_SHARED * len(target.corners)):
        return None
    if found.shown.mean() < _LEAST_SHARED:
        return None
    tie = _tie(Overlap(sources.data, image, other, found.matrix), greys)
    is_copy = found.correlation > 0.97 and (found.shown | target.blank).mean() > 0.8
    if (
        tie != Tie.COPY
        or not is_copy
        or _shift(found.matrix, *sizes[[image, other]]) < _LEAST_SHIFT
    ):
        return _link(image, other, tie, "shows the same scene as")
    relation = f"looks like a {'mirrored, ' * proposal.mirrored}cropped, zoomed or turned copy of"
    return _link(image, other, Tie.ALTERED_COPY, relation)


def _greys(sources: Sources, image: int, other: int) -> tuple[Array, Array] | None:
    one, another = (sources.picture(index, COMPARED_SIDE) for index in (image, other))
    return None if one is None or another is None else (grey_of(one), grey_of(another))


def _tie(overlap: Overlap, greys: tuple[Array, Array] | None) -> Tie:
    """What two views of one scene share. Without their pictures, only labels are compared."""
    agreeing = overlap.labelled_alike
    if greys:
        unchanged = overlap.pictured_alike(*greys)
        needed = _UNCHANGED_OBJECTS if len(agreeing) else _UNCHANGED_AREA
        if unchanged.sum() >= needed * len(unchanged):
            return Tie.COPY
        if len(agreeing):
            agreeing = agreeing | unchanged
    return Tie.SAME_OBJECTS if 2 * agreeing.sum() > len(agreeing) else Tie.BACKGROUND


def _shift(matrix: Floats, size: Array, other_size: Array) -> float:
    """How far a map moves the corners of a picture, as a share of its sides."""
    corners = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])
    return float(np.abs(affine.move_points(matrix, corners * other_size) / size - corners).max())


def _link(image: int, other: int, tie: Tie, as_copy: str) -> Link:
    looser = {
        Tie.SAME_OBJECTS: "shows the same scene and objects as",
        Tie.BACKGROUND: "has the same background as",
    }
    return Link(min(image, other), max(image, other), looser.get(tie, as_copy), tie)

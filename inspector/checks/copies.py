"""Which images are copies of each other, or show one scene, in about linear time.

Equal bytes and a perceptual hash find plain copies. For those that were cropped, zoomed or turned,
an index of a few features of each image proposes, and registration decides.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from inspector.checks.lookalikes import lookalikes, thumbnail
from inspector.common.parallel import Progress, map_chunks, ranges
from inspector.datasets import Dataset
from inspector.registration.alignment import FixedImage, align
from inspector.registration.features import Features, detect, grey_of, shrunk
from inspector.registration.index import FeatureIndex, Query, Vocabulary
from inspector.registration.proposals import Proposal, propose
from inspector.registration.sources import Sources
from inspector.structures import affine
from inspector.structures.arrays import Array

_SIDE, _FEATURES = 176, 96  # px at which an image is described, and its features
_EXAMPLES = 400  # images that the vocabulary is learnt from
_PROPOSALS = 3  # for one image; a long video is linked by chains of them
_COMPARED_SIDE = 288  # px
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

    @classmethod
    def of(cls, image: int, content: bytes, picture: Array, size: Array) -> Likeness:
        """`picture` is the decoded file, perhaps reduced from its `size` (W, H)."""
        features = detect(shrunk(grey_of(picture), _SIDE), size, _FEATURES)
        return cls(image, hashlib.sha256(content).digest(), thumbnail(picture), features)


class Link(NamedTuple):
    earlier: int
    later: int
    relation: str  # stands between the later image's name and the earlier one's
    is_exact: bool = False


class CopySearch:
    """Give it the images that could be read, in order, and then ask for the links."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self._digests: dict[int, bytes] = {}
        self._thumbnails: dict[int, Array] = {}  # of the first image with each digest
        self._seen: set[bytes] = set()
        self._waiting: list[Features] = []
        self._queries: list[Query] = []
        self._vocabulary: Vocabulary | None = None

    def add(self, likenesses: Iterable[Likeness]) -> None:
        for image, digest, small, features in likenesses:
            self._digests[image] = digest
            if digest not in self._seen:
                self._seen.add(digest)
                self._thumbnails[image] = small
                self._waiting.append(features)
        if self._vocabulary or len(self._waiting) >= _EXAMPLES:
            self._encode()

    def links(self, progress: Progress | None = None) -> list[Link]:
        """The surest kinds first. Images that were not read are compared by path."""
        images = list(self._thumbnails)
        earlier, later, views = lookalikes(np.array(list(self._thumbnails.values())))
        hashed = zip(earlier.tolist(), later.tolist(), views.tolist(), strict=True)
        links = [*self._repeats(), *(Link(images[a], images[b], _HASHED[v]) for a, b, v in hashed)]
        if len(images) > 1:
            links += self._registered({link[:2] for link in links}, progress)
        return links

    def _encode(self) -> Vocabulary:
        """Descriptors take ten times the memory of what the search needs."""
        vocabulary = self._vocabulary or Vocabulary.learn(self._waiting, len(self.data))
        self._queries += [vocabulary.query(features, 2) for features in self._waiting]
        self._vocabulary, self._waiting = vocabulary, []
        return vocabulary

    def _repeats(self) -> Iterator[Link]:
        paths = self.data.images["path"].tolist()
        firsts: dict[bytes | str, int] = {}
        for image, path in enumerate(paths):
            if (first := firsts.setdefault(self._digests.get(image, path), image)) != image:
                relation = (
                    "is listed before, as" if path == paths[first] else "has the same bytes as"
                )
                yield Link(first, image, relation, is_exact=True)

    def _registered(self, known: set[tuple[int, int]], progress: Progress | None) -> list[Link]:
        index = FeatureIndex.of(self._encode(), (query.entries for query in self._queries))
        images, sources = list(self._thumbnails), Sources(self.data)

        def linked(_: None, positions: range) -> list[Link]:
            found = []
            for position in positions:
                for proposal in _proposals(index, self._queries[position], position):
                    image, other = images[position], images[proposal.image]
                    pair = min(image, other), max(image, other)
                    if pair not in known and (
                        relation := _relation(sources, image, other, proposal)
                    ):
                        found.append(Link(*pair, relation))
            return found

        chunks = ranges(len(images), _IMAGES_A_CHUNK)
        links: dict[tuple[int, int], Link] = {}
        with closing(map_chunks(linked, None, chunks)) as results:
            for chunk, found in zip(chunks, results, strict=True):
                links |= {link[:2]: link for link in found}
                if progress:
                    progress(chunk.stop, len(images))
        return list(links.values())


def _proposals(index: FeatureIndex, query: Query, own: int) -> list[Proposal]:
    pairs = index.search(query)
    reach = float(query.frames[:, :2].max(initial=1)) / 60
    return propose(pairs.take(pairs.image != own), query.frames, reach, _PROPOSALS)


def _relation(sources: Sources, image: int, other: int, proposal: Proposal) -> str:
    """How two images are related, or "" if they are not. `proposal` maps `other` onto `image`."""
    sizes, matrix = sources.data.sizes, proposal.matrix
    zoom = affine.zoom_of(matrix) * np.sqrt(sizes[other].prod() / max(sizes[image].prod(), 1))
    if zoom < 1:  # the closer view lies within the wider one
        image, other, matrix = other, image, np.linalg.inv(matrix)
    closer, wider = (sources.picture(one, 2 * _COMPARED_SIDE) for one in (image, other))
    if closer is None or wider is None:
        return ""
    target = FixedImage(grey_of(closer), sizes[image], _COMPARED_SIDE)
    found = align(target, grey_of(wider), sizes[other], matrix)
    if not found or found.corners < max(_LEAST_CORNERS, _LEAST_SHARED * len(target.corners)):
        return ""
    if found.shown.mean() < _LEAST_SHARED:
        return ""
    is_copy = found.correlation > 0.97 and (found.shown | target.blank).mean() > 0.8
    if not is_copy:
        return "shows the same scene as"
    return f"looks like a {'mirrored, ' * proposal.mirrored}cropped, zoomed or turned copy of"

"""Finding every source image that one picture shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count

import cv2
import numpy as np

from inspector.registration.alignment import Alignment, FixedImage, align, band_of, look_up, warped
from inspector.registration.features import Features, detect, grey_of, scaled, shrunk
from inspector.registration.index import Correspondences, correspond
from inspector.registration.proposals import Proposal, propose
from inspector.registration.sources import Sources
from inspector.structures import affine
from inspector.structures.arrays import Array, Bools, Floats

_SIDE, _FEATURES = 448, 1000
_MOST_PARTS = 16
_MOST_FAILURES = 4  # proposals in a row that the pixels do not bear out
_PROPOSALS = 8
_RIVALS = 4
_PLENTY = 40  # features
_TIE, _CLOSE = 0.998, 0.9  # of the best likeness
_FRAMES = 100  # that are compared at first, where many images share a background
_NEIGHBOURS = 8  # rows on either side of the best frame
_STRETCHES = ((1, 0.5), (0.5, 1))  # SIFT bears a change of aspect of about 1.6


@dataclass(frozen=True, eq=False)
class Part:
    """A source image in a picture."""

    image: int
    alignment: Alignment
    twins: Sequence[Part] = ()  # other images that fit those pixels as well
    rivals: Sequence[int] = ()  # and those that fit nearly as well, such as frames of one video


@dataclass(frozen=True, eq=False)
class Located:
    parts: Sequence[Part]
    known: Bools  # (h, w) over the picture: where it shows one of the parts, or padding

    @property
    def is_whole(self) -> bool:
        return bool(self.parts) and self.known.mean() > 0.9


def locate(
    picture: Array, size: Array, sources: Sources, hints: Sequence[int] = (), search: bool = True
) -> Located:
    """`picture` is uint8 (h, w, 3), and stands for one of `size` (W, H) px.

    `hints` are images that it may show. Without `search`, no other is tried.
    """
    grey = grey_of(picture)
    placer = _Placer(FixedImage(grey, size), sources, hints)
    grey = shrunk(grey, _SIDE)
    for stretch in (1, 1), *_STRETCHES:
        features = detect(scaled(grey, *stretch), size, _FEATURES)
        suspects = list(hints)
        if search:
            pairs = sources.index.search(sources.index.vocabulary.query(features))
            images, voters = np.unique(pairs.image, return_inverse=True)
            placer.voted = images[np.argsort(-np.bincount(voters, pairs.weight))].tolist()
            placer.take(pairs, features)
            suspects = suspects[:1] + placer.voted[:1]
        for detail in (1, 2) if stretch == (1, 1) else (1,):
            for image in dict.fromkeys(suspects):
                if not placer.is_settled:
                    source = sources.features(image, detail)
                    placer.take(correspond(features, source, image), features, alone=True)
        if placer.is_settled:
            break
    return Located(placer.parts, placer.shown | placer.target.blank)


@dataclass
class _Placer:
    target: FixedImage
    sources: Sources
    hints: Sequence[int]
    parts: list[Part] = field(default_factory=list)
    voted: list[int] = field(default_factory=list)  # images with similar features, the most first
    most_refuted: int = 0  # features of one proposal that failed

    def __post_init__(self) -> None:
        self.shown = np.zeros(self.target.grey.shape, bool)

    @property
    def is_settled(self) -> bool:
        """Where many features agreed and the pixels did not, more features will not help."""
        return bool(self.parts) or self.most_refuted >= _PLENTY

    def take(self, pairs: Correspondences, features: Features, alone: bool = False) -> None:
        """Place one source after another, each by the features that the earlier ones leave.

        With `alone`, the pairs are one image's, and so cannot show that it has rivals.
        """
        size, failures = self.target.size, 0
        while len(self.parts) < _MOST_PARTS and failures < _MOST_FAILURES:
            pairs = pairs.take(~look_up(self.shown, features.frames[pairs.feature, :2], size))
            proposals = propose(pairs, features.frames, size.max() / 130, _PROPOSALS)
            if not proposals:
                return
            for rank, proposal in enumerate(proposals[: _MOST_FAILURES - failures]):
                part = self._aligned(proposal.image, proposal.matrix)
                if part and self._is_new(part):
                    rivals = [*filter(None, self._rivals(part, proposal, proposals[rank + 1 :]))]
                    if rivals or alone:
                        rivals += filter(None, [self._best_frame(part, rivals)])
                    self._keep([part, *rivals])
                    failures = 0
                    break
                failures += 1
                self.most_refuted = max(self.most_refuted, len(proposal.points))
                tried = (pairs.image == proposal.image) & (pairs.mirrored == proposal.mirrored)
                pairs = pairs.take(~tried)

    def _aligned(self, image: int, matrix: Floats) -> Part | None:
        size = self.sources.data.sizes[image]
        needed = size.max() * affine.zoom_of(self.target.to_grid @ matrix, size / 2)
        picture = self.sources.picture(image, 2 ** np.ceil(np.log2(max(needed, 64))))
        alignment = picture is not None and align(self.target, grey_of(picture), size, matrix)
        return Part(image, alignment) if alignment else None

    def _is_new(self, part: Part) -> bool:
        return bool(self.shown[part.alignment.shown].mean() < 0.5)

    def _rivals(
        self, part: Part, proposal: Proposal, others: list[Proposal]
    ) -> Iterator[Part | None]:
        """Copies of a photo, and frames of a video, all fit. The pixels have to choose."""
        sizes, tried = self.sources.data.sizes, {part.image}
        room = count()
        for other in others:  # among them the same image mirrored, in case it is symmetric
            there = look_up(part.alignment.shown, other.points, self.target.size).mean() > 0.5
            strong = other.weight > 0.4 * proposal.weight
            if there and strong and next(room) < _RIVALS:
                tried.add(other.image)
                yield self._aligned(other.image, other.matrix)
        for image in self.hints:
            if image not in tried and (sizes[image] == sizes[part.image]).all():
                yield self._aligned(image, part.alignment.matrix)

    def _best_frame(self, part: Part, rivals: list[Part]) -> Part | None:
        """Choose among the frames of a fixed camera, which have the same features but for a few."""
        sources, sizes = self.sources, self.sources.data.sizes
        shape = sources.edges(part.image).shape
        back = np.diag([*(shape[::-1] / sizes[part.image]), 1]) @ np.linalg.inv(
            part.alignment.matrix
        )
        edges = band_of(warped(self.target.grey, self.target.size, back, shape))
        left, top, width, height = cv2.boundingRect(part.alignment.shown.view(np.uint8))
        window = np.zeros(self.shown.shape, np.uint8)
        window[top + 6 : top + height - 6, left + 6 : left + width - 6] = 255
        seen = warped(window, self.target.size, back, shape) == 255

        @cache
        def likeness(image: int) -> float:
            if (sizes[image] != sizes[part.image]).any():
                return -np.inf
            source_edges = sources.edges(image)[seen]
            return float(source_edges @ edges[seen] / (np.linalg.norm(source_edges) + 1e-6))

        tried = [part.image, *(rival.image for rival in rivals)]
        best, before = max([*tried, *self.voted[:_FRAMES]], key=likeness), None
        while best != before:
            around = range(max(best - _NEIGHBOURS, 0), min(best + _NEIGHBOURS + 1, len(sizes)))
            before, best = best, max([best, *around], key=likeness)
        return None if best in tried else self._aligned(best, part.alignment.matrix)

    def _keep(self, found: list[Part]) -> None:
        best, *others = sorted(found, key=lambda part: -part.alignment.likeness)
        shares = {part: part.alignment.likeness / best.alignment.likeness for part in others}
        twins = [part for part in others if shares[part] >= _TIE]
        rivals = [part.image for part in others if shares[part] >= _CLOSE]
        self.parts.append(Part(best.image, best.alignment, twins, rivals))
        self.shown |= best.alignment.shown

"""Finds every source image that one picture shows."""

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

_SIDE, _FEATURES = 448, 1000  # a picture is reduced to this side, and gives this many features
_MAX_PARTS = 16  # source images in one picture, as in a 4 × 4 mosaic
_MAX_FAILURES = 4  # the search ends after this many rejected proposals in a row
_PROPOSALS = 8  # rough maps that are fitted in each round
_RIVALS = 4  # other proposals that are aligned for the same place
_STRONG_PROPOSAL = 40  # features; if the pixels reject a proposal this strong, the search ends
_TIE, _CLOSE = 0.998, 0.9  # shares of the best likeness that make an image a twin, or a rival
_FRAMES = 100  # images that are compared first, when many share a background
_NEIGHBOURS = 8  # rows on either side of the best frame that are compared next
# Tried if nothing is found, as SIFT tolerates a stretch of about 1.6.
_STRETCHES = ((1, 0.5), (0.5, 1))
_WHOLE_SHARE = 0.9  # of a picture; if this much is explained, the rest is seams and fringes
_RIVAL_WEIGHT = 0.4  # of the winner's weight, below which a proposal is not worth aligning
_MISS_DIVISOR = 130  # a rough map may miss a feature by the picture's side over this


@dataclass(frozen=True, eq=False)
class Part:
    """One source image, and where it lies in a picture."""

    image: int
    alignment: Alignment
    twins: Sequence[Part] = ()  # other images that fit those pixels equally well
    rivals: Sequence[int] = ()  # images that fit nearly as well, such as frames of one video


@dataclass(frozen=True, eq=False)
class Located:
    parts: Sequence[Part]
    known: Bools  # (h, w) where the picture shows one of the parts, or padding

    @property
    def is_whole(self) -> bool:
        return bool(self.parts) and self.known.mean() > _WHOLE_SHARE


def locate(
    picture: Array, size: Array, sources: Sources, hints: Sequence[int] = (), search: bool = True
) -> Located:
    """Find the source images in `picture`, a uint8 (h, w, 3) copy of one of `size` (W, H) px.

    `hints` are images that it may show. If `search` is false, no other image is tried.
    """
    grey = grey_of(picture)
    placer = _Placer(FixedImage(grey, size), sources, hints)
    grey = shrunk(grey, _SIDE)
    for stretch in (1, 1), *_STRETCHES:
        features = detect(scaled(grey, *stretch), size, _FEATURES)
        candidates = list(hints)
        if search:
            pairs = sources.index.search(sources.index.vocabulary.query(features))
            images, voters = np.unique(pairs.image, return_inverse=True)
            placer.voted = images[np.argsort(-np.bincount(voters, pairs.weight))].tolist()
            placer.take(pairs, features)
            candidates = candidates[:1] + placer.voted[:1]
        for detail in (1, 2) if stretch == (1, 1) else (1,):
            for image in dict.fromkeys(candidates):
                if not placer.is_done:
                    source = sources.features(image, detail)
                    placer.take(correspond(features, source, image), features, alone=True)
        if placer.is_done:
            break
    return Located(placer.parts, placer.shown | placer.target.blank)


@dataclass
class _Placer:
    target: FixedImage
    sources: Sources
    hints: Sequence[int]
    parts: list[Part] = field(default_factory=list)
    voted: list[int] = field(default_factory=list)  # images by their votes, the most first
    strongest_rejected: int = 0  # the number of features in the strongest rejected proposal

    def __post_init__(self) -> None:
        self.shown = np.zeros(self.target.grey.shape, bool)

    @property
    def is_done(self) -> bool:
        """Whether to stop: a source was found, or the pixels rejected a strong proposal."""
        return bool(self.parts) or self.strongest_rejected >= _STRONG_PROPOSAL

    def take(self, pairs: Correspondences, features: Features, alone: bool = False) -> None:
        """Place one source after another, each by the features that earlier ones left unexplained.

        With `alone`, all pairs come from one image, so its rivals have to be sought in another way.
        """
        size, failures = self.target.size, 0
        while len(self.parts) < _MAX_PARTS and failures < _MAX_FAILURES:
            pairs = pairs.take(~look_up(self.shown, features.frames[pairs.feature, :2], size))
            proposals = propose(pairs, features.frames, size.max() / _MISS_DIVISOR, _PROPOSALS)
            if not proposals:
                return
            for rank, proposal in enumerate(proposals[: _MAX_FAILURES - failures]):
                part = self._aligned(proposal.image, proposal.matrix)
                if part and self._is_new(part):
                    rivals = [*filter(None, self._rivals(part, proposal, proposals[rank + 1 :]))]
                    if rivals or alone:
                        rivals += filter(None, [self._best_frame(part, rivals)])
                    self._keep([part, *rivals])
                    failures = 0
                    break
                failures += 1
                self.strongest_rejected = max(self.strongest_rejected, len(proposal.points))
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
        """Align the other images that may fit the same place, such as copies and video frames."""
        sizes, tried = self.sources.data.sizes, {part.image}
        room = count()
        for other in others:  # these include the same image mirrored, which fits if it is symmetric
            there = look_up(part.alignment.shown, other.points, self.target.size).mean() > 0.5
            strong = other.weight > _RIVAL_WEIGHT * proposal.weight
            if there and strong and next(room) < _RIVALS:
                tried.add(other.image)
                yield self._aligned(other.image, other.matrix)
        for image in self.hints:
            if image not in tried and (sizes[image] == sizes[part.image]).all():
                yield self._aligned(image, part.alignment.matrix)

    def _best_frame(self, part: Part, rivals: list[Part]) -> Part | None:
        """Find the best among the frames of a fixed camera, which share nearly all their features.

        Returns None if that is `part` or one of `rivals`.
        """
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

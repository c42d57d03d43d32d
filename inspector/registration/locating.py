"""Finding every source image that one picture shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from inspector.registration.alignment import Alignment, Target, align, look_up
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
_TIE = 0.99  # of the best likeness
_STRETCHES = ((1, 0.5), (0.5, 1))  # SIFT bears a change of aspect of about 1.6


@dataclass(frozen=True, eq=False)
class Part:
    """A source image in a picture. `twins` are other images that fit those pixels as well."""

    image: int
    alignment: Alignment
    twins: Sequence[Part] = ()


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
    placer = _Placer(Target(grey, size), sources, hints)
    grey = shrunk(grey, _SIDE)
    for stretch in (1, 1), *_STRETCHES:
        features = detect(scaled(grey, *stretch), size, _FEATURES)
        suspects = list(hints)
        if search:
            pairs = sources.index.search(features)
            placer.take(pairs, features)
            suspects += _most_voted(pairs)
        for detail in (1, 2) if stretch == (1, 1) else (1,):
            for image in dict.fromkeys(suspects):
                if not placer.parts:
                    source = sources.features(image, detail)
                    placer.take(correspond(features, source, image), features)
        if placer.parts:
            break
    return Located(placer.parts, placer.shown | placer.target.blank)


def _most_voted(pairs: Correspondences) -> list[int]:
    return [int(np.bincount(pairs.image, pairs.weight).argmax())] if len(pairs.image) else []


@dataclass
class _Placer:
    target: Target
    sources: Sources
    hints: Sequence[int]
    parts: list[Part] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.shown = np.zeros(self.target.grey.shape, bool)

    def take(self, pairs: Correspondences, features: Features) -> None:
        """Place one source after another, each by the features that the earlier ones leave."""
        size, failures = self.target.size, 0
        while len(self.parts) < _MOST_PARTS and failures < _MOST_FAILURES:
            pairs = pairs.take(~look_up(self.shown, features.frames[pairs.feature, :2], size))
            proposals = propose(pairs, features.frames, size.max() / 130, _PROPOSALS)
            if not proposals:
                return
            for rank, proposal in enumerate(proposals[: _MOST_FAILURES - failures]):
                part = self._aligned(proposal.image, proposal.matrix)
                if part and self._is_new(part):
                    rivals = self._rivals(part, proposal, proposals[rank + 1 :])
                    self._keep([part, *filter(None, rivals)])
                    failures = 0
                    break
                failures += 1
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

    def _keep(self, rivals: list[Part]) -> None:
        rivals.sort(key=lambda rival: -rival.alignment.likeness)
        tied = [r for r in rivals if r.alignment.likeness >= _TIE * rivals[0].alignment.likeness]
        self.parts.append(Part(tied[0].image, tied[0].alignment, tied[1:]))
        self.shown |= tied[0].alignment.shown

"""Finds the faults that need no labels: a swapped channel order, and mixed splits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from inspector.common.text import listed
from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.matching.pairing import Placed
from inspector.pipeline.splits import is_held_out
from inspector.registration.alignment import warped
from inspector.registration.sources import Sources

_SIDE = 64  # colours are compared on a grid of this many cells a side
_MAX_SAMPLES = 24  # samples whose colours are compared
_COLOURFUL = 0.3  # a picture whose `_leaning` is nearer to zero is too grey to judge
_ALWAYS = 0.85  # share of the colourful samples that must be swapped; random shuffles swap fewer
_ENOUGH_COLOURFUL = 0.3  # share of all the samples that must be swapped
_SURE_CORNERS = 30  # with fewer, a sample may show a similar photo of another split
# Only cells that lie wholly on the source are compared, and a correlation needs enough of them.
_INSIDE, _MIN_CELLS = 0.99, 50


def channel_faults(samples: Sequence[Placed], sources: Sources) -> list[Fault]:
    """Report BGR order. Augmentation also swaps red and blue at times, but not in every sample."""
    leanings = {p.number: _leaning(p, sources) for p in samples[:_MAX_SAMPLES]}
    decided = {number: leaning for number, leaning in leanings.items() if abs(leaning) > _COLOURFUL}
    swapped = {number: -leaning for number, leaning in decided.items() if leaning < 0}
    if len(swapped) < max(_ALWAYS * len(decided), _ENOUGH_COLOURFUL * len(leanings), 1):
        return []
    message = (
        f"In {share_of(len(swapped), len(decided), 'colourful sample')} red and blue have changed"
        " places, as OpenCV reads them. That is right only for a model that expects BGR."
    )
    return [Fault("swapped-channels", message, swapped)]


def _leaning(placed: Placed, sources: Sources) -> float:
    """Score the channel order: 1 if red and blue are the source's, and −1 if they are swapped."""
    part = max(placed.parts, key=lambda part: part.alignment.shown.sum())
    source, size = sources.picture(part.image, 256), placed.data.sizes[part.image].astype(float)
    if source is None:
        return 0
    cells = _SIDE, _SIDE
    matrix = np.diag([*(4 * _SIDE / placed.size), 1]) @ part.alignment.matrix
    before, after, seen = (
        cv2.resize(picture.astype(np.float32), cells, interpolation=cv2.INTER_AREA)
        for picture in (
            warped(source, size, matrix, (4 * _SIDE, 4 * _SIDE)),
            placed.served.picture,
            part.alignment.certain,
        )
    )
    before, after = before[seen > _INSIDE], after[seen > _INSIDE]
    if len(before) < _MIN_CELLS:
        return 0
    # Subtract what green predicts of red and blue. That removes brightness and each channel's gain.
    tints = []
    for colours in before, after:
        green = np.column_stack([colours[:, 1], np.ones(len(colours))])
        rest = colours[:, ::2] - green @ np.linalg.lstsq(green, colours[:, ::2])[0]
        tints.append(rest / (rest.std(axis=0) + 0.5))
    (red, red_blue), (blue_red, blue) = tints[0].T @ tints[1] / len(before)
    return float(red + blue - red_blue - blue_red) / 2


def split_faults(samples: Sequence[Placed]) -> list[Fault]:
    if not samples:
        return []
    splits = samples[0].data.images["split"].to_numpy()
    sides: dict[bool, list[tuple[int, int]]] = {True: [], False: []}
    for placed in samples:
        for part in placed.parts:
            names = set(splits[[part.image, *part.rivals, *(twin.image for twin in part.twins)]])
            held_out = {is_held_out(name) for name in names}
            if all(names) and len(held_out) == 1 and part.alignment.corners >= _SURE_CORNERS:
                sides[held_out.pop()].append((placed.number, part.image))
    fewer, more = sorted(sides.values(), key=len)
    if len({image for _, image in fewer}) < 2:
        return []
    counts = Counter(splits[image] for _, image in {(0, image) for _, image in fewer + more})
    sources = listed([f"{count:,} from {name}" for name, count in counts.most_common()])
    shown = dict.fromkeys((number for number, _ in sides[True]), 1.0)
    message = (
        f"The loader mixes training images with held-out ones, which are in"
        f" {share_of(len(shown), len(samples))}: of the images seen, {sources}."
        " Scores on what a model was trained on are too good."
    )
    return [Fault("wrong-split", message, shown)]

"""Finds the transform that takes misplaced predictions onto the labels, and explains it.

Boxes are mostly misplaced by a scale and a shift that follow from the image's size, as when they
are left in the pixels of the network's input. Each `_Frame` is one such rule. Whatever the rule
leaves open, such as the input's size, is fitted. If no rule fits, each image gets its own
transform.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from inspector.evaluation.matching import ON_IT
from inspector.evaluation.reading.evidence import ENOUGH, Evidence
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints

_WELL = 0.6  # a transform must lift a box from under `ON_IT` to this IoU, so a nudge does not count
_SAME_CENTRE = 0.1  # two boxes share a centre within this share of the label's sides
_TRIAL_PAIRS = 240  # pairs of a prediction and a label, each of which proposes a transform
_MAX_IMAGES = 60
_AS_GOOD = 0.96  # the simplest transform with this share of the best one's summed IoU wins
_LONGEST_OVER_SHORTEST = 1333 / 800  # the usual limit, when a shorter side is resized
_TO_THE_IMAGE = "Map them back to the original image's pixels."
_WON_PER_LOST = 4  # boxes that a true transform moves onto a label, for each that it moves off
_FINE_SHARE = 0.75  # if more of an image's boxes fit already, it needs no transform
_MIN_GAIN = 1.2  # the factor by which an image's own transform must raise its summed IoU


class Misplacement(NamedTuple):
    sentence: str
    corners: Floats  # (len(evidence.rows), 4) the corrected boxes, in px


class _Frame(NamedTuple):
    """One wrong frame of coordinates in which boxes may have been left.

    `undo(corners, size)` corrects (N, 4) boxes on images of `size` (N, 2). `free` names a fitted
    part that is undone first, and is the same for all images: nothing, one "scale", the "scales" of
    both axes, a "shift", "both", or the "sides" of each box about its centre. `cause` is the
    message, and may have the placeholders `x`, `y`, `right` and `down`.
    """

    cause: str
    undo: Callable[[Floats, Floats], Floats]
    free: str = ""


class _Fit(NamedTuple):
    frame: _Frame
    scales: Floats  # (2,)
    shift: Floats  # (2,) px
    corners: Floats
    ious: Floats


def _longer(size: Floats) -> Floats:
    return np.repeat(size.max(axis=1, keepdims=True), 2, axis=1)


def _shorter(size: Floats) -> Floats:
    return np.repeat(size.min(axis=1, keepdims=True), 2, axis=1)


def _limited(size: Floats) -> Floats:
    """The length that sets the scale when the shorter side is resized and the longer is capped."""
    lengths: Floats = np.maximum(_shorter(size), _longer(size) / _LONGEST_OVER_SHORTEST)
    return lengths


def _scaled(
    factors: Callable[[Floats], Floats], paddings: float = 0
) -> Callable[[Floats, Floats], Floats]:
    """A map that scales boxes by `factors(size)`, and then shifts them up or to the left.

    The shift is `paddings` times the margin that centres the image in a square.
    """
    return lambda corners, size: (
        corners * np.tile(factors(size), 2) - paddings * np.tile(_longer(size) - size, 2) / 2
    )


def _mirrored(axis: int) -> Callable[[Floats, Floats], Floats]:
    def undo(corners: Floats, size: Floats) -> Floats:
        mirrored = corners.copy()
        mirrored[:, [axis, axis + 2]] = size[:, [axis]] - corners[:, [axis + 2, axis]]
        return mirrored

    return undo


_PADDED = (
    "were decoded against the wrong size: the padded canvas was taken for the picture in it, or"
    " the reverse. Scale them by the part that the model's fractions refer to."
)
_UNCHANGED = _scaled(np.ones_like)
# The simplest frames come first, since the first that fits is reported.
_FRAMES = (
    _Frame("have y before x. Swap the two.", lambda corners, size: corners[:, [1, 0, 3, 2]]),
    _Frame(
        "were scaled with the image's width and height swapped. Check the order of the sizes;"
        " `target_sizes` takes the height first.",
        _scaled(lambda size: size / size[:, ::-1]),
    ),
    _Frame(
        "have y before x, and were scaled to the image in that order. Swap the two first.",
        lambda corners, size: corners[:, [1, 0, 3, 2]] * np.tile(size / size[:, ::-1], 2),
    ),
    _Frame("are mirrored left to right. Undo the flip.", _mirrored(0)),
    _Frame("are mirrored top to bottom. Measure y from the top.", _mirrored(1)),
    _Frame("are shifted by a letterbox's padding. Subtract it.", _scaled(np.ones_like, 1)),
    _Frame(
        "are shifted by a letterbox's padding, which was subtracted once too often.",
        _scaled(np.ones_like, -1),
    ),
    _Frame(_PADDED, _scaled(lambda size: _longer(size) / size)),
    _Frame(_PADDED, _scaled(lambda size: _longer(size) / size, 1)),
    _Frame(_PADDED, _scaled(lambda size: size / _longer(size))),
    _Frame(
        "are in the pixels of the network's input, a letterbox of about {x:.0f} px. Subtract its"
        " padding, and scale them to the original image.",
        _scaled(_longer, 1),
        "scale",
    ),
    *(
        _Frame(
            f"are in the pixels of the network's input, whose {side} side is about {{x:.0f}} px."
            f" {_TO_THE_IMAGE}",
            _scaled(length),
            "scale",
        )
        for side, length in (("longer", _longer), ("shorter", _shorter), ("shorter", _limited))
    ),
    _Frame(
        f"are in the pixels of the network's input or canvas, of about {{x:.0f}} × {{y:.0f}} px."
        f" {_TO_THE_IMAGE}",
        _scaled(lambda size: size),
        "scales",
    ),
    _Frame(
        f"are scaled by {{x:.2f}} across and {{y:.2f}} down. {_TO_THE_IMAGE}", _UNCHANGED, "scales"
    ),
    *(
        _Frame(_PADDED, _scaled(factors), "scales")
        for factors in (
            lambda size: size / _limited(size),
            lambda size: _limited(size) / size,
            lambda size: size / _longer(size),
            lambda size: _longer(size) / size,
            lambda size: 1 / size,
        )
    ),
    _Frame(
        "are shifted by {right:.0f} px across and {down:.0f} px down. Undo the crop or padding.",
        _UNCHANGED,
        "shift",
    ),
    _Frame(
        "are scaled by {x:.2f} across and {y:.2f} down, and shifted by {right:.0f} and {down:.0f}"
        f" px, as by a resize with padding or a crop. {_TO_THE_IMAGE}",
        _UNCHANGED,
        "both",
    ),
    _Frame(
        "have the right centres, but {x:.2f} times the width and {y:.2f} times the height. Check"
        " how the sides are decoded: their anchors, strides and units.",
        _UNCHANGED,
        "sides",
    ),
)
_BY_IMAGE = (
    "are scaled or shifted by another amount in each image, as when they are left in the network's"
    f" input or decoded against a batch's padded canvas. {_TO_THE_IMAGE}"
)


def misplacement(evidence: Evidence, images: Ints) -> Misplacement | None:
    """Find a transform under which the boxes fit the labels far better, or return None."""
    before = evidence.ious(images)
    owners = images[evidence.rows]
    if ((before < ON_IT) & (owners >= 0)).sum() < ENOUGH:
        return None
    trials = _Trials(evidence, owners)
    if not len(trials.labels):
        return None
    fits = [trials.fit(frame, images) for frame in _FRAMES]
    best = max(_quality(fit.ious) for fit in fits)
    fit = next(fit for fit in fits if _quality(fit.ious) >= _AS_GOOD * best)
    (x, y), (right, down) = map(_usual_side, fit.scales), fit.shift.round() + 0
    cause = fit.frame.cause.format(x=x, y=y, right=right, down=down)
    corners, after = fit.corners, fit.ious
    each, proposed = trials.by_image(before)
    # The box that proposed its image's transform always fits it, so it counts as it did before.
    each_after = np.where(proposed, before, evidence.ious(images, each))
    is_named = _is_far_better(before, after, owners)
    if _is_far_better(after if is_named else before, each_after, owners):
        cause, corners, after = _BY_IMAGE, each, each_after
    elif not is_named:
        return None
    return Misplacement(
        f"The predicted boxes {cause} Then {(after >= ON_IT).sum():,} of the {len(after):,} surest"
        f" lie on a label, and not {(before >= ON_IT).sum():,}.",
        corners,
    )


def _usual_side(scale: float) -> float:
    """Round a fitted input size to a multiple of 32 or 100, if it is within 1% of one."""
    nearest = min((round(scale / step) * step for step in (32, 100)), key=lambda n: abs(n - scale))
    return nearest if abs(nearest - scale) < 0.01 * scale else scale


def _quality(ious: Floats) -> float:
    return float(ious[ious >= ON_IT].sum())


def _is_far_better(before: Floats, after: Floats, owners: Ints) -> bool:
    """Whether many boxes move onto a label and few leave one, given their IoUs before and after."""
    won = ((before < ON_IT) & (after >= _WELL)).sum()
    lost = ((after < ON_IT) & (before >= _WELL)).sum()
    hits = (after >= ON_IT).sum()
    return bool(
        won >= max(ENOUGH, _WON_PER_LOST * lost, hits / 6) and hits >= (owners >= 0).sum() / 4
    )


class _Trials:
    """Pairs of a prediction and a label that may be the same object, under any transform.

    A transform keeps the order of sizes, so each image's largest boxes are paired with each other.
    """

    def __init__(self, evidence: Evidence, owners: Ints) -> None:
        self._evidence, self._owners, data = evidence, owners, evidence.data
        self._sizes = data.sizes[owners].clip(1).astype(float)
        self._areas = boxes.areas(evidence.corners)
        self._images = [int(image) for image in dict.fromkeys(owners.tolist()) if image >= 0]
        some = self._images[:_MAX_IMAGES]
        count = max(int(np.sqrt(_TRIAL_PAIRS / len(some))), 2)
        pairs = [self._largest(image, count, count) for image in some]
        self.found, rows = (np.concatenate(column) for column in zip(*pairs, strict=True))
        self.labels = data.boxes[rows]

    def fit(self, frame: _Frame, images: Ints) -> _Fit:
        corners = self._evidence.corners
        scales: Floats = np.ones(2)
        shift: Floats = np.zeros(2)
        if frame.free == "sides":
            scales = _side_factors(corners[self.found], self.labels)
            corners = boxes.from_centers(boxes.centers(corners), boxes.sides(corners) / scales)
        else:
            if frame.free:
                expected = _in_frame(frame, self.labels, self._sizes[self.found])
                scales, shift = _consensus(corners[self.found], expected, frame.free)
            corners = frame.undo(_undone(corners, scales, shift), self._sizes)
        return _Fit(frame, scales, shift, corners, self._evidence.ious(images, corners))

    def by_image(self, ious: Floats) -> tuple[Floats, Bools]:
        """Correct each image's boxes by a transform of its own.

        Returns the boxes, and a mask of those that proposed their image's transform.
        """
        data, corners = self._evidence.data, self._evidence.corners.copy()
        proposed = np.zeros(len(corners), bool)
        for image in self._images:
            members = np.flatnonzero(self._owners == image)
            if len(members) < 2 or (ious[members] >= ON_IT).mean() > _FINE_SHARE:
                continue
            found, rows = self._largest(image, 12, 16)
            if not len(rows):
                continue
            predicted, labels = corners[found], data.boxes[rows]
            best = _MIN_GAIN * _quality(boxes.iou(predicted, labels))
            for free in "scales", "both":
                scales, shift = _consensus(predicted, labels, free)
                fitted = boxes.iou(_undone(predicted, scales, shift), labels)
                if _quality(fitted) > best and len(set(found[fitted >= _WELL])) > 1:
                    best, proposed[members] = _MIN_GAIN * _quality(fitted), False
                    corners[members] = _undone(self._evidence.corners[members], scales, shift)
                    proposed[found[fitted.argmax()]] = True
        return corners, proposed

    def _largest(self, image: int, predictions: int, labels: int) -> tuple[Ints, Ints]:
        """Pair an image's largest predictions (as positions) with its largest labels (as rows)."""
        data, found = self._evidence.data, np.flatnonzero(self._owners == image)
        found = found[self._areas[found] > 0]
        found = found[np.argsort(-self._areas[found])[:predictions]]
        rows, _ = data.rows_of(np.array([image]))
        rows = rows[~data.crowd[rows] & (boxes.areas(data.boxes[rows]) > 0)]
        rows = rows[np.argsort(-boxes.areas(data.boxes[rows]))[:labels]]
        return found.repeat(len(rows)), np.tile(rows, len(found))


def _in_frame(frame: _Frame, corners: Floats, sizes: Floats) -> Floats:
    """The inverse of `frame.undo`, for a frame that only scales and shifts."""
    origin, one = (frame.undo(np.full_like(corners, value), sizes) for value in (0, 1))
    return (corners - origin) / (one - origin)


def _undone(corners: Floats, scales: Floats, shift: Floats) -> Floats:
    return (corners - np.tile(shift, 2)) / np.tile(scales, 2)


def _consensus(predicted: Floats, expected: Floats, free: str) -> tuple[Floats, Floats]:
    """Find the scales and the shift, (2,) each, that take most `expected` boxes to `predicted`.

    Each pair of (N, 4) boxes proposes a transform. The pairs that agree with the best one refine
    it.
    """
    scales, shifts = _proposals(predicted, expected, free)
    moved = expected * np.tile(scales, 2)[:, None] + np.tile(shifts, 2)[:, None]
    ious = boxes.iou(moved, predicted)
    best = (ious * (ious >= _WELL)).sum(axis=1).argmax()
    agreeing = ious[best] >= _WELL
    agreeing[best] = True
    return np.median(scales[agreeing], axis=0), np.median(shifts[agreeing], axis=0)


def _side_factors(predicted: Floats, labels: Floats) -> Floats:
    """(2,) the median ratio of predicted to labelled sides, over pairs that share a centre."""
    apart = np.abs(boxes.centers(predicted) - boxes.centers(labels)) / boxes.sides(labels)
    factors = (boxes.sides(predicted) / boxes.sides(labels))[apart.max(axis=1) < _SAME_CENTRE]
    return np.median(factors, axis=0) if len(factors) else np.ones(2)


def _proposals(predicted: Floats, expected: Floats, free: str) -> tuple[Floats, Floats]:
    """The scales and the shift, (N, 2) each, that take each expected box to its predicted one."""
    if free.startswith("scale"):
        scales = boxes.ratio(predicted[:, 2:], expected[:, 2:], 1).clip(1e-6)
        if free == "scale":
            scales = np.repeat(np.sqrt(scales.prod(axis=1, keepdims=True)), 2, axis=1)
        return scales, np.zeros_like(scales)
    scales = boxes.sides(predicted) / boxes.sides(expected)
    scales = scales if free == "both" else np.ones_like(scales)
    return scales, boxes.centers(predicted) - scales * boxes.centers(expected)

"""Finds boxes that are in the wrong format, in the wrong place or at the wrong angle."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.faults.causes import name_causes
from inspector.loader_audit.faults.misplaced import Misplaced
from inspector.loader_audit.items.served import BOX_FORMATS, BoxFormat, Served
from inspector.loader_audit.matching.pairing import NONE, Placed
from inspector.structures import affine, boxes, rectangles
from inspector.structures.polygons import ShapeKind

_FORMAT_WORDS = {
    "xyxy": "two corners",
    "xywh": "a corner, width and height",
    "cxcywh": "the centre, width and height",
}
_SAME_BOX = 0.5  # the IoU above which two boxes count as the same
# Another format is blamed only if it fits this many times more boxes, and this share of all.
_FAR_MORE, _MIN_FITTING_SHARE = 3, 0.25
_CLEAR_SIDE = 16  # px; in a smaller rotated box, rounding can hide the angle
# A faulty flip in half of the samples affects more boxes than this.
_MIN_LEANING, _LEANING_SHARE = 3, 0.2
_MAX_FRACTION = 2  # corners that all lie below this are fractions of the picture, not px


def fits_the_other_way(samples: Sequence[Placed]) -> bool:
    """Whether the boxes fit better in their second reading, for items that can be read two ways."""
    pairs = [(placed, placed.served.other) for placed in samples if placed.served.other]

    def merit(read: Sequence[tuple[Placed, Served]]) -> int:
        return max(
            sum(_fitting(replace(p, served=s, boxes=s.boxes(format))) for p, s in read)
            for format in BOX_FORMATS
        )

    return merit(pairs) > merit([(placed, placed.served) for placed, _ in pairs])


def _fitting(placed: Placed) -> int:
    box, _, ious = placed.fits
    return len(set(box[ious > _SAME_BOX]))


def in_best_format(
    samples: Sequence[Placed], stated: BoxFormat
) -> tuple[list[Placed], BoxFormat, list[Fault]]:
    """Find the box format that fits, and read all samples in it, so that the audit can go on.

    Returns the samples, the format, and a fault if that format is not the stated one.
    """
    implied = next((placed.served.formats for placed in samples if placed.served.formats), ())
    allowed = implied if implied and stated == "xyxy" else (stated, *implied)
    read = {
        format: [replace(placed, boxes=placed.served.boxes(format)) for placed in samples]
        for format in dict.fromkeys((*allowed, *BOX_FORMATS))
    }
    paired = {format: list(map(_fitting, in_format)) for format, in_format in read.items()}
    meant, best = (max(among, key=lambda f: sum(paired[f])) for among in (allowed, BOX_FORMATS))
    served = sum(len(placed.boxes) for placed in samples)
    if sum(paired[best]) < max(_FAR_MORE * sum(paired[meant]), _MIN_FITTING_SHARE * served, 1):
        return read[meant], meant, []
    shown = {
        p.number: min(count, 3) for p, count in zip(samples, paired[best], strict=True) if count
    }
    judged = sum(len(placed.boxes) > 0 for placed in samples)
    words = _FORMAT_WORDS[best.rstrip("n")] + (", as fractions" if best[-1] == "n" else ", in px")
    message = (
        f"In {share_of(len(shown), judged)} the boxes fit as {best} ({words}), and not as {meant}."
        f" Convert them or, if the model takes {best}, state that as the box format."
    )
    return read[best], best, [Fault("wrong-box-format", message, shown)]


def misaligned_boxes(samples: Sequence[Placed]) -> list[Fault]:
    misplaced = [
        Misplaced(
            p,
            p.boxes[p.stray & ~p.collapsed],
            p.truth.variants(),
            p.data.boxes[p.truth.rows].astype(float),
            p.lost,
        )
        for p in samples
        if p.is_misaligned
    ]
    faults = name_causes(misplaced, sum(bool(placed.due.any()) for placed in samples), "boxes")
    return faults or _wrong_angles(samples)


def _wrong_angles(samples: Sequence[Placed]) -> list[Fault]:
    """Find rotated boxes whose angle has the wrong sign.

    The test of places misses these, since the upright box around them is the same.
    """
    wrong, judged = {}, 0
    for placed in samples:
        truth, data, rings = placed.truth, placed.data, placed.served.rings
        whole = (placed.box_of != NONE) & (truth.visible == 1)
        whole &= (data.kinds[truth.rows] == ShapeKind.ROTATED) & (
            boxes.sides(truth.tight) > _CLEAR_SIDE
        ).all(axis=1)
        if rings is None or not whole.any() or np.abs(rings).max() < _MAX_FRACTION:
            continue
        written = data.corners_of(truth.rows[whole])
        true = np.array([
            affine.move_points(placed.parts[part].alignment.matrix, ring)
            for part, ring in zip(truth.part[whole], written, strict=True)
        ])  # fmt: skip
        served = rings[placed.box_of[whole]]
        mirrored = (served - (middles := served.mean(axis=1, keepdims=True))) * [-1, 1] + middles
        telling = rectangles.iou(served, mirrored) < _SAME_BOX
        judged += int(telling.sum())
        if count := (rectangles.iou(mirrored, true) > rectangles.iou(served, true))[telling].sum():
            wrong[placed.number] = float(count)
    if sum(wrong.values()) < max(_MIN_LEANING, _LEANING_SHARE * judged):
        return []
    message = (
        f"In {share_of(len(wrong), len(samples))} rotated boxes lean the other way than their"
        " objects: the angle has the wrong sign, or a flip does not change it."
    )
    return [Fault("misaligned-boxes", message, wrong)]

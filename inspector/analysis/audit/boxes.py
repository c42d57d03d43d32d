"""Faults of boxes: their format, their places, and which objects have one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inspector.analysis.audit.causes import name_causes
from inspector.analysis.audit.codes import Fault, share_of
from inspector.analysis.audit.misfit import Misfit
from inspector.analysis.audit.pairing import NONE, Placed
from inspector.analysis.audit.served import BOX_FORMATS, BoxFormat
from inspector.common.text import counted, listed
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats

_FORMAT_WORDS = {
    "xyxy": "two corners",
    "xywh": "a corner, width and height",
    "cxcywh": "the centre, width and height",
}
_PLAIN_SHARE, _PLAIN_SIDE = 0.85, 8  # of an object that is plainly in view; px
# The most that a filter for slivers asks of each of `_measures`.
_SOUND_FILTERS = np.array([33, 17, 33, 17, 0.1, 0])


def in_best_format(
    samples: Sequence[Placed], stated: BoxFormat
) -> tuple[list[Placed], BoxFormat, list[Fault]]:
    """The samples with their boxes read in the format that fits, so that the audit can go on."""
    own = next((placed.served.formats for placed in samples if placed.served.formats), ())
    allowed = own if own and stated == "xyxy" else (stated, *own)
    read = {
        format: [replace(placed, boxes=placed.served.boxes(format)) for placed in samples]
        for format in dict.fromkeys((*allowed, *BOX_FORMATS))
    }
    paired = {
        format: [len(set(box[ious > 0.5])) for box, _, ious in (p.fits for p in placeds)]
        for format, placeds in read.items()
    }
    meant, best = (max(among, key=lambda f: sum(paired[f])) for among in (allowed, BOX_FORMATS))
    served = sum(len(placed.boxes) for placed in samples)
    if sum(paired[best]) < max(3 * sum(paired[meant]), 0.25 * served, 1):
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
    misfits = [
        Misfit(
            p,
            p.boxes[p.stray & ~p.collapsed],
            p.truth.ways(),
            p.data.boxes[p.truth.rows].astype(float),
            p.lost,
        )
        for p in samples
        if p.is_misaligned
    ]
    return name_causes(misfits, sum(bool(placed.due.any()) for placed in samples), "boxes")


def missing_objects(samples: Sequence[Placed]) -> tuple[list[Fault], dict[int, Bools]]:
    """Also, by each sample's number, which of its objects are missing."""
    samples = [placed for placed in samples if not placed.is_misaligned and placed.due.any()]
    if not samples:
        return [], {}
    data = samples[0].data
    rows = np.concatenate([placed.truth.rows for placed in samples])
    kept = np.concatenate([placed.box_of != NONE for placed in samples])
    measures = np.concatenate([_measures(placed) for placed in samples])
    plain = np.concatenate([placed.due for placed in samples])
    plain &= (measures[:, 5] >= _PLAIN_SHARE) & (measures[:, 1] >= _PLAIN_SIDE)
    missing = plain & np.concatenate([placed.lost for placed in samples])
    # Rounding can push a box at the edge over it, and past a filter. Dropping all such is a rule.
    at_edge = np.concatenate([_touch_an_edge(placed) for placed in samples])
    if (missing & at_edge).sum() < max(5, 0.8 * (plain & at_edge).sum()):
        missing &= ~at_edge
    # A filter leaves out all that falls short of some measure, and so keeps nothing that does.
    least = np.percentile(measures[kept], 3, axis=0) if kept.any() else np.inf
    missing &= ~(measures <= np.minimum(1.15 * least, _SOUND_FILTERS)).any(axis=1)
    gone = np.setdiff1d(data.classes[rows[missing]], data.classes[rows[kept]])
    if kept.any() and len(gone) > len(set(data.classes[rows[kept]])):  # it trains on a few classes
        missing &= ~np.isin(data.classes[rows], gone)
    each = np.split(missing, np.cumsum([len(placed.truth) for placed in samples])[:-1])
    shown = {placed: own for placed, own in zip(samples, each, strict=True) if own.any()}
    if missing.sum() < max(3, 0.01 * plain.sum()) or len(shown) < min(2, len(samples)):
        return [], {}
    cause = _why_missing(shown, samples, measures[missing, 0], measures[kept & plain, 0])
    if at_edge[missing].all():
        cause = " Each touches an edge of the sample or of a crop; clip such boxes and keep them."
    elif np.isin(data.classes[rows[missing]], gone).all() and len(gone) <= 5 and kept.any():
        names = listed([data.class_names[number] for number in gone])
        cause = f" No {names} is ever served; a class numbered 0 is often taken for background."
    lack = f"{counted(missing.sum(), 'object')} in plain view have no box"
    fault = Fault(
        "missing-object",
        f"In {share_of(len(shown), len(samples))}, {lack}.{cause}",
        {
            p.number: float(boxes.areas(p.truth.tight[own]).max() / p.size.prod())
            for p, own in shown.items()
        },
        {placed.number: placed.largest(own) for placed, own in shown.items()},
    )
    return [fault], {placed.number: own for placed, own in shown.items()}


def _measures(placed: Placed) -> Floats:
    """(N, 6) root of the area and shorter side, in the sample and in the source; aspect; share."""
    truth = placed.truth
    sides = boxes.sides(boxes.clip(truth.ways()[2], placed.size)).clip(0.01)
    source = boxes.sides(placed.data.boxes[truth.rows]).clip(0.01)
    lengths = [f for s in (sides, source) for f in (np.sqrt(s.prod(axis=1)), s.min(axis=1))]
    inside = boxes.ratio(
        boxes.areas(boxes.clip(truth.outer, placed.size)), boxes.areas(truth.outer)
    )
    share = np.minimum(truth.visible, inside)
    return np.column_stack([*lengths, sides.min(axis=1) / sides.max(axis=1), share])


def _touch_an_edge(placed: Placed) -> Bools:
    truth = placed.truth
    is_whole = np.abs(truth.seen - truth.tight).max(axis=1) < 0.5
    room = np.hstack([truth.outer[:, :2], placed.size - truth.outer[:, 2:]]).min(axis=1)
    touching: Bools = ~is_whole | (room < 2)
    return touching


def _why_missing(
    shown: dict[Placed, Bools], samples: Sequence[Placed], lost: Floats, kept: Floats
) -> str:
    counts = Counter(len(placed.boxes) for placed in shown)
    most = max(len(placed.boxes) for placed in samples)
    if counts[0] == len(shown):
        return " Those samples have no box at all."
    if counts[most] >= 0.9 * len(shown):
        return f" No sample has more than {counted(most, 'box')}, so the rest are cut off."
    if len(kept) and lost.max() < 1.15 * np.percentile(kept, 3):
        return f" A filter drops all that is under about {lost.max():.0f} px a side."
    for word, end in ("first", np.min), ("last", np.max):
        if (
            np.mean([own[end(np.arange(len(own)))] and own.sum() == 1 for own in shown.values()])
            > 0.8
        ):
            return f" It is the {word} of each image's objects, as when a loop is off by one."
    return ""


def phantom_objects(samples: Sequence[Placed]) -> tuple[list[Fault], dict[int, Bools]]:
    """Also, by each sample's number, which of its boxes are phantoms."""
    samples = [p for p in samples if not p.is_misaligned and p.served.numbers is not None]
    shown = {placed: own for placed in samples if (own := _left_behind(placed)).any()}
    cause = "were kept for objects that are cropped out. Drop a box once nothing of it is in view"
    if len(shown) < 2 and sum(own.sum() for own in shown.values()) < 3:
        # Mixup adds boxes too, but its faintest images are rare.
        clean = [placed for placed in samples if placed.is_clean]
        shown = {placed: placed.stray for placed in clean if placed.stray.any()}
        cause = "lie where the image has no object, as when a list is kept from sample to sample"
        if len(shown) < max(4, 0.6 * len(samples)):
            return [], {}
    count = counted(sum(own.sum() for own in shown.values()), "box")
    fault = Fault(
        "phantom-object",
        f"In {share_of(len(shown), len(samples))}, {count} {cause}.",
        {placed.number: float(own.sum()) for placed, own in shown.items()},
        {p.number: row for p, own in shown.items() if (row := _owner(p, own)) is not None},
    )
    return [fault], {placed.number: own for placed, own in shown.items()}


def _left_behind(placed: Placed) -> Bools:
    """(S,) boxes of objects that are out of view: clipped to nothing, or not clipped at all."""
    truth, paired = placed.truth, placed.object_of != NONE
    thinnest = boxes.sides(boxes.clip(placed.boxes, placed.size)).min(axis=1)
    phantoms = placed.collapsed.copy()
    own = placed.object_of[paired]
    outside = (thinnest[paired] <= 0) & (boxes.sides(truth.outer[own]) > 2).all(axis=1)
    hidden = truth.cropped[own] & placed.on_known[paired] & (placed.ious[own] > 0.7)
    phantoms[paired] = outside & ~(truth.visible[own] > 0) | hidden & placed.is_clean
    return phantoms


def _owner(placed: Placed, phantoms: Bools) -> int | None:
    """The row of the object out of view that one of these boxes is likeliest to be for."""
    unseen = np.flatnonzero(placed.truth.visible == 0)
    if not len(unseen):
        return None
    own, box = boxes.clip(placed.truth.outer[unseen], placed.size), placed.boxes[phantoms][0]
    nearest = np.abs(own - boxes.clip(box, placed.size)).sum(axis=1).argmin()
    return int(placed.truth.rows[unseen[nearest]])

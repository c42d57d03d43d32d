"""Finds objects that are in view but have no box, and boxes whose objects are not in view."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from inspector.common.text import counted, listed
from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.matching.pairing import NONE, Placed
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats

# An object is plainly in view from this share and this side in px.
_PLAIN_SHARE, _PLAIN_SIDE = 0.85, 8
# The strictest thresholds that a sound filter for slivers sets on each column of `_measures`.
_SOUND_FILTERS = np.array([33, 17, 33, 17, 0.1, 0])
_FILTERS = (
    "{0:.0f} px a side, or an area of {1:,.0f} px²",
    "{0:.0f} px on its shorter side",
    "{0:.0f} px a side in the source image, or an area of {1:,.0f} px²",
    "{0:.0f} px on its shorter side in the source image",
)
_FILTER_MARGIN = 1.15  # the factor by which these measures may differ from a loader's own
# This percentile of the kept objects counts as the smallest, which tolerates a few wrong pairs.
_LOW_PERCENTILE = 3
_RULE_SHARE = 0.8  # a pattern in this share of the cases is a rule, and not an accident
# A limit on boxes is the cause if this share of the samples with losses are full.
_AT_THE_LIMIT = 0.9
_MIN_AT_EDGE = 5  # objects lost at an edge before that counts as a rule
# Fewer missing objects may just be covered, or paired wrongly.
_MIN_MISSING, _MIN_MISSING_SHARE = 3, 0.01
_SAME_BOX = 0.7  # the IoU from which a box belongs to an object that is out of view
_MIN_WITH_SPARES, _SHARE_WITH_SPARES = (
    4,
    0.6,
)  # samples that must have spare boxes; mixup explains fewer
# No sound filter drops this share of the objects in view, once they are at least this many.
_LARGE_SHARE, _MANY = 0.2, 8
_HIGH_PERCENTILE = 95  # this percentile of the lost objects counts as the largest
_EDGE = 2  # px; a box this near the border touches it, given rounding
_MAX_NAMED_CLASSES = 5  # in the message about classes that are never served
_MIN_PHANTOM_SAMPLES, _MIN_PHANTOMS = 2, 3  # fewer may be boxes that were paired wrongly


def missing_objects(samples: Sequence[Placed]) -> tuple[list[Fault], dict[int, Bools]]:
    """Find objects that the loader leaves out without a sound reason.

    Returns a list with the fault, if there is one, and an (N,) mask of the missing objects for each
    sample's number.
    """
    samples = [placed for placed in samples if not placed.is_misaligned and placed.expected.any()]
    if not samples:
        return [], {}
    data = samples[0].data
    rows = np.concatenate([placed.truth.rows for placed in samples])
    kept = np.concatenate([placed.box_of != NONE for placed in samples])
    measures = np.concatenate([_measures(placed) for placed in samples])
    plain = np.concatenate([placed.due for placed in samples])
    plain &= (measures[:, 5] >= _PLAIN_SHARE) & (measures[:, 1] >= _PLAIN_SIDE)
    missing = plain & np.concatenate([placed.lost for placed in samples])
    # Rounding can push a box over the edge, where a filter drops it. That is a fault only if it
    # happens to most such boxes.
    at_edge = np.concatenate([_touch_an_edge(placed) for placed in samples])
    if (missing & at_edge).sum() < max(_MIN_AT_EDGE, _RULE_SHARE * (plain & at_edge).sum()):
        missing &= ~at_edge
    # A loss is explained by a filter if no object that was kept is smaller by the same measure.
    least = np.percentile(measures[kept], _LOW_PERCENTILE, axis=0) if kept.any() else np.inf
    missing &= ~(measures <= np.minimum(_FILTER_MARGIN * least, _SOUND_FILTERS)).any(axis=1)
    in_view = np.concatenate([placed.expected for placed in samples])
    in_view &= measures[:, 5] >= _PLAIN_SHARE
    gone = np.setdiff1d(data.classes[rows[missing]], data.classes[rows[kept]])
    # The loader selects a few classes.
    if kept.any() and len(gone) > len(set(data.classes[rows[kept]])):
        missing &= ~np.isin(data.classes[rows], gone)
        in_view &= np.isin(data.classes[rows], data.classes[rows[kept]])
    unserved = in_view & np.concatenate([placed.unserved for placed in samples])
    if unserved.sum() >= max(_MANY, _LARGE_SHARE * in_view.sum()):
        missing |= unserved
    each = np.split(missing, np.cumsum([len(placed.truth) for placed in samples])[:-1])
    shown = {placed: marked for placed, marked in zip(samples, each, strict=True) if marked.any()}
    if missing.sum() < max(_MIN_MISSING, _MIN_MISSING_SHARE * plain.sum()) or len(shown) < min(
        2, len(samples)
    ):
        return [], {}
    cause = _why_missing(shown, samples, measures[missing], measures[kept & in_view])
    if at_edge[missing].all():
        cause = " Each touches an edge of the sample or of a crop; clip such boxes and keep them."
    elif (
        np.isin(data.classes[rows[missing]], gone).all()
        and len(gone) <= _MAX_NAMED_CLASSES
        and kept.any()
    ):
        names = listed([data.class_names[number] for number in gone])
        cause = f" No {names} is ever served; a class numbered 0 is often taken for background."
    lack = f"{share_of(missing.sum(), (in_view | missing).sum(), 'object')} in view have no box"
    fault = Fault(
        "missing-object",
        f"In {share_of(len(shown), len(samples))}, {lack}.{cause}",
        {
            p.number: float(boxes.areas(p.truth.tight[marked]).max() / p.size.prod())
            for p, marked in shown.items()
        },
        {placed.number: placed.largest(marked) for placed, marked in shown.items()},
    )
    return [fault], {placed.number: marked for placed, marked in shown.items()}


def _measures(placed: Placed) -> Floats:
    """(N, 6) the measures that loaders filter objects by.

    The columns are the root of the area and the shorter side in the sample, the same two in the
    source image, the ratio of the shorter side to the longer, and the share that is in view.
    """
    truth = placed.truth
    sides = boxes.sides(boxes.clip(truth.variants()[2], placed.size)).clip(0.01)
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
    touching: Bools = ~is_whole | (room < _EDGE)
    return touching


def _why_missing(
    shown: dict[Placed, Bools], samples: Sequence[Placed], lost: Floats, kept: Floats
) -> str:
    counts = Counter(len(placed.boxes) for placed in shown)
    most = max(len(placed.boxes) for placed in samples)
    if counts[0] == len(shown):
        return " Those samples have no box at all."
    if counts[most] >= _AT_THE_LIMIT * len(shown):
        return f" No sample has more than {counted(most, 'box')}, so the rest are cut off."
    for column, limit in enumerate(_FILTERS if len(kept) else ()):
        largest = np.percentile(lost[:, column], _HIGH_PERCENTILE, method="higher")
        if largest < _FILTER_MARGIN * np.percentile(kept[:, column], _LOW_PERCENTILE):
            return f" A filter drops all that is under about {limit.format(largest, largest**2)}."
    for word, end in ("first", np.min), ("last", np.max):
        if (
            np.mean(
                [
                    marked[end(np.arange(len(marked)))] and marked.sum() == 1
                    for marked in shown.values()
                ]
            )
            > _RULE_SHARE
        ):
            return f" It is the {word} of each image's objects, as when a loop is off by one."
    return ""


def phantom_objects(samples: Sequence[Placed]) -> tuple[list[Fault], dict[int, Bools]]:
    """Find boxes that have no object under them.

    Returns a list with the fault, if there is one, and an (S,) mask of those boxes for each
    sample's number.
    """
    samples = [p for p in samples if not p.is_misaligned and p.served.numbers is not None]
    shown = {placed: marked for placed in samples if (marked := _left_behind(placed)).any()}
    cause = (
        "were kept, or pushed back to the edge, for objects that are cropped out. Drop a box once"
        " nothing of it is in view"
    )
    left_behind = sum(marked.sum() for marked in shown.values())
    if len(shown) < _MIN_PHANTOM_SAMPLES and left_behind < _MIN_PHANTOMS:
        # Mixup adds boxes too, but it rarely mixes an image in so faintly that it goes unnoticed.
        clean = [placed for placed in samples if placed.is_clean]
        shown = {placed: placed.stray for placed in clean if placed.stray.any()}
        cause = "lie where the image has no object, as when a list is kept from sample to sample"
        if len(shown) < max(_MIN_WITH_SPARES, _SHARE_WITH_SPARES * len(samples)):
            return [], {}
    count = counted(sum(marked.sum() for marked in shown.values()), "box")
    fault = Fault(
        "phantom-object",
        f"In {share_of(len(shown), len(samples))}, {count} {cause}.",
        {placed.number: float(marked.sum()) for placed, marked in shown.items()},
        {p.number: row for p, marked in shown.items() if (row := _owner(p, marked)) is not None},
    )
    return [fault], {placed.number: marked for placed, marked in shown.items()}


def _left_behind(placed: Placed) -> Bools:
    """(S,) marks boxes whose objects are out of view, whether clipped to nothing or not clipped."""
    truth, paired = placed.truth, placed.object_of != NONE
    thinnest = boxes.sides(boxes.clip(placed.boxes, placed.size)).min(axis=1)
    phantoms = placed.collapsed.copy()
    objects = placed.object_of[paired]
    outside = (thinnest[paired] <= 0) & (boxes.sides(truth.outer[objects]) > 2).all(axis=1)
    hidden = truth.cropped[objects] & placed.on_known[paired] & (placed.ious[objects] > _SAME_BOX)
    phantoms[paired] = outside & ~(truth.visible[objects] > 0) | hidden & placed.is_clean
    return phantoms


def _owner(placed: Placed, phantoms: Bools) -> int | None:
    """The row of the out-of-view object that the first of `phantoms` most likely belongs to."""
    unseen = np.flatnonzero(placed.truth.visible == 0)
    if not len(unseen):
        return None
    clipped, box = boxes.clip(placed.truth.outer[unseen], placed.size), placed.boxes[phantoms][0]
    nearest = np.abs(clipped - boxes.clip(box, placed.size)).sum(axis=1).argmin()
    return int(placed.truth.rows[unseen[nearest]])

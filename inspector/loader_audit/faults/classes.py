"""Checks that a single numbering of the classes explains all the labels that were served."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inspector.common.text import counted, listed
from inspector.datasets import Dataset
from inspector.loader_audit.codes import Fault, share_of
from inspector.loader_audit.matching.pairing import NONE, Placed

Label = int | str

_MIN_VISIBLE = 0.3  # with less of an object in view, its box could be a neighbour's
_SURE_IOU = 0.6  # a box that fits worse may belong to another object
_RIVAL_MARGIN = 0.25  # another object or box within this much IoU fits about as well
_MIN_WRONG_OBJECTS, _MIN_WRONG_SAMPLES = 3, 2  # fewer may be boxes that were paired wrongly


class Sighting(NamedTuple):
    """One true object, and the label that the loader served for it."""

    placed: Placed
    object: int  # its position in `placed.truth`
    name: str  # its class in the dataset
    label: Label


class Classes(NamedTuple):
    faults: list[Fault]
    numbering: dict[str, Label]  # the label that each class is most often served as
    # The misclassed objects, as (sample's number, position in its truth).
    wrong: set[tuple[int, int]]


def check_classes(samples: Sequence[Placed]) -> Classes:
    samples = [placed for placed in samples if not placed.is_misaligned]
    seen = [sighting for placed in samples for sighting in _sightings(placed)]
    votes: dict[str, Counter[Label]] = defaultdict(Counter)
    for sighting in seen:
        votes[sighting.name][sighting.label] += 1
    numbering = {name: counts.most_common(1)[0][0] for name, counts in votes.items()}
    if uneven := {p.number: p.served.spare_labels for p in samples if p.served.spare_labels}:
        message = (
            f"In {share_of(len(uneven), len(samples))} there are not as many labels as boxes."
            " Whatever drops a box has to drop its label too."
        )
        clarity = {number: float(abs(spare)) for number, spare in uneven.items()}
        return Classes([Fault("wrong-class", message, clarity)], numbering, set())
    if not seen:
        return Classes([], {}, set())
    names = set(samples[0].data.class_names)
    misnamed = [s for s in seen if s.label in names and s.label != s.name]
    unsteady = [s for s in seen if s.label != numbering[s.name]]
    owners = {
        label: name for name, label in sorted(numbering.items(), key=lambda n: votes[n[0]].total())
    }
    merged = [s for s in seen if owners[numbering[s.name]] != s.name]
    for wrong, cause in (
        (misnamed, "have the name of another class"),
        (unsteady, "have another label than the rest of their class"),
        (merged, "share their label with another class"),
    ):
        if len(wrong) >= _MIN_WRONG_OBJECTS or len({s.placed for s in wrong}) >= _MIN_WRONG_SAMPLES:
            judged = len({sighting.placed for sighting in seen})
            fault = _fault(wrong, cause, judged, numbering, owners if wrong is merged else {})
            return Classes([fault], numbering, {(s.placed.number, s.object) for s in wrong})
    return Classes([], numbering, set())


def background_faults(samples: Sequence[Placed], box_format: str) -> list[Fault]:
    """Report objects that reach one of torchvision's detectors as class 0, its background."""
    samples = [p for p in samples if p.served.is_torchvisions and not p.is_misaligned]
    zeros = [seen for placed in samples for seen in _sightings(placed) if seen.label == 0]
    if not zeros or box_format != "xyxy":
        return []
    counts = Counter(seen.placed.number for seen in zeros)
    message = (
        f"In {share_of(len(counts), len(samples))}, {zeros[0].name} has the label 0, which is the"
        " background of torchvision's R-CNNs and SSD, so they never learn it. Number the classes"
        " from 1. For a model without a background class, let `read` return a dict."
    )
    examples = {s.placed.number: int(s.placed.truth.rows[s.object]) for s in zeros}
    return [Fault("background-class", message, {n: float(c) for n, c in counts.items()}, examples)]


def describe_numbering(data: Dataset, numbering: Mapping[str, Label]) -> str:
    if all(isinstance(label, str) for label in numbering.values()):
        if all(name == label for name, label in numbering.items()):
            return "by name"
    else:
        places = {name: place for place, name in enumerate(data.class_names)}
        offsets = {int(v) - places[k] if isinstance(v, int) else None for k, v in numbering.items()}
        if len(offsets) == 1:
            return f"numbered from {offsets.pop()}, in the dataset's order"
        if all(data.tables.class_ids.get(k) == str(v) for k, v in numbering.items()):
            return "numbered by the file's own ids"
    pairs = sorted(numbering.items(), key=lambda pair: (isinstance(pair[1], str), pair[1]))
    more = [f"{len(pairs) - 6} more"] * (len(pairs) > 6)
    return "in an order of its own: " + listed([f"{k} is {v}" for k, v in pairs[:6]] + more)


def _sightings(placed: Placed) -> Iterator[Sighting]:
    """Yield the true class and the served label of each box whose class is beyond doubt.

    A box is skipped if it fits objects of two classes about equally, such as a rider and a horse.
    """
    if not placed.served.labels:
        return
    data, (box, object, ious) = placed.data, placed.fits
    classes = data.classes[placed.truth.rows]
    for at in np.flatnonzero(
        (placed.box_of != NONE) & (placed.truth.visible > _MIN_VISIBLE)
    ).tolist():
        served = placed.box_of[at]
        rivals = object[(box == served) & (ious > placed.ious[at] - _RIVAL_MARGIN)]
        others = box[(object == at) & (ious > placed.ious[at] - _RIVAL_MARGIN)]
        is_sure = placed.ious[at] > _SURE_IOU and (classes[rivals] == classes[at]).all()
        is_sure &= len({placed.served.labels[other] for other in others}) == 1
        if is_sure and not placed.optional[at]:
            yield Sighting(placed, at, data.class_names[classes[at]], placed.served.labels[served])


def _fault(
    wrong: list[Sighting],
    cause: str,
    judged: int,
    numbering: Mapping[str, Label],
    owners: Mapping[Label, str],
) -> Fault:
    counts = Counter(sighting.placed.number for sighting in wrong)
    examples = {sighting.placed.number: sighting for sighting in wrong}
    _, _, name, label = examples[counts.most_common(1)[0][0]]
    if owners:
        detail = f"{name} and {owners[numbering[name]]} are both {numbering[name]!r}"
    elif isinstance(label, str):
        detail = f"{name} is served as {label!r}"
    else:
        detail = f"{name} is {label} here and mostly {numbering[name]}. Boxes may be sorted or"
        detail += " dropped without their labels, or classes numbered afresh for each image"
    return Fault(
        "wrong-class",
        f"In {share_of(len(counts), judged)}, {counted(len(wrong), 'object')} {cause}: {detail}.",
        {number: float(count) for number, count in counts.items()},
        {number: int(s.placed.truth.rows[s.object]) for number, s in examples.items()},
    )

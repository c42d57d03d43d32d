"""Decides which prediction found which object, and what is wrong with the others."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from inspector.datasets import Dataset
from inspector.evaluation.pairs import Pairs, one_to_one, overlapping
from inspector.structures import rectangles
from inspector.structures.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from inspector.evaluation.scope import Scope

ON_IT = 0.5  # the IoU from which a prediction lies on an object, as in AP50
NEAR_IT = 0.1  # below this IoU, it lies on the background, as in TIDE

FOUND, MISSED, IGNORED = "found", "missed", "ignored"
WRONG_CLASS, MISPLACED = "wrong-class", "misplaced"
RIGHT, DUPLICATE, ON_NOTHING, LOW_SCORE = "right", "duplicate", "on-nothing", "low-score"
OBJECT_STATUSES = FOUND, WRONG_CLASS, MISPLACED, MISSED, IGNORED
PREDICTION_STATUSES = RIGHT, DUPLICATE, WRONG_CLASS, MISPLACED, ON_NOTHING, IGNORED, LOW_SCORE
# The statuses that count against a prediction.
ERRORS = DUPLICATE, WRONG_CLASS, MISPLACED, ON_NOTHING


class Statuses(NamedTuple):
    """The status of every object, or of every prediction."""

    status: Ints  # a position in OBJECT_STATUSES or PREDICTION_STATUSES
    partner: Ints  # the row of the matched prediction or object, or −1
    iou: Floats  # the IoU with that partner, or NaN


class Matching:
    """Matches predictions to objects by COCO's rule, at an IoU of 0.5.

    In order of falling score, each prediction takes the best free object of its class. A score
    threshold only cuts off the last matches, so they are computed once for all thresholds.
    """

    def __init__(self, scope: Scope) -> None:
        self.scope, labels, found = scope, scope.labels, scope.found
        self.data, self.predictions = labels.source, found.source
        self.ignored: Bools = self.data.crowd | self.data.ignore | (labels.classes < 0)
        pairs = overlapping(labels, np.where(found.counted, found.image_of, -1), found.boxes)
        if scope.rotated:
            pairs = _as_rotated(pairs, self.data, self.predictions)
        rank = np.argsort(np.argsort(-self.predictions.score, kind="stable"))
        self.pairs = pairs.take(np.lexsort((-pairs.iou, rank[pairs.prediction])))
        self.same_class: Bools = (
            found.classes[self.pairs.prediction] == labels.classes[self.pairs.object]
        )
        self.counted: Bools = ~self.ignored[self.pairs.object]
        fitting = self.counted & self.same_class & (self.pairs.iou >= ON_IT)
        self.hits = one_to_one(self.pairs.take(fitting))

    @cached_property
    def on_a_region(self) -> Pairs:
        """Predictions that lie mostly in a crowd of their class, or in a do-not-care region."""
        fitting = self.same_class | self.data.ignore[self.pairs.object]
        return self.pairs.take(~self.counted & fitting & (self.pairs.inside >= ON_IT))

    def at(self, min_score: float) -> tuple[Statuses, Statuses]:
        """The statuses of the objects and of the predictions, counting scores from `min_score`."""
        pairs, sure = self.pairs, self.predictions.score >= min_score
        objects = _blank(np.where(self.ignored, *map(OBJECT_STATUSES.index, (IGNORED, MISSED))))
        found = _blank(np.where(sure, *map(PREDICTION_STATUSES.index, (ON_NOTHING, LOW_SCORE))))
        found.status[sure & (self.scope.found.classes < 0)] = PREDICTION_STATUSES.index(IGNORED)

        def spare(among: Pairs) -> Bools:
            return sure[among.prediction] & (found.partner[among.prediction] < 0)

        def assign(chosen: Pairs, status: str, object_status: str | None = None) -> None:
            chosen = chosen.take(spare(chosen))
            first = chosen.take(np.unique(chosen.prediction, return_index=True)[1])
            found.status[first.prediction] = PREDICTION_STATUSES.index(status)
            found.partner[first.prediction], found.iou[first.prediction] = first.object, first.iou
            if object_status:
                objects.status[first.object] = OBJECT_STATUSES.index(object_status)
                objects.partner[first.object] = first.prediction
                objects.iou[first.object] = first.iou

        on_it, near_it = (self.counted & (pairs.iou >= least) for least in (ON_IT, NEAR_IT))
        assign(self.hits, RIGHT, FOUND)
        assign(self.on_a_region, IGNORED)
        assign(pairs.take(on_it & self.same_class), DUPLICATE)
        faults = {WRONG_CLASS: on_it & ~self.same_class, MISPLACED: near_it & self.same_class}
        for status, fault in faults.items():
            free = fault & spare(pairs) & (objects.partner[pairs.object] < 0)
            assign(one_to_one(pairs.take(free)), status, status)
        # The rest lie on objects that another prediction has taken.
        for status, fault in faults.items():
            assign(pairs.take(fault), status)
        return objects, found


def _blank(status: Ints) -> Statuses:
    return Statuses(status, np.full(len(status), -1), np.full(len(status), np.nan))


def _as_rotated(pairs: Pairs, data: Dataset, predictions: Dataset) -> Pairs:
    predicted, labelled = (
        source.corners_of(np.arange(len(source.boxes))) for source in (predictions, data)
    )
    ious = rectangles.iou(predicted[pairs.prediction], labelled[pairs.object])
    areas = [rectangles.measure(corners)[0].prod(axis=1) for corners in (predicted, labelled)]
    whole, other = areas[0][pairs.prediction], areas[1][pairs.object]
    shared = ious * (whole + other) / (1 + ious)
    return pairs._replace(iou=ious, inside=shared / np.maximum(whole, 1e-9)).take(ious > 0)

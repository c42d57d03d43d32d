"""Which prediction found which object, and what is wrong with the rest."""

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

ON_IT = 0.5  # IoU
NEAR_IT = 0.1

FOUND, MISSED, IGNORED = "found", "missed", "ignored"
WRONG_CLASS, MISPLACED = "wrong-class", "misplaced"
RIGHT, DUPLICATE, ON_NOTHING, LOW_SCORE = "right", "duplicate", "on-nothing", "low-score"
OBJECT_STATUSES = FOUND, WRONG_CLASS, MISPLACED, MISSED, IGNORED
PREDICTION_STATUSES = RIGHT, DUPLICATE, WRONG_CLASS, MISPLACED, ON_NOTHING, IGNORED, LOW_SCORE
ERRORS = DUPLICATE, WRONG_CLASS, MISPLACED, ON_NOTHING  # of predictions


class Statuses(NamedTuple):
    """The status of every object, or of every prediction."""

    status: Ints  # position in OBJECT_STATUSES, or in PREDICTION_STATUSES
    partner: Ints  # row on the other side, or −1
    iou: Floats  # with that; NaN without one


class Matching:
    """COCO's rule at an IoU of 0.5: by falling score, each takes the best free object of its class.

    So a threshold on the score only cuts the end off the matches, and they are made once.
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
        """The objects and the predictions, if those under `min_score` do not count."""
        pairs, sure = self.pairs, self.predictions.score >= min_score
        objects = _blank(np.where(self.ignored, *map(OBJECT_STATUSES.index, (IGNORED, MISSED))))
        found = _blank(np.where(sure, *map(PREDICTION_STATUSES.index, (ON_NOTHING, LOW_SCORE))))
        found.status[sure & (self.scope.found.classes < 0)] = PREDICTION_STATUSES.index(IGNORED)

        def spare(among: Pairs) -> Bools:
            return sure[among.prediction] & (found.partner[among.prediction] < 0)

        def settle(chosen: Pairs, status: str, of_object: str | None = None) -> None:
            chosen = chosen.take(spare(chosen))
            first = chosen.take(np.unique(chosen.prediction, return_index=True)[1])
            found.status[first.prediction] = PREDICTION_STATUSES.index(status)
            found.partner[first.prediction], found.iou[first.prediction] = first.object, first.iou
            if of_object:
                objects.status[first.object] = OBJECT_STATUSES.index(of_object)
                objects.partner[first.object] = first.prediction
                objects.iou[first.object] = first.iou

        on_it, near_it = (self.counted & (pairs.iou >= least) for least in (ON_IT, NEAR_IT))
        settle(self.hits, RIGHT, FOUND)
        settle(self.on_a_region, IGNORED)
        settle(pairs.take(on_it & self.same_class), DUPLICATE)
        faults = {WRONG_CLASS: on_it & ~self.same_class, MISPLACED: near_it & self.same_class}
        for status, fault in faults.items():
            free = fault & spare(pairs) & (objects.partner[pairs.object] < 0)
            settle(one_to_one(pairs.take(free)), status, status)
        for status, fault in faults.items():  # on an object that another prediction has settled
            settle(pairs.take(fault), status)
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

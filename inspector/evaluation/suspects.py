"""Finds the labels that a model contradicts, ranked by how seldom it is wrong in that way.

A score means something different in every model, so the error rates are fitted on the given
predictions. That works because most labels are right.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inspector.checks.finding import nullable
from inspector.datasets.views import BOX_COLUMNS
from inspector.evaluation.matching import NEAR_IT, ON_IT, Matching
from inspector.evaluation.pairs import best_of_each, highest
from inspector.evaluation.reading.evidence import ENOUGH
from inspector.evaluation.recall import wilson
from inspector.evaluation.scope import Side
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints

KINDS = MISSING, WRONG_CLASS, BAD_BOX, SPURIOUS = (
    *("missing-label", "wrong-class", "bad-box", "spurious-label"),
)

_MIN_SUSPICION = 0.15  # a less suspect label is not listed
_CLOSE = 0.8  # a box with this IoU is never called bad
_PLAIN_SIZE = 48  # px; a larger object is no easier to see
_MAX_TO_FIT = 100_000
_PRIOR_WEIGHT = 5  # the prior counts as much as this many observations
_WEAK_F1 = 0.35  # if the best F1 is lower, most disagreements are the model's fault
_MIN_OF_A_CLASS = 5  # if none of this many objects is found, the model does not know their class


def too_weak(matching: Matching) -> str:
    """Say why the model is too weak to judge these labels, or return "" if it is not."""
    labels, found = matching.scope.labels, matching.scope.found
    objects = int((labels.counted & ~matching.ignored).sum())
    judged = np.flatnonzero(found.counted & ~_excused(matching))
    order = judged[np.argsort(-found.source.score[judged], kind="stable")]
    hits = np.r_[0, np.isin(order, matching.hits.prediction).cumsum()]
    totals = np.arange(len(hits)) + objects
    best = int((hits / totals.clip(1)).argmax())
    if wilson(int(hits[best]), int(totals[best]))[1] * 2 < _WEAK_F1:
        return (
            f"the model is too weak to judge them: at its best threshold it finds {hits[best]:,} of"
            f" {objects:,} objects, with {best - hits[best]:,} wrong predictions"
        )
    return ""


def class_blind(matching: Matching) -> str:
    """Say that the model gives one class to all kinds of object, or return "" if it does not."""
    found, pairs = matching.scope.found, matching.pairs
    if len(np.unique(found.classes[found.counted])) != 1:
        return ""
    on_it = np.flatnonzero(matching.counted & (pairs.iou >= ON_IT))
    on_it = on_it[best_of_each(pairs.iou[on_it], pairs.prediction[on_it])]
    others = len(np.unique(pairs.object[on_it[~matching.same_class[on_it]]]))
    if others < max(ENOUGH, len(np.unique(pairs.object[on_it])) / 4):
        return ""
    return (
        f"every prediction has the same class, even on {others:,} objects of other classes. If the"
        " model was trained with one class for all, give its run or its recipe too"
    )


def suspects(matching: Matching) -> pd.DataFrame:
    """List the labels in doubt, the likeliest first.

    The columns are kind, image, object, label, x1, y1, x2, y2, score and prediction. The label and
    the box are those that the model proposes.
    """
    objections = _Objections(matching)
    relabelled, moved = objections.wrong_classes(), objections.bad_boxes()
    found = {
        WRONG_CLASS: relabelled,
        BAD_BOX: moved,
        SPURIOUS: objections.spurious(),
        MISSING: objections.missing(relabelled, moved),
    }
    table = pd.concat(_table(kind, doubts, matching) for kind, doubts in found.items())
    table = table.sort_values("score", ascending=False, kind="stable")
    for side in "object", "prediction":  # list each only under its likeliest fault
        table = table[table[side].isna() | ~table[side].duplicated()]
    return table.reset_index(drop=True)


def no_suspects(matching: Matching) -> pd.DataFrame:
    """An empty table with the columns of `suspects`."""
    return _table(MISSING, _Doubts(np.arange(0), np.arange(0), np.zeros(0)), matching)


def suspect_table(
    kinds: pd.Categorical[Any],
    images: Ints,
    objects: Ints,
    labels: pd.Series[str],
    corners: Floats,
    scores: Floats,
) -> pd.DataFrame:
    """Build the columns that all suspects share. `labels` and `corners` (S, 4) are proposals."""
    return pd.DataFrame(
        {
            "kind": kinds,
            "image": images,
            "object": nullable(objects),
            "label": labels,
            **dict(zip(BOX_COLUMNS, corners.T, strict=True)),
            "score": scores,
        }
    )


def with_codes(table: pd.DataFrame) -> pd.DataFrame:
    """Add the `code` by which an edit marks a suspect as fine.

    A missing label has no object, so its code includes its position.
    """
    places = table.loc[table["kind"] == MISSING, ["x1", "y1"]].to_numpy().tolist()
    codes = table["kind"].to_numpy(object, copy=True)
    codes[codes == MISSING] = [f"{MISSING} {x:.0f},{y:.0f}" for x, y in places]
    return table.assign(code=codes)


class _Doubts(NamedTuple):
    object: Ints  # −1 where there is none
    prediction: Ints
    score: Floats


class _Objections:
    """Scores the model's evidence against the labels, with one method for each kind of suspect."""

    def __init__(self, matching: Matching) -> None:
        self._labels, self._found = matching.scope.labels, matching.scope.found
        self._count, self._objects = len(self._found.boxes), len(self._labels.boxes)
        pairs, same = matching.pairs.take(matching.counted), matching.same_class[matching.counted]
        self._pairs, self._alike, self._unlike = pairs, pairs.take(same), pairs.take(~same)
        self._holder = np.full(self._count, -1)
        self._holder[matching.hits.prediction] = matching.hits.object
        is_hit = self._holder >= 0
        judged = self._found.counted & ~_excused(matching)
        self._trust = _trust(self._found, is_hit, judged) * judged
        self._spare = self._trust * ~is_hit
        # How well the predictions confirm each label as it is.
        alike = self._alike
        confirmed = np.sqrt(self._trust[alike.prediction]) * ramp(alike.iou, ON_IT, _CLOSE)
        self._support = highest(confirmed, alike.object, self._objects)
        self._counted = self._labels.counted & ~matching.ignored
        classes = self._labels.classes
        kinds, totals = np.unique(classes[self._counted], return_counts=True)
        never_found = np.setdiff1d(kinds[totals >= _MIN_OF_A_CLASS], classes[alike.object])
        self._is_known = np.isin(classes, never_found, invert=True)

    def wrong_classes(self) -> _Doubts:
        pairs = self._unlike.take((self._unlike.iou >= ON_IT) & self._is_known[self._unlike.object])
        fit = ramp(pairs.iou, 0.2, _CLOSE) * (1 - self._support[pairs.object])
        return _Doubts(pairs.object, pairs.prediction, self._spare[pairs.prediction] * fit)

    def bad_boxes(self) -> _Doubts:
        holder = self._holder[self._alike.prediction]
        pairs = self._alike.take((holder < 0) | (holder == self._alike.object))
        trust = self._trust[pairs.prediction]
        pairs = pairs.take(best_of_each(trust * np.sqrt(pairs.iou), pairs.object))
        # With very little overlap it is another object, and with a lot the difference does not
        # matter.
        misplaced = ramp(pairs.iou, 0, 0.3) * (1 - ramp(pairs.iou, ON_IT, _CLOSE))
        misplaced *= 1 - self._support[pairs.object]
        return _Doubts(pairs.object, pairs.prediction, self._trust[pairs.prediction] * misplaced)

    def spurious(self) -> _Doubts:
        """Score the labels on which the model sees nothing.

        That counts only in an image that the model saw, and for a class that it predicts.
        """
        pairs, labels, found = self._pairs, self._labels, self._found
        seen = np.sqrt(self._trust[pairs.prediction]) * ramp(pairs.iou, 0, ON_IT)
        unnoticed = (1 - highest(seen, pairs.object, self._objects)) ** 2
        unnoticed[self._holder[self._holder >= 0]] = 0
        judged = self._counted & self._is_known & np.isin(labels.image_of, found.image_of)
        judged &= np.isin(labels.classes, found.classes)
        findable = _findable(labels, self._support > 0.5, judged)
        score = judged * ramp(findable, 0.5, 1) * unnoticed
        return _Doubts(np.arange(self._objects), np.full(self._objects, -1), score)

    def missing(self, *explanations: _Doubts) -> _Doubts:
        """Score the predictions that have no label.

        A second box on a labelled object, or a box on a part of one, does not count.
        """
        alike, unlike = self._alike, self._unlike
        repeats = np.maximum(ramp(alike.iou, NEAR_IT, ON_IT), 0.7 * alike.inside)
        repeats *= self._support[alike.object]
        score = self._spare * (1 - highest(repeats, alike.prediction, self._count))
        score[unlike.prediction[(unlike.iou >= ON_IT) & ~self._is_known[unlike.object]]] = 0
        for other in explanations:
            score -= highest(other.score, other.prediction, self._count)
        return _Doubts(np.full(self._count, -1), np.arange(self._count), score)


def _excused(matching: Matching) -> Bools:
    """(P,) marks the unmatched predictions on a crowd, or on an object that does not count."""
    pairs, excused = matching.pairs, np.zeros(len(matching.predictions.boxes), bool)
    excused[matching.on_a_region.prediction] = True
    excused[pairs.prediction[~matching.counted & (pairs.iou >= ON_IT)]] = True
    excused[matching.hits.prediction] = False
    return excused


def _trust(found: Side, right: Bools, known: Bools) -> Floats:
    """(P,) the chance that a prediction of that score, size and class is right."""
    scores = found.source.score
    if scores.min(initial=0) < 0 or scores.max(initial=0) > 1:  # percentages or logits
        scores = (scores - scores.min()) / (np.ptp(scores) or 1)
    features = np.column_stack([np.ones(len(scores)), _logit(scores), _sizes(found.boxes)])
    return _by_class(_chances(features, right, known, (0, 1, 0.5)), right, known, found.classes)


def _findable(labels: Side, found: Bools, known: Bools) -> Floats:
    """(N,) the chance that the model finds an object of that size and class."""
    features = np.column_stack([np.ones(len(found)), _sizes(labels.boxes)])
    return _by_class(_chances(features, found, known, (0, 1)), found, known, labels.classes)


def _by_class(chances: Floats, outcomes: Bools, known: Bools, classes: Ints) -> Floats:
    """Adjust each chance for its class, by one Newton step on the class's other rows."""
    each, classes = (known * (outcomes - chances), known * chances * (1 - chances)), classes + 1
    surprise, spread = (np.bincount(classes, values)[classes] - values for values in each)
    return _sigmoid(_logit(chances) + surprise / (spread + 1))


def _sizes(corners: Floats) -> Floats:
    sizes: Floats = np.log(np.sqrt(boxes.areas(corners)).clip(2, _PLAIN_SIZE) / _PLAIN_SIZE)
    return sizes


def _chances(features: Floats, outcomes: Bools, known: Bools, prior: tuple[float, ...]) -> Floats:
    """Fit a logistic regression on the `known` rows of `features` (N, F), and predict all rows.

    The weights are drawn towards `prior`.
    """
    rows = np.flatnonzero(known)
    rows = rows[:: len(rows) // _MAX_TO_FIT + 1]
    seen = features[rows]
    weights = np.array(prior, float)
    pull = _PRIOR_WEIGHT * np.eye(len(prior))
    # Böhning's bound on the curvature: slower than Newton's steps, but it cannot overshoot.
    step = np.linalg.inv(seen.T @ seen / 4 + pull)
    for _ in range(200):
        weights += step @ (
            seen.T @ (outcomes[rows] - _sigmoid(seen @ weights)) - pull @ (weights - prior)
        )
    return _sigmoid(features @ weights)


def _sigmoid(values: Floats) -> Floats:
    shares: Floats = (1 + np.tanh(values / 2)) / 2
    return shares


def _logit(shares: Floats) -> Floats:
    shares = shares.clip(1e-4, 1 - 1e-4)
    return np.log(shares / (1 - shares))


def ramp(values: Floats, low: float, high: float) -> Floats:
    """Map values to 0 up to `low`, to 1 from `high` on, and linearly in between."""
    return ((values - low) / (high - low)).clip(0, 1)


def _table(kind: str, doubts: _Doubts, matching: Matching) -> pd.DataFrame:
    worth = doubts.score >= _MIN_SUSPICION
    objects, predictions = doubts.object[worth], doubts.prediction[worth]
    data, predicted = matching.data, matching.predictions
    source, rows = (data, objects) if kind == SPURIOUS else (predicted, predictions)
    if kind in (SPURIOUS, BAD_BOX):
        names = [data.class_names[number] for number in data.classes[objects]]
    else:  # a merged class is not one of the dataset's, so it is blanked below
        names = [matching.scope.class_names[n] for n in matching.scope.found.classes[rows]]
    corners = data.boxes[objects] if kind == WRONG_CLASS else source.boxes[rows]
    labels = pd.Series(names, dtype=str).where(lambda name: name.isin(data.class_names))
    kinds = pd.Categorical([kind], KINDS).repeat(len(objects))
    table = suspect_table(
        kinds, source.image_of[rows], objects, labels, corners, doubts.score[worth]
    )
    return table.assign(prediction=nullable(predictions))

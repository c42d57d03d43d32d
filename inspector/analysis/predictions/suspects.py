"""Labels that a model contradicts, ranked by how seldom it is wrong in that way.

Scores mean different things from model to model, so each rate is fitted on these very predictions.
That works because most labels are right.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from inspector.analysis.predictions.matching import NEAR_IT, ON_IT, Matching
from inspector.analysis.predictions.pairs import best_of_each, highest
from inspector.analysis.predictions.predictions import Predictions
from inspector.checks.finding import nullable, rows_in
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints

KINDS = MISSING, WRONG_CLASS, BAD_BOX, SPURIOUS = (
    *("missing-label", "wrong-class", "bad-box", "spurious-label"),
)

_LEAST = 0.15  # suspicion that is worth a row
_CLOSE = 0.8  # IoU from which a box is never called bad
_PLAIN_SIZE = 48  # px, above which size no longer makes an object easier to see
_MOST_TO_FIT = 100_000
_PRIOR_WEIGHT = 5  # in observations


def suspects(matching: Matching, evaluated: Bools) -> pd.DataFrame:
    """Likeliest first: kind, image, object, prediction, score. `evaluated` marks the objects."""
    case = _Case(matching)
    relabelled, moved = case.wrong_classes(), case.bad_boxes()
    found = {
        WRONG_CLASS: relabelled,
        BAD_BOX: moved,
        SPURIOUS: case.spurious(evaluated & ~matching.ignored),
        MISSING: case.missing(relabelled, moved),
    }
    table = pd.concat(_table(kind, own, matching) for kind, own in found.items())
    table = table.sort_values("score", ascending=False, kind="stable")
    for side in "object", "prediction":  # each is listed once, under its likeliest fault
        table = table[table[side].isna() | ~table[side].duplicated()]
    return table.reset_index(drop=True)


def with_codes(table: pd.DataFrame, predictions: Predictions) -> pd.DataFrame:
    """With the `code` by which an edit calls a suspect fine. A missing label has only its place."""
    corners = predictions.boxes[rows_in(table["prediction"][table["kind"] == MISSING])]
    codes = table["kind"].to_numpy(object, copy=True)
    codes[codes == MISSING] = [f"{MISSING} {x:.0f},{y:.0f}" for x, y in corners[:, :2].tolist()]
    return table.assign(code=codes)


class _Doubts(NamedTuple):
    object: Ints  # −1 where there is none
    prediction: Ints
    score: Floats


class _Case:
    """What the model has to say against the labels."""

    def __init__(self, matching: Matching) -> None:
        self._data, predictions = matching.data, matching.predictions
        self._count, self._objects = len(predictions.boxes), len(self._data.boxes)
        pairs, same = matching.pairs.take(matching.counted), matching.same_class[matching.counted]
        self._pairs, self._own, self._others = pairs, pairs.take(same), pairs.take(~same)
        self._holder = np.full(self._count, -1)
        self._holder[matching.hits.prediction] = matching.hits.object
        is_hit = self._holder >= 0
        excused = np.isin(np.arange(self._count), matching.on_a_region.prediction) & ~is_hit
        self._trust = _trust(predictions, is_hit, ~excused) * ~excused
        self._spare = self._trust * ~is_hit
        # How well the model bears out each label as it stands.
        own = self._own
        borne_out = np.sqrt(self._trust[own.prediction]) * _ramp(own.iou, ON_IT, _CLOSE)
        self._support = highest(borne_out, own.object, self._objects)

    def wrong_classes(self) -> _Doubts:
        pairs = self._others.take(self._others.iou >= ON_IT)
        fit = _ramp(pairs.iou, 0.2, _CLOSE) * (1 - self._support[pairs.object])
        return _Doubts(pairs.object, pairs.prediction, self._spare[pairs.prediction] * fit)

    def bad_boxes(self) -> _Doubts:
        holder = self._holder[self._own.prediction]
        pairs = self._own.take((holder < 0) | (holder == self._own.object))
        trust = self._trust[pairs.prediction]
        pairs = pairs.take(best_of_each(trust * np.sqrt(pairs.iou), pairs.object))
        # Too little overlap is another object, and too much is a matter of taste.
        misfit = _ramp(pairs.iou, 0, 0.3) * (1 - _ramp(pairs.iou, ON_IT, _CLOSE))
        misfit *= 1 - self._support[pairs.object]
        return _Doubts(pairs.object, pairs.prediction, self._trust[pairs.prediction] * misfit)

    def spurious(self, counted: Bools) -> _Doubts:
        pairs = self._pairs
        seen = np.sqrt(self._trust[pairs.prediction]) * _ramp(pairs.iou, 0, ON_IT)
        unnoticed = (1 - highest(seen, pairs.object, self._objects)) ** 2
        score = counted * _findable(self._data.boxes, self._support > 0.5, counted) * unnoticed
        return _Doubts(np.arange(self._objects), np.full(self._objects, -1), score)

    def missing(self, *explanations: _Doubts) -> _Doubts:
        """A second box on a labelled object, or one on a part of it, is no missing label."""
        own = self._own
        repeats = (
            np.maximum(_ramp(own.iou, NEAR_IT, ON_IT), 0.7 * own.inside) * self._support[own.object]
        )
        score = self._spare * (1 - highest(repeats, own.prediction, self._count))
        for other in explanations:
            score -= highest(other.score, other.prediction, self._count)
        return _Doubts(np.full(self._count, -1), np.arange(self._count), score)


def _trust(predictions: Predictions, right: Bools, known: Bools) -> Floats:
    """(P,) the chance that a prediction of that score, size and class is right."""
    scores, classes = predictions.score, predictions.classes
    if scores.min(initial=0) < 0 or scores.max(initial=0) > 1:  # percentages or logits
        scores = (scores - scores.min()) / (np.ptp(scores) or 1)
    features = np.column_stack([np.ones(len(scores)), _logit(scores), _sizes(predictions.boxes)])
    trust = _chances(features, right, known, prior=(0, 1, 0.5))
    # One Newton step for each class, from its other predictions: some classes are often imagined.
    each = known * (right - trust), known * trust * (1 - trust)
    surprise, spread = (np.bincount(classes, own)[classes] - own for own in each)
    return _sigmoid(_logit(trust) + surprise / (spread + 1))


def _findable(corners: Floats, found: Bools, known: Bools) -> Floats:
    """(N,) the chance that the model finds an object of that size."""
    features = np.column_stack([np.ones(len(corners)), _sizes(corners)])
    return _chances(features, found, known, prior=(0, 1))


def _sizes(corners: Floats) -> Floats:
    sizes: Floats = np.log(np.sqrt(boxes.areas(corners)).clip(2, _PLAIN_SIZE) / _PLAIN_SIZE)
    return sizes


def _chances(features: Floats, outcomes: Bools, known: Bools, prior: tuple[float, ...]) -> Floats:
    """Logistic regression on the `known` rows of `features` (N, F), drawn towards `prior`."""
    rows = np.flatnonzero(known)
    rows = rows[:: len(rows) // _MOST_TO_FIT + 1]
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


def _ramp(values: Floats, low: float, high: float) -> Floats:
    return ((values - low) / (high - low)).clip(0, 1)


def _table(kind: str, doubts: _Doubts, matching: Matching) -> pd.DataFrame:
    worth = doubts.score >= _LEAST
    objects, predictions = doubts.object[worth], doubts.prediction[worth]
    owners = matching.predictions.image_of[predictions] if kind == MISSING else None
    return pd.DataFrame(
        {
            "kind": pd.Categorical([kind], KINDS).repeat(len(objects)),
            "image": matching.data.image_of[objects] if owners is None else owners,
            "object": nullable(objects),
            "prediction": nullable(predictions),
            "score": doubts.score[worth],
        }
    )

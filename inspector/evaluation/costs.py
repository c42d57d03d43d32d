"""Measures how much AP50 each kind of error costs, by the method of TIDE (Bolya et al., 2020)."""

from __future__ import annotations

import numpy as np
import pandas as pd

from inspector.evaluation.matching import (
    DUPLICATE,
    MISPLACED,
    MISSED,
    NEAR_IT,
    ON_IT,
    ON_NOTHING,
    WRONG_CLASS,
    Matching,
)
from inspector.structures.arrays import Bools, Floats, Ints

CLASS_AND_BOX = "wrong-class-and-box"

_ERRORS = WRONG_CLASS, MISPLACED, CLASS_AND_BOX, DUPLICATE, ON_NOTHING  # of predictions
_RECALLS = np.linspace(0, 1, 101)  # at which COCO reads the precision


def error_costs(matching: Matching) -> pd.DataFrame:
    """A row for each kind of error, the costliest first: its count, and the AP50 that it costs.

    The cost is the rise in AP50 if that kind alone is corrected. A prediction with the wrong class
    or a poor box then finds its object, if no other has. Other wrong predictions are removed, and
    so are the missed objects.
    """
    labels, found = matching.scope.labels, matching.scope.found
    is_right = np.isin(np.arange(len(found.classes)), matching.hits.prediction)
    is_counted = found.counted.copy()
    is_counted[matching.on_a_region.prediction] = False
    ranked = np.argsort(-found.source.score, kind="stable")
    ranked = ranked[(is_counted | is_right)[ranked]]
    errors, aims = (column[ranked] for column in _errors(matching))
    is_right, classes = is_right[ranked], found.classes[ranked]
    errors[is_right], aims[is_right] = -1, -1

    is_wanted = labels.counted & ~matching.ignored
    unfound = np.setdiff1d(np.flatnonzero(is_wanted), matching.hits.object)
    missed = np.setdiff1d(unfound, aims)
    # Of the predictions that aim at one unfound object, only the surest can be corrected.
    aimed_at, surest = np.unique(aims, return_index=True)
    is_correctable = np.isin(np.arange(len(ranked)), surest[np.isin(aimed_at, unfound)])

    totals = np.bincount(labels.classes[is_wanted], minlength=len(matching.scope.class_names))
    scored = np.flatnonzero(totals)
    results = {}
    for code, error in enumerate(_ERRORS):
        has_error = errors == code
        corrected, new_classes = has_error & is_correctable, classes.copy()
        new_classes[corrected] = labels.classes[aims[corrected]]
        kept = ~has_error | corrected
        after = _mean_ap((is_right | corrected)[kept], new_classes[kept], totals, scored)
        results[error] = int(has_error.sum()), after
    fewer = totals - np.bincount(labels.classes[missed], minlength=len(totals))
    results[MISSED] = len(missed), _mean_ap(is_right, classes, fewer, scored)

    before = _mean_ap(is_right, classes, totals, scored)
    rows = [(error, count, max(after - before, 0)) for error, (count, after) in results.items()]
    table = pd.DataFrame(rows, columns=["error", "count", "cost"])
    return table.sort_values("cost", ascending=False, kind="stable", ignore_index=True)


def _errors(matching: Matching) -> tuple[Ints, Ints]:
    """(P,) each prediction's error if it is wrong, as a position in `_ERRORS`, and (P,) the object
    that it aims at if its class or its box alone is wrong, or else −1.
    """
    pairs, count = matching.pairs, len(matching.predictions.score)

    def closest(among: Bools) -> tuple[Ints, Floats]:
        chosen = pairs.take(matching.counted & among)  # a prediction's best pair comes first
        predictions, first = np.unique(chosen.prediction, return_index=True)
        objects, ious = np.full(count, -1), np.zeros(count)
        objects[predictions], ious[predictions] = chosen.object[first], chosen.iou[first]
        return objects, ious

    (same, same_iou), (other, other_iou) = map(closest, (matching.same_class, ~matching.same_class))
    rules = {  # the first that holds decides
        MISPLACED: (same_iou >= NEAR_IT) & (same_iou < ON_IT),
        WRONG_CLASS: other_iou >= ON_IT,
        DUPLICATE: same_iou >= ON_IT,
        CLASS_AND_BOX: other_iou > NEAR_IT,
    }
    codes = [_ERRORS.index(error) for error in rules]
    errors = np.select(list(rules.values()), codes, _ERRORS.index(ON_NOTHING))
    return errors, np.select([rules[MISPLACED], rules[WRONG_CLASS]], [same, other], -1)


def _mean_ap(is_right: Bools, classes: Ints, totals: Ints, scored: Ints) -> float:
    """COCO's AP of (P,) predictions in order of falling score, as a mean over the `scored` classes.

    `totals` is (classes,), the number of objects of each class.
    """
    of_class, areas = pd.Series(classes).groupby(classes).indices, []
    for number in scored.tolist():
        hits = is_right[of_class.get(number, [])].cumsum()
        precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        areas.append(envelope[np.searchsorted(hits / max(totals[number], 1), _RECALLS)].mean())
    return float(np.mean(areas)) if areas else 0.0

"""Finds faults in the predictions themselves, which must not be blamed on the model or labels.

Each public function returns a sentence that describes its fault, or "" if it finds none.
"""

from __future__ import annotations

import numpy as np
import pandas as pd

from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.files import base_name
from inspector.evaluation.matching import ON_IT
from inspector.evaluation.pairs import Boxes, best_of_each, overlapping
from inspector.evaluation.predictions import Predictions
from inspector.evaluation.reading.evidence import ENOUGH, Evidence
from inspector.structures.arrays import Bools, Ints

_HARDLY_ANY = 0.05  # if a smaller share of the best predictions lie on labels, the images are wrong
# Two runs on one image may differ by this many px, and this much score.
_SAME_EDGE, _SAME_SCORE = 0.5, 0.002
_SUPPRESSED_IOU = 0.75  # above any usual threshold of non-maximum suppression
_MANY = 100  # right predictions that are needed to know their mean rank to within 0.03
_MAX_RANKED = 50_000  # with more predictions, only a sample of the images is ranked
# Right predictions must lead wrong ones by this in rank; a fair model leads by 0.3.
_MIN_LEAD = 0.08
_DISPLAY_SCORE = 0.2  # evaluation keeps scores from 0.001 or 0.05, but pictures show them from 0.25
_LOW_SCORES = 0.2  # this share of the range of scores counts as low
# A threshold is reported only if this share of the objects is unfound. The key says whether the
# lowest-scoring predictions are mostly wrong. That is typical of a detector, so less proof is
# needed.
_COSTLY_SHARES = {True: 0.08, False: 0.25}
_ALL_REPEATED = 0.9  # share of an image's predictions with a twin; rounding may hide the rest


def other_images(evidence: Evidence, images: Ints) -> str:
    """Detect predictions that lie on hardly any label, or are the same for many images."""
    sure = int((images[evidence.rows] >= 0).sum())
    if sure < ENOUGH:
        return ""
    hits = evidence.hits(images)
    owners = pd.Series(images[evidence.rows])
    alike = owners.groupby([*evidence.corners.round(1).T]).transform("nunique")
    if (alike > 2).mean() > 0.5 and hits < sure / 2:
        return (
            f"The same predictions are repeated for up to {alike.max():,} different images. Check"
            " that each image is really given to the model, and that its results get its own id."
        )
    if hits >= _HARDLY_ANY * sure:
        return ""
    return (
        f"Only {hits:,} of the {sure:,} surest predictions lie on any label, and no scale or shift"
        " mends that. Unless the model has learned nothing, they are for other images."
    )


def repeated_images(data: Dataset, predictions: Predictions) -> str:
    """Detect images whose predictions are all listed twice."""
    images = predictions.image_of
    totals = np.bincount(images, minlength=len(data))
    twins = np.bincount(images[_has_twin(predictions)], minlength=len(data))
    repeated = np.flatnonzero((totals > 0) & (twins >= _ALL_REPEATED * totals))
    if len(repeated):  # an object that is labelled twice excuses two predictions
        repeated = np.setdiff1d(repeated, data.image_of[_has_twin(data)])
    if not len(repeated):
        return ""
    return (
        f"The predictions are repeated for {counted(len(repeated), 'image')}, such as"
        f" {base_name(data.path(int(repeated[0])))}, and the copies count as errors. A distributed"
        " sampler repeats images to fill its batches, and a second run may append to the files of"
        " the first. Keep one copy."
    )


def unsuppressed(evidence: Evidence, images: Ints, classes: Ints) -> str:
    """Detect predictions that have not been through non-maximum suppression."""
    owners, kinds = images[evidence.rows], classes[evidence.rows]
    pairs = overlapping(Boxes(owners, evidence.corners), owners, evidence.corners)
    is_alike = (kinds[pairs.object] == kinds[pairs.prediction]) & (pairs.iou > _SUPPRESSED_IOU)
    copies = len(np.unique(pairs.prediction[is_alike & (pairs.object < pairs.prediction)]))
    if copies <= max(ENOUGH, len(owners) / 2):
        return ""
    return (
        f"Of the {len(owners):,} surest predictions, {copies:,} repeat a surer one. Apply"
        " non-maximum suppression, and check that it removes the boxes."
    )


def shuffled_scores(data: Dataset, predictions: Predictions) -> str:
    """Detect scores that are no higher for right predictions than for wrong ones."""
    step = min(len(predictions.score) // _MAX_RANKED + 1, len(predictions.covered))
    rows, _ = predictions.rows_of(predictions.covered[:: max(step, 1)])
    images = predictions.image_of[rows]
    pairs = overlapping(data, images, predictions.boxes[rows])
    pairs = pairs.take(pairs.iou >= ON_IT)
    best = np.unique(pairs.prediction[best_of_each(pairs.iou, pairs.object)])
    is_astray = np.isin(np.arange(len(rows)), pairs.prediction, invert=True)
    if min(len(best), len(np.unique(predictions.score))) < _MANY or is_astray.mean() < 0.5:
        return ""
    scores = pd.Series(predictions.score[rows]).groupby(images)
    ranks = ((scores.rank() - 0.5) / scores.transform("size")).to_numpy()
    if ranks[best].mean() > ranks[is_astray].mean() + _MIN_LEAD:
        return ""
    return (
        "Predictions that lie on a label have no higher scores than those that lie on none. Unless"
        " most objects lack a label, the scores were not sorted or filtered with their boxes."
    )


def display_threshold(data: Dataset, predictions: Predictions) -> str:
    """Detect predictions that were cut off at a score high enough to lower the AP."""
    scores = np.unique(predictions.score)
    if len(scores) < 2 * ENOUGH or not _DISPLAY_SCORE <= scores[0] < scores[-1] <= 1:
        return ""
    pairs = overlapping(data, predictions.image_of, predictions.boxes)
    pairs = pairs.take(pairs.iou >= ON_IT)
    finders = pairs.prediction[best_of_each(predictions.score[pairs.prediction], pairs.object)]
    is_low = predictions.score < scores[0] + _LOW_SCORES * (scores[-1] - scores[0])
    if is_low[finders].sum() < 2:  # the model finds nothing even just above the lowest score
        return ""
    wanted = np.isin(data.image_of, predictions.covered) & ~(data.crowd | data.ignore)
    # The model may know no other classes.
    wanted &= np.isin(data.classes, data.classes[pairs.object])
    unfound = wanted & np.isin(np.arange(len(wanted)), pairs.object, invert=True)
    is_doubtful = 2 * is_low[finders].sum() < is_low.sum()
    if unfound.sum() < max(ENOUGH, _COSTLY_SHARES[is_doubtful] * wanted.sum()):
        return ""
    return (
        f"No prediction has a score under {np.floor(scores[0] * 100 + 1e-6) / 100:g}, so they seem"
        " to be cut at a threshold for display. That lowers the AP, and hides what the model saw of"
        f" {counted(int(unfound.sum()), 'unfound object')}. Predict again, from a score of 0.001."
    )


def _has_twin(source: Dataset) -> Bools:
    """(N,) marks the boxes whose image has another with the same class, place and score."""
    scores = np.nan_to_num(source.score)
    order = np.lexsort((source.boxes.sum(axis=1), source.classes, source.image_of))
    columns = source.image_of, source.classes, source.boxes / _SAME_EDGE, scores / _SAME_SCORE
    is_same = (np.abs(np.diff(np.column_stack(columns)[order], axis=0)) < 1).all(axis=1)
    twins = np.zeros(len(order), bool)
    twins[order[1:][is_same]] = twins[order[:-1][is_same]] = True
    return twins

"""Faults of the predictions themselves, which must not be laid on the model or the labels."""

from __future__ import annotations

import numpy as np
import pandas as pd

from inspector.analysis.predictions.evidence import ENOUGH, Evidence
from inspector.analysis.predictions.matching import ON_IT
from inspector.analysis.predictions.pairs import overlapping
from inspector.analysis.predictions.predictions import Predictions
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.files import base_name
from inspector.structures.arrays import Bools, Ints

_HARDLY_ANY = 0.05  # of the surest predictions
_SAME_EDGE, _SAME_SCORE = 0.5, 0.002  # px, and score: what two runs on one image may differ by
_DISPLAY_SCORE = 0.2  # evaluation keeps scores from 0.001 or 0.05; pictures show those from 0.25
_COSTLY_SHARE = 0.15  # of the objects, which have to be unfound for a threshold to matter


def other_images(evidence: Evidence, images: Ints) -> str:
    """The sentence for predictions that lie on hardly any label, or ""."""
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
    """The sentence for images whose predictions are all there twice, or ""."""
    images = predictions.image_of
    totals = np.bincount(images, minlength=len(data))
    twins = np.bincount(images[_has_twin(predictions)], minlength=len(data))
    repeated = np.flatnonzero((totals > 0) & (twins >= 0.9 * totals))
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


def display_threshold(data: Dataset, predictions: Predictions) -> str:
    """The sentence for predictions that were cut off at a score that costs AP, or ""."""
    scores = np.unique(predictions.score)
    if len(scores) < 2 * ENOUGH or not _DISPLAY_SCORE <= scores[0] < scores[-1] <= 1:
        return ""
    if scores[2] - scores[0] > (scores[-1] - scores[0]) / 4:  # they thin out by themselves
        return ""
    wanted = np.isin(data.image_of, predictions.covered) & ~(data.crowd | data.ignore)
    pairs = overlapping(data, predictions.image_of, predictions.boxes)
    found = pairs.object[pairs.iou >= ON_IT]
    wanted &= np.isin(data.classes, data.classes[found])  # it may not have been taught the others
    unfound = wanted & np.isin(np.arange(len(wanted)), found, invert=True)
    if unfound.sum() < max(ENOUGH, _COSTLY_SHARE * wanted.sum()):
        return ""
    return (
        f"No prediction has a score under {np.floor(scores[0] * 100 + 1e-6) / 100:g}, so they seem"
        " to be cut at a threshold for display. That lowers the AP, and hides what the model saw of"
        f" {counted(int(unfound.sum()), 'unfound object')}. Predict again, from a score of 0.001."
    )


def _has_twin(source: Dataset) -> Bools:
    """(N,) which boxes have another on their image with the same class, place and score."""
    scores = np.nan_to_num(source.score)
    order = np.lexsort((source.boxes.sum(axis=1), source.classes, source.image_of))
    columns = source.image_of, source.classes, source.boxes / _SAME_EDGE, scores / _SAME_SCORE
    is_same = (np.abs(np.diff(np.column_stack(columns)[order], axis=0)) < 1).all(axis=1)
    twins = np.zeros(len(order), bool)
    twins[order[1:][is_same]] = twins[order[:-1][is_same]] = True
    return twins

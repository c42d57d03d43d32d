"""Turns suspect labels into the cases of a review, in which one key accepts the prediction."""

from __future__ import annotations

import json
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from inspector.app.predictions.view import PredictionsView
from inspector.app.review.decisions import accepting
from inspector.app.review.queue import Case, review
from inspector.app.widgets.pictures import size_of
from inspector.checks.after_edits import rows_after_edits
from inspector.checks.finding import not_approved, rows_in
from inspector.datasets import Dataset
from inspector.evaluation import Evaluation, pictures, suspects, wording
from inspector.evaluation.matching import ON_IT
from inspector.evaluation.pairs import overlapping
from inspector.structures import boxes
from inspector.structures.polygons import ShapeKind

_ADVICE = "The dashed yellow box is the model's. It is often wrong too, so look first."


def review_suspects(view: PredictionsView, unedited: Evaluation) -> None:
    """Review the suspects of the unedited labels, so that no decision needs a new evaluation."""
    data = view.session.data
    cases = _cases(unedited, data, tuple(view.cases.value[1:2]))
    describe = partial(_case, unedited, data)
    review(view.session, cases, describe, view.case, partial(view.reviewing.set, False))


@lru_cache(maxsize=2)
def _cases(unedited: Evaluation, data: Dataset, kinds: tuple[str, ...]) -> pd.DataFrame:
    cases = suspects.with_codes(unedited.suspects)
    cases = cases[cases["kind"].isin(kinds or suspects.KINDS)].assign(original=cases["object"])
    if edited := data.edited:
        cases = rows_after_edits(edited, cases[~np.isin(rows_in(cases["object"]), edited.touched)])
        missing = cases[cases["object"].isna()]
        corners = unedited.predicted.boxes[rows_in(missing["prediction"])]
        pairs = overlapping(data, rows_in(missing["image"]), corners)
        is_added = edited.objects[pairs.object] >= len(edited.source.boxes)
        cases = cases.drop(missing.index[pairs.prediction[is_added & (pairs.iou >= ON_IT)]])
    return not_approved(data, cases)


def _case(unedited: Evaluation, data: Dataset, suspect: dict[Any, Any]) -> Case:
    kind, image, row, prediction = (suspect[k] for k in ("kind", "image", "object", "prediction"))
    title = wording.TITLES[kind]
    message = wording.disagreement(unedited, suspect["original"], prediction)
    if prediction is None:
        delete = accepting(data, kind, image, row, None, data.boxes[row])
        return Case(title, message, proposal=delete)
    predicted = unedited.predicted
    name = _present_name(data, suspect["label"])
    box = predicted.boxes[prediction]
    corners = predicted.corners(prediction) if unedited.rotated else None
    if corners is None:
        box = boxes.clip(box, np.array(size_of(data, image)))
    shape = keypoints = None
    if predicted.kinds[prediction] in (ShapeKind.POLYGON, ShapeKind.MASK):
        shape = json.loads(predicted.shape_texts(np.array([prediction]))[0])
    if predicted.keypoint_counts[prediction]:
        keypoints = predicted.keypoints(prediction)
    accept = accepting(data, kind, image, row, name, box, corners, shape, keypoints)
    return Case(
        title,
        message,
        _ADVICE,
        overlay=pictures.proposal_overlay(unedited, prediction),
        box=pictures.case_box(unedited, suspect["original"], prediction),
        proposal=accept if name or kind == suspects.BAD_BOX else None,
        likely=[name] if name else [],
    )


def _present_name(data: Dataset, label: object) -> str | None:
    """A class's name after the edits, or None if the model proposed no class."""
    if not isinstance(label, str):
        return None
    return data.edited.present_names.get(label, label) if data.edited else label

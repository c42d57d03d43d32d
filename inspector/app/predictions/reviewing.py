"""Suspect labels as the cases of a review, in which one key accepts the prediction."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from inspector.analysis.predictions import Evaluation, pictures, suspects, wording
from inspector.analysis.predictions.matching import ON_IT
from inspector.analysis.predictions.pairs import overlapping
from inspector.app.predictions.view import PredictionsView
from inspector.app.review.decisions import Decision, edit_of, placing
from inspector.app.review.queue import Case, review
from inspector.app.widgets.pictures import size_of
from inspector.checks.carried import carried_rows
from inspector.checks.finding import not_approved, rows_in
from inspector.datasets import Dataset
from inspector.structures import boxes

_ADVICE = "The dashed yellow box is the model's. It is often wrong too, so look first."


def review_suspects(view: PredictionsView, unedited: Evaluation) -> None:
    """The list stays that of the unedited labels, so that a decision costs no new evaluation."""
    data = view.session.data
    cases = _cases(unedited, data, tuple(view.cases.value[1:2]))
    describe = partial(_case, unedited, data)
    review(view.session, cases, describe, view.case, partial(view.reviewing.set, False))


@lru_cache(maxsize=2)
def _cases(unedited: Evaluation, data: Dataset, kinds: tuple[str, ...]) -> pd.DataFrame:
    cases = suspects.with_codes(unedited.suspects, unedited.predicted)
    cases = cases[cases["kind"].isin(kinds or suspects.KINDS)].assign(original=cases["object"])
    if edited := data.edited:
        cases = carried_rows(edited, cases[~np.isin(rows_in(cases["object"]), edited.touched)])
        own = cases[cases["object"].isna()]
        corners = unedited.predicted.boxes[rows_in(own["prediction"])]
        pairs = overlapping(data, rows_in(own["image"]), corners)
        is_added = edited.objects[pairs.object] >= len(edited.source.boxes)
        cases = cases.drop(own.index[pairs.prediction[is_added & (pairs.iou >= ON_IT)]])
    return not_approved(data, cases)


def _case(unedited: Evaluation, data: Dataset, suspect: dict[Any, Any]) -> Case:
    kind, image, row, prediction = (suspect[k] for k in ("kind", "image", "object", "prediction"))
    title = wording.TITLES[kind]
    message = wording.disagreement(unedited, suspect["original"], prediction)
    if prediction is None:
        delete = Decision("Accept: delete it", partial(edit_of, data, "delete", image, row))
        return Case(title, message, proposal=delete)
    predicted = unedited.predicted
    name = predicted.renamed_for(data)[predicted.classes[prediction]]
    box = predicted.boxes[prediction]
    corners = predicted.corners(prediction) if unedited.rotated else None
    if corners is None:
        box = boxes.clip(box, np.array(size_of(data, image)))
    accept = {
        suspects.MISSING: Decision(
            "Accept: add it", partial(placing, data, image, None, box, corners, name)
        ),
        suspects.BAD_BOX: Decision(
            "Accept the box", partial(placing, data, image, row, box, corners)
        ),
        suspects.WRONG_CLASS: Decision(
            "Accept the class", partial(edit_of, data, "relabel", image, row, label=name)
        ),
    }
    return Case(
        title,
        message,
        _ADVICE,
        overlay=pictures.proposal_overlay(unedited, prediction),
        box=pictures.case_box(unedited, suspect["original"], prediction),
        proposal=accept[kind],
        likely=[name],
    )

"""The crops beside a list or a chart: each a label, a prediction, or the two together."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import streamlit as st

from inspector.analysis.predictions import Evaluation, matching, pictures, wording
from inspector.app.navigation import go_to_viewer
from inspector.app.predictions import results
from inspector.app.predictions.view import PredictionsView
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.widgets.gallery import TILE_ASPECT, Thumbnail, gallery
from inspector.app.widgets.layout import dot, pager, panes, toolbar
from inspector.app.widgets.pictures import size_of, thumbnail
from inspector.app.widgets.text import literal
from inspector.visualization.paint import window_around

NOTHING = "nothing"  # in the confusion matrix

_A_PAGE = 8
_FAULTS = matching.MISSED, matching.WRONG_CLASS, matching.MISPLACED
_KEY = (
    f"{dot(pictures.LABEL_COLOR)} the label, {dot(pictures.PREDICTION_COLOR)} the prediction."
    " Click a crop for its whole image."
)

Pick = tuple[str, ...]


@contextmanager
def beside_crops(session: Session, result: Evaluation, width: int, default: Pick) -> Iterator[Pick]:
    """The side pane, and what is chosen in it."""
    view = PredictionsView(session)
    pick, (side, main) = tuple(view.cases.value) or default, panes(width)
    with side:
        yield pick
    title, cases = picked(result, pick)
    with main:
        with toolbar():
            st.subheader(literal(f"{title}: {len(cases):,}"), anchor=False, width="content")
            st.space("stretch")
            shown = cases.iloc[pager(view.page, len(cases), _A_PAGE)].to_dict("records")

        def open_case(position: int) -> None:
            if not view.path.value:  # Browse draws only the predictions that the address names
                view.path.set(str(results.source(session)))
            go_to_viewer(shown[position]["image"], shown[position]["object"])

        if shown:
            tiles = [_tile(result, case) for case in shown]
            gallery(tiles, key="cases", on_click=open_case, width=165)
        st.caption(_KEY if shown else "There are none at this threshold.")


@caches.until_edited(4)
def picked(result: Evaluation, pick: Pick) -> tuple[str, pd.DataFrame]:
    """A title, and a row a crop: image, object, prediction and word."""
    objects = result.objects.reset_index().rename(columns={"status": "word"})
    objects = objects.iloc[(-result.data.area[objects["object"]]).argsort(kind="stable")]
    if result.outcomes:  # those that the headline counts come first
        objects = objects.sort_values("outcome", kind="stable")
    unfound = objects[objects["word"].isin(_FAULTS)]
    predictions = result.predictions.reset_index().rename(columns={"status": "word"})
    predictions = predictions.sort_values("score", ascending=False, kind="stable")
    suspects = result.suspects.rename(columns={"kind": "word"})
    match pick:
        case "object", status if status in matching.OBJECT_STATUSES:
            return wording.TITLES[status], objects[objects["word"] == status]
        case "prediction", status if status in matching.PREDICTION_STATUSES:
            return wording.TITLES[status], predictions[predictions["word"] == status]
        case "outcome", outcome if result.outcomes:
            return f"Not found, and {outcome}", unfound[unfound["outcome"] == outcome]
        case "suspect", kind if kind in wording.TITLES:
            return wording.TITLES[kind], suspects[suspects["word"] == kind]
        case ("suspect",):
            return "Suspect labels", suspects
        case ("near", *label):
            near = predictions[predictions["word"] != matching.LOW_SCORE].iloc[::-1]
            return "Predictions, lowest score first", near[near["label"].isin(label) | (not label)]
        case "cell", label, predicted:
            cells = result.confusions
            both = (cells["label"].astype(str).fillna("") == label) & (
                cells["predicted"].astype(str).fillna("") == predicted
            )
            own = cells[both]
            labelled = objects[objects["object"].isin(own["object"][own["label"].notna()])]
            spare = predictions[predictions["prediction"].isin(own["prediction"])]
            return f"{label or NOTHING} as {predicted or NOTHING}", labelled if label else spare
    return "Not found", unfound


def _tile(result: Evaluation, case: dict[Any, Any]) -> Thumbnail:
    data, image, row, prediction = result.data, case["image"], case["object"], case["prediction"]
    box = pictures.case_box(result, row, prediction)
    note = wording.disagreement(result, row, prediction)
    return Thumbnail(
        thumbnail(data, image, window_around(box, size_of(data, image), TILE_ASPECT)),
        pictures.case_overlay(result, row, prediction),
        wording.TITLES[case["word"]],
        f"{note} · {case['outcome']}" if "outcome" in case else note,
        pictures.STATUS_COLORS.get(case["word"], ""),
    )

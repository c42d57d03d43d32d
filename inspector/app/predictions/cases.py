"""Shows the crops beside a list or a chart. Each has a label, a prediction, or both."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import streamlit as st

from inspector.app.navigation import go_to_viewer
from inspector.app.predictions import results
from inspector.app.predictions.view import PredictionsView
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.widgets.gallery import TILE_ASPECT, Thumbnail, gallery
from inspector.app.widgets.layout import dot, panes
from inspector.app.widgets.lists import page_of_cases
from inspector.app.widgets.pictures import size_of, thumbnail
from inspector.app.widgets.text import literal
from inspector.datasets.files import base_name
from inspector.evaluation import Evaluation, matching, pictures, wording
from inspector.evaluation.costs import CLASS_AND_BOX
from inspector.visualization.paint import window_around

NOTHING = "nothing"  # the confusion matrix's name for no label or no prediction

_CROPS_PER_PAGE = 6
_TILE_WIDTH = 200  # the smallest width in px; a narrow window shows one large crop per row
_FAULTS = matching.MISSED, matching.WRONG_CLASS, matching.MISPLACED
_KEY = (
    f"{dot(pictures.LABEL_COLOR)} the label, {dot(pictures.PREDICTION_COLOR)} the prediction."
    " Click a crop for its whole image."
)

Pick = tuple[str, ...]


@contextmanager
def beside_crops(
    session: Session, result: Evaluation, width: int, default: Pick, *, rigid: bool = False
) -> Iterator[Pick]:
    """Enter the side pane and yield the present pick, then draw that pick's crops beside it.

    A `rigid` pane keeps its `width` even in a narrow window.
    """
    view = PredictionsView(session)
    pick = tuple(view.cases.value) or default
    if rigid:
        with st.container(horizontal=True):
            side, main = st.container(width=width, gap="xsmall"), st.container(gap="xsmall")
    else:
        side, main = panes(width)
    with side:
        yield pick
    title, cases = picked(result, pick)
    with main:
        heading = literal(f"{title}: {len(cases):,}")
        shown = page_of_cases(heading, cases, view.page, _CROPS_PER_PAGE)[0].to_dict("records")

        def open_case(position: int) -> None:
            if not view.path.value:  # Browse draws predictions only if the address names them
                view.path.set(str(results.source(session)))
            go_to_viewer(shown[position]["image"], shown[position]["object"])

        if shown:
            tiles = [_tile(result, case) for case in shown]
            gallery(tiles, key="cases", on_click=open_case, width=_TILE_WIDTH)
        st.caption(_KEY if shown else "There are none at this threshold.")


@caches.until_edited(4)
def picked(result: Evaluation, pick: Pick) -> tuple[str, pd.DataFrame]:
    """Return a pick's title and its cases, as rows of image, object, prediction and `word`."""
    objects = result.objects.reset_index().rename(columns={"status": "word"})
    objects = objects.iloc[(-result.data.area[objects["object"]]).argsort(kind="stable")]
    if result.outcomes:  # put the undertrained first, as the headline counts them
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
        case "slice", title if title in (slices := result.slices().set_index("title")).index:
            return "Not found", unfound[unfound["object"].isin(slices["rows"][title])]
        case "class", label:
            return f"Not found, of {label}", unfound[unfound["label"] == label]
        case "image", image if image.isdecimal() and int(image) < len(result.data):
            wrong = predictions[predictions["word"].isin(matching.ERRORS)]
            spare = wrong[~wrong["prediction"].isin(unfound["prediction"].dropna())]
            errors = pd.concat([unfound.drop(columns="outcome", errors="ignore"), spare])
            return base_name(result.data.path(int(image))), errors[errors["image"] == int(image)]
        case "error", error if error in wording.ERROR_TITLES:
            return f"{wording.ERROR_TITLES[error]}, at any score", _errors(result, error)
        case ("near", *label):
            near = predictions[predictions["word"] != matching.LOW_SCORE].iloc[::-1]
            return "Predictions, lowest score first", near[near["label"].isin(label) | (not label)]
        case "cell", label, predicted:
            cells = result.confusions
            both = (cells["label"].astype("string").fillna("") == label) & (
                cells["predicted"].astype("string").fillna("") == predicted
            )
            cell = cells[both]
            labelled = objects[objects["object"].isin(cell["object"][cell["label"].notna()])]
            spare = predictions[predictions["prediction"].isin(cell["prediction"])]
            return f"{label or NOTHING} as {predicted or NOTHING}", labelled if label else spare
    return "Not found", unfound


def _errors(result: Evaluation, error: str) -> pd.DataFrame:
    """The cases behind one row of `error_costs`, the highest score first."""
    everything = result.at(-math.inf)
    if error == matching.MISSED:
        return picked(everything, ("object", error))[1]
    if error not in (matching.ON_NOTHING, CLASS_AND_BOX):
        return picked(everything, ("prediction", error))[1]
    spare = picked(everything, ("prediction", matching.ON_NOTHING))[1]
    is_near = spare["prediction"].isin(result.near_a_label())
    return spare[is_near == (error == CLASS_AND_BOX)]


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

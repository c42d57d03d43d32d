"""Shows what the failures have in common: slices, kinds of error, classes and images."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from inspector.app.predictions.cases import Pick, beside_crops
from inspector.app.predictions.view import PredictionsView
from inspector.app.state.session import Session
from inspector.app.state.work import long_work
from inspector.app.widgets import charts
from inspector.app.widgets.layout import table_size
from inspector.app.widgets.text import literal
from inspector.evaluation import Evaluation, wording

_WIDTH = 380  # px
_MAX_IMAGES = 200
_ROWS_IN_VIEW = 12


def in_common(session: Session, result: Evaluation) -> None:
    if result.is_misread:
        st.info("Mend the predictions first. Until then, their failures tell nothing of the model.")
        return
    parts = {
        "Slices": _slices,
        "Cost of errors": _costs,
        "AP by class": _classes,
        "Worst images": _images,
    }
    parts[PredictionsView(session).common.among(parts).buttons("Group by")](session, result)


def _slices(session: Session, result: Evaluation) -> None:
    slices = long_work("Looking for slices", result, lambda task: result.slices()).result
    if slices is None:
        return
    picks: list[Pick] = [("slice", title) for title in slices["title"]]
    with beside_crops(session, result, _WIDTH, picks[0] if picks else ("unfound",)) as chosen:
        for number, row in enumerate(wording.slice_table(slices).to_numpy().tolist()):
            title, objects, recall, interval, rest = row
            with st.container(gap=None):
                st.button(
                    literal(title),
                    key=f"slice-{number}",
                    type="primary" if picks[number] == chosen else "secondary",
                    on_click=partial(PredictionsView(session).cases.set, picks[number]),
                )
                st.text(
                    f"Recall {recall} ({interval}) of {objects} objects, and {rest} of the rest."
                )
        st.caption(wording.slices_note(result, slices))


def _costs(session: Session, result: Evaluation) -> None:
    costs = long_work("Weighing the errors", result.scope, lambda task: result.error_costs()).result
    if costs is not None:
        table = wording.cost_table(result).drop(columns="Count")
        _table(session, result, table, "error", costs["error"].tolist(), wording.COSTS_NOTE)


def _classes(session: Session, result: Evaluation) -> None:
    classes = wording.classes_by_loss(result)
    note = "The lowest AP first, and last the classes with too few objects to tell."
    table = wording.class_table(classes).drop(columns="AP50")
    _table(session, result, table, "class", classes["label"].tolist(), note)


def _images(session: Session, result: Evaluation) -> None:
    images = result.worst_images().head(_MAX_IMAGES)
    keys = images["image"].astype(str).tolist()
    _table(
        session,
        result,
        wording.image_table(result, images),
        "image",
        keys,
        "The most errors first.",
    )


def _table(
    session: Session,
    result: Evaluation,
    table: pd.DataFrame,
    kind: str,
    keys: Sequence[str],
    note: str,
) -> None:
    """Show a table beside crops. A click on a row picks (`kind`, that row's key)."""
    if not keys:
        st.caption("There are none.")
        return
    with beside_crops(session, result, _WIDTH, (kind, keys[0]), rigid=True):
        st.caption(f"{note} Click a row for its crops.")
        charts.table(
            table,
            f"common-{kind}",
            lambda row: PredictionsView(session).cases.set([kind, keys[row]]),
            **table_size(len(table), _ROWS_IN_VIEW),
        )

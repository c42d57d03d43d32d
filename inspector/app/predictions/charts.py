"""Draws the confusion matrix and the precision-recall curves. A click on either shows crops."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from inspector.app.predictions.cases import NOTHING, beside_crops
from inspector.app.predictions.view import PredictionsView
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.widgets import charts
from inspector.app.widgets.layout import table_size
from inspector.app.widgets.text import chart_text
from inspector.common.text import shortened
from inspector.evaluation import Evaluation, wording
from inspector.visualization.styles import class_color

_MAX_CLASSES = 18
_LONGEST_NAME = 12  # characters on an axis
_MAX_CURVES = 5
_RECALLS = np.linspace(0, 1, 101)
_ALL = "All classes"


def confusion_matrix(session: Session, result: Evaluation) -> None:
    counts, confusions = _matrix(result), _confusions(result)
    names = counts.index.tolist()
    titles = [chart_text(name or NOTHING) for name in names]
    hovers = [f"{label} as {predicted}" for label in titles for predicted in titles]
    figure = charts.clickable_heatmap(counts.to_numpy(), hovers, "times")
    # The colours follow the square root, or the right answers would outshine the confusions.
    texts = counts.astype(str).mask(counts == 0, "").to_numpy().tolist()
    shades = np.sqrt(counts.to_numpy()).tolist()
    figure.update_traces(z=shades, text=texts, texttemplate="%{text}", selector=0)
    short = [chart_text(shortened(name or NOTHING, _LONGEST_NAME)) for name in names]
    ticks = {"tickvals": list(range(len(names))), "ticktext": short, "tickfont": {"size": 11}}
    figure.update_traces(textfont={"size": 10}, selector=0)
    figure.update_xaxes(title="Predicted", tickangle=-70, **ticks)
    figure.update_yaxes(title="Labelled", **ticks)
    cases = PredictionsView(session).cases

    def choose(point: dict[str, Any]) -> None:
        row, column = divmod(int(point["customdata"]), len(names))
        cases.set(["cell", names[row], names[column]])

    with beside_crops(session, result, 400, ("object", "wrong-class"), rigid=True):
        charts.chart(figure, "confusions", height=420, on_click=choose)
        labelled, predicted = (confusions[side] for side in ("Labelled", "Predicted"))
        if not (labelled.isin(names) & predicted.isin(names)).all():
            st.caption(
                f"The chart has the commonest confusions. These are all {len(confusions):,}."
            )
            charts.table(
                confusions,
                "all-confusions",
                lambda row: cases.set(["cell", labelled[row], predicted[row]]),
                **table_size(len(confusions), 6),
            )
        elif len(result.scope.class_names) > _MAX_CLASSES:
            st.caption("All the confused classes, and the others with the most errors.")


def curves(session: Session, result: Evaluation) -> None:
    view, classes = PredictionsView(session), _classes(result)
    if classes.empty:
        st.caption("There is no object, so there is no curve.")
        return
    chosen = view.curve.among([_ALL, *classes["label"]])
    shown = classes["label"].head(_MAX_CURVES).tolist() if chosen.value == _ALL else [chosen.value]

    def choose(point: dict[str, Any]) -> None:
        name = shown[point["curve_number"]]
        score = result.curves.scores[point["point_index"], result.scope.class_names.index(name)]
        view.curve.set(name)
        view.min_score.set(math.floor(score * 1000) / 1000)

    with beside_crops(session, result, 440, ("near", *[chosen.value] * (chosen.value != _ALL))):
        charts.chart(_curves(result, shown), "curves", height=250, on_click=choose)
        st.caption("At an IoU of 0.5. Click a point to take its score as the threshold.")
        charts.table(
            wording.class_table(classes),
            "classes",
            lambda row: view.curve.set(classes["label"].iloc[row]),
            **table_size(len(classes), 5),
        )


@caches.until_edited(2)
def _classes(result: Evaluation) -> pd.DataFrame:
    return result.classes().sort_values("objects", ascending=False, kind="stable")


def _cells(result: Evaluation) -> pd.DataFrame:
    """The label and the predicted class of each case, with "" for nothing."""
    return result.confusions[["label", "predicted"]].astype("string").fillna("")


@caches.until_edited(2)
def _confusions(result: Evaluation) -> pd.DataFrame:
    """Count each pair of a labelled and another predicted class, the commonest first."""
    cells = _cells(result)
    confused = cells[(cells != "").all(axis=1) & (cells["label"] != cells["predicted"])]
    return (
        confused.value_counts().reset_index().set_axis(["Labelled", "Predicted", "Times"], axis=1)
    )


@caches.until_edited(2)
def _matrix(result: Evaluation) -> pd.DataFrame:
    """The confusion matrix, with a last row and column for nothing.

    If there are too many classes to show, the confused ones are kept.
    """
    cells = _cells(result)
    confused = _confusions(result)[["Labelled", "Predicted"]].to_numpy().ravel()
    errors = cells[cells["label"] != cells["predicted"]].stack().value_counts()
    ranked = dict.fromkeys([*confused, *errors.index, *cells["label"].unique()])
    names = [*sorted([name for name in ranked if name][:_MAX_CLASSES]), ""]
    counts = pd.crosstab(cells["label"], cells["predicted"])
    return counts.reindex(index=names, columns=names, fill_value=0)


def _curves(result: Evaluation, names: list[str]) -> go.Figure:
    figure = go.Figure()
    for name in names:
        at = result.scope.class_names.index(name)
        precision, scores = result.curves.precision[:, at], result.curves.scores[:, at]
        reached = precision > 0
        figure.add_scatter(
            x=_RECALLS[reached].tolist(),
            y=precision[reached].tolist(),
            customdata=scores[reached].tolist(),
            name=chart_text(name),
            mode="lines+markers",
            marker={"size": np.where(scores[reached] >= result.min_score, 5, 2).tolist()},
            line={"color": class_color(result.data, name)},
            hovertemplate="recall %{x:.0%}, precision %{y:.0%}<br>from score %{customdata:.2f}",
        )
    axis = {"range": [0, 1.03], "tickformat": ".0%"}
    figure.update_xaxes(title="Recall", **axis)
    return figure.update_yaxes(title="Precision", **axis).update_layout(showlegend=True)

"""Charts keypoints, angles and shares of pixels, for the datasets that have them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from inspector.app.navigation import go_to_browse
from inspector.app.overview.classes import BARS_PER_PAGE, ticks
from inspector.app.state import caches
from inspector.app.widgets.charts import ACCENT, MUTED, chart, whole_ticks
from inspector.app.widgets.text import chart_text, literal
from inspector.curation import statistics
from inspector.curation.selection import Filters
from inspector.datasets import Dataset
from inspector.visualization.styles import SIDE_STYLES, class_color

_DEGREES_PER_BAR = 10
_MAX_SKELETONS = 6

_keypoint_counts = caches.until_edited(4)(statistics.keypoint_counts)
_pixel_shares = caches.until_edited(4)(statistics.pixel_shares)


def keypoints(data: Dataset) -> None:
    counts = _keypoint_counts(data)
    largest = counts.groupby("label")["objects"].first().nlargest(_MAX_SKELETONS)
    for number, name in enumerate(largest.index):
        with st.container(border=True):
            st.subheader(
                f"Keypoints of {literal(name)}",
                help="How often each point is labelled. Click a bar for the objects that have it.",
            )
            _keypoint_bars(data, name, counts[counts["label"] == name], f"keypoints-{number}")
            if data.skeletons[name].mirror is None:
                st.caption(
                    "Which points mirror each other is unknown. Name them left and right, or give"
                    " `flip_idx`, so that a flipped image can be learned from."
                )


def angles(data: Dataset) -> None:
    if not data.has_rotated:
        return
    edges = np.arange(-90, 91, _DEGREES_PER_BAR)
    degrees = statistics.angles(data)[~statistics.regions(data)]
    counts, _ = np.histogram(degrees[~np.isnan(degrees)], edges)
    figure = go.Figure(layout={"bargap": 0.1, "yaxis_title": "rotated boxes"})
    figure.add_bar(
        x=(edges[:-1] + _DEGREES_PER_BAR / 2).tolist(),
        y=counts.tolist(),
        hovertext=[f"{low}° to {low + _DEGREES_PER_BAR}°" for low in edges[:-1]],
        hovertemplate="<b>%{hovertext}</b><br>%{y:,} rotated boxes<extra></extra>",
        marker_color=ACCENT,
    )
    figure.update_xaxes(dtick=30, tick0=0, ticksuffix="°", range=[-92, 92])
    figure.update_yaxes(**whole_ticks(counts.max()))

    def show(point: dict[str, Any]) -> None:
        low, high = edges[point["point_index"] :][:2].tolist()
        go_to_browse(Filters(min_angle=low, max_angle=high, crowd="without"), show="objects")

    with st.container(border=True):
        st.subheader(
            "Angle", help="The angle of a rotated box's long side, clockwise from horizontal."
        )
        chart(figure, "angles", height=190, on_click=show)


def pixels(data: Dataset) -> None:
    if (shares := _pixel_shares(data)).empty:
        return
    shown = shares.head(BARS_PER_PAGE)
    names, is_class = shown["label"].tolist(), shown["is_class"].tolist()
    colors = [
        class_color(data, n) if is_one else MUTED for n, is_one in zip(names, is_class, strict=True)
    ]
    figure = go.Figure(layout={"yaxis_title": "of all pixels"})
    figure.add_bar(
        y=shown["share"].tolist(),
        marker_color=colors,
        text=[f"{share:.1%}" if share >= 0.001 else f"{share:.3%}" for share in shown["share"]],
        textposition="outside",
        cliponaxis=False,
        hovertext=list(map(chart_text, names)),
        hovertemplate="<b>%{hovertext}</b><br>%{text} of all pixels<extra></extra>",
    )
    figure.update_xaxes(**ticks(names), range=[-0.5, max(len(names), 8) - 0.4])
    figure.update_yaxes(tickformat=".0%", range=[0, shown["share"].max() * 1.15])

    def show(point: dict[str, Any]) -> None:
        if is_class[point["point_index"]]:
            go_to_browse(Filters(label=(names[point["point_index"]],)))

    with st.container(border=True):
        st.subheader("Share of pixels", help="Void pixels are left out of the loss.")
        chart(figure, "pixels", height=230, on_click=show)


def _keypoint_bars(data: Dataset, name: str, counts: pd.DataFrame, key: str) -> None:
    points = counts["keypoint"].tolist()
    colors = [SIDE_STYLES[side].color if side else ACCENT for side in data.skeletons[name].sides]
    figure = go.Figure(layout={"barmode": "stack", "yaxis_title": "of the objects"})
    for mark, shape in ("visible", ""), ("hidden", "/"):
        figure.add_bar(
            y=(counts[mark] / counts["objects"]).tolist(),
            name=mark,
            marker={"color": colors, "pattern": {"shape": shape, "solidity": 0.45, "size": 6}},
            hovertext=[
                f"<b>{chart_text(point)}</b><br>{mark} in {count:,} of {total:,}"
                for point, count, total in zip(points, counts[mark], counts["objects"], strict=True)
            ],
            hoverinfo="text",
        )
    figure.update_xaxes(**(ticks(points) if len(points) <= BARS_PER_PAGE else {}))
    figure.update_xaxes(range=[-0.5, max(len(points), 8) - 0.4])
    figure.update_yaxes(tickformat=".0%", range=[0, 1.02])
    figure.update_layout(
        legend={"itemclick": False, "itemdoubleclick": False, "traceorder": "normal"}
    )

    def show(point: dict[str, Any]) -> None:
        wanted = points[point["point_index"]]
        go_to_browse(Filters(label=(name,), keypoint=wanted, crowd="without"), show="objects")

    chart(figure, key, height=240, on_click=show)

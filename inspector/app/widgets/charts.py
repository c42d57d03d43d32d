"""Shows charts and tables in one style, and reports clicks on them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from inspector.structures.arrays import Array

ACCENT = "#3d8bf2"
MUTED = "#9aa0a6"
# The colours run from transparent to solid, so an empty cell suits both themes.
DENSITY = [[0, "rgba(61,139,242,0.06)"], [0.5, "rgba(61,139,242,0.7)"], [1, "#8f5cf0"]]


def chart(
    figure: go.Figure,
    key: str,
    *,
    height: int = 260,
    on_click: Callable[[dict[str, Any]], None] | None = None,
    on_select: Callable[[list[dict[str, Any]]], None] | None = None,
) -> None:
    """Show a Plotly figure.

    `on_click` gets the clicked bar or marker. Alternatively, `on_select` gets the points in a
    dragged box. A point has `x`, `y`, `curve_number`, `point_index` and any `customdata`.
    """
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 8, "t": 8, "b": 0},
        legend={"orientation": "h", "yanchor": "bottom", "y": 1, "x": 0, "title": None},
        dragmode="select" if on_select else False,
        barcornerradius=2,
    )

    def react() -> None:
        if points := st.session_state[key]["selection"]["points"]:
            if on_select:
                on_select(points)
            elif on_click:
                on_click(points[0])

    st.plotly_chart(
        figure,
        key=key,
        height=height,
        on_select=react if on_click or on_select else "ignore",
        selection_mode=("points", "box") if on_select else "points",
        config={"displayModeBar": False},
    )


def lasso_chart(
    figure: go.Figure, key: str, on_lasso: Callable[[Array], None], height: int
) -> None:
    """Show a scatter plot. `on_lasso` gets the (V, 2) corners of an outline that is drawn on it."""
    figure.update_layout(
        height=height,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        legend={"orientation": "h", "yanchor": "top", "y": 0, "x": 0, "itemsizing": "constant"},
        dragmode="lasso",
    )

    def react() -> None:
        if lassos := st.session_state[key]["selection"]["lasso"]:
            on_lasso(np.column_stack([lassos[-1]["x"], lassos[-1]["y"]]))

    config = {"displayModeBar": False, "scrollZoom": True}
    st.plotly_chart(
        figure, key=key, height=height, on_select=react, selection_mode="lasso", config=config
    )


def whole_ticks(highest: float) -> dict[str, Any]:
    """Options for an axis of counts, which would otherwise have ticks between whole numbers."""
    return {"tickformat": ",d", "dtick": 1 if highest < 8 else None}


def table(frame: pd.DataFrame, key: str, on_click: Callable[[int], None], **options: Any) -> None:
    """Show a table. A click on any cell calls `on_click` with that row's position in `frame`."""

    def react() -> None:
        if cells := st.session_state[key]["selection"]["cells"]:
            on_click(int(cells[0][0]))

    st.dataframe(
        frame, key=key, hide_index=True, on_select=react, selection_mode="single-cell", **options
    )


def clickable_heatmap(counts: Array, hovers: Sequence[str], unit: str) -> go.Figure:
    """Make a heat map of (rows, columns) counts. A click's `customdata` is the cell's number.

    Cells are numbered row by row from the top, as in `hovers`. Plotly cannot select a heat map's
    cells, so an invisible marker lies on each one that is not empty.
    """
    cells = np.flatnonzero(counts)
    rows, columns = np.divmod(cells, counts.shape[1])
    figure = go.Figure(layout={"hoverdistance": 12})
    figure.add_heatmap(
        z=counts.tolist(),
        zmin=0,
        colorscale=DENSITY,
        showscale=False,
        hoverinfo="skip",
        xgap=1,
        ygap=1,
    )
    figure.add_scatter(
        x=columns.tolist(),
        y=rows.tolist(),
        customdata=cells.tolist(),
        text=[
            f"<b>{hovers[cell]}</b><br>{counts.flat[cell]:,.0f} {unit}" for cell in cells.tolist()
        ],
        hoverinfo="text",
        mode="markers",
        marker={"size": 16, "symbol": "square", "color": "rgba(0,0,0,0)"},
    )
    bare = {"showgrid": False, "zeroline": False}
    figure.update_xaxes(range=[-0.5, counts.shape[1] - 0.5], **bare)
    return figure.update_yaxes(range=[counts.shape[0] - 0.5, -0.5], **bare)

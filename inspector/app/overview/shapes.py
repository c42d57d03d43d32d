"""Charts the sizes, aspect ratios and positions of the boxes, and the images' sizes."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from msgspec.structs import replace

from inspector.app.navigation import go_to_browse
from inspector.app.state import caches
from inspector.app.widgets.charts import ACCENT, chart, clickable_heatmap, whole_ticks
from inspector.common.text import counted
from inspector.curation import statistics
from inspector.curation.histograms import GRID_SIDE, Histogram, cell_place, grid_cells
from inspector.curation.selection import Filters
from inspector.datasets import Dataset
from inspector.structures.arrays import Ints

MAX_IMAGE_SIZES = 1500

_HEIGHT = 190


class _Shapes(NamedTuple):
    size: Histogram
    aspect: Histogram
    cell: Ints


def boxes(data: Dataset) -> None:
    shapes = _shapes(data)
    if not len(shapes.cell):
        return
    size, aspect, position = st.columns([3, 3, 2], border=True)
    with size:
        st.subheader("Box size", help="The square root of a box's area, in the image's pixels.")
        _octaves(shapes.size, "size", lambda value: f"{value:.4g} px")
    with aspect:
        st.subheader(
            "Aspect ratio",
            help="Width divided by height. For a rotated box, long side divided by short.",
        )
        _octaves(shapes.aspect, "aspect", _ratio)
    with position:
        st.subheader("Box centres")
        _positions(shapes)


def images(data: Dataset) -> None:
    left, right = st.columns(2, border=True)
    with left:
        st.subheader("Objects per image")
        _objects_per_image(_crowding(data))
    with right:
        st.subheader("Image sizes")
        _image_sizes(data)


def _octaves(histogram: Histogram, name: str, write: Callable[[float], str]) -> None:
    edges = np.log2(histogram.edges)
    spans = [f"{write(low)} to {write(high)}" for low, high in pairwise(histogram.edges.round(3))]
    figure = _bars((edges[:-1] + edges[1:]) / 2, histogram, spans, "objects")
    first, last = int(np.floor(edges[0])), int(np.ceil(edges[-1]))
    stride = (last - first) // 7 + 1
    ticks = [tick for tick in range(first, last + 1) if tick % stride == 0]
    figure.update_xaxes(
        tickvals=ticks,
        ticktext=[write(2.0**tick) for tick in ticks],
        range=[first - 0.3, last + 0.3],
    )

    def show(point: dict[str, Any]) -> None:
        bar = point["point_index"]
        ends = {
            f"min_{name}": histogram.edges.item(bar),
            f"max_{name}": histogram.edges.item(bar + 1),
        }
        go_to_browse(replace(Filters(crowd="without"), **ends), show="objects")

    chart(figure, name, height=_HEIGHT, on_click=show)


def _positions(shapes: _Shapes) -> None:
    counts = np.bincount(shapes.cell[shapes.cell >= 0], minlength=GRID_SIDE**2)
    places = [cell_place(cell) for cell in range(GRID_SIDE**2)]
    figure = clickable_heatmap(counts.reshape(GRID_SIDE, GRID_SIDE), places, "objects")
    figure.update_xaxes(visible=False)
    figure.update_yaxes(visible=False)

    def show(point: dict[str, Any]) -> None:
        go_to_browse(Filters(cell=point["customdata"]), show="objects")

    chart(figure, "positions", height=_HEIGHT, on_click=show)


def _objects_per_image(histogram: Histogram) -> None:
    edges = histogram.edges.astype(int)
    spans = [
        f"{low} to {high - 1} objects" if high - low > 1 else counted(low, "object")
        for low, high in pairwise(edges.tolist())
    ]
    figure = _bars((edges[:-1] + edges[1:] - 1) / 2, histogram, spans, "images")
    figure.update_xaxes(title="objects", dtick=1 if edges[-1] < 12 else None)

    def show(point: dict[str, Any]) -> None:
        bar = point["point_index"]
        go_to_browse(Filters(min_objects=edges.item(bar), max_objects=edges.item(bar + 1)))

    chart(figure, "crowding", height=_HEIGHT + 20, on_click=show)


def _image_sizes(data: Dataset) -> None:
    sizes = _sizes(data).head(MAX_IMAGE_SIZES)
    radii = 7 + 22 * np.sqrt(sizes["images"] / sizes["images"].max())
    figure = go.Figure()
    figure.add_scatter(
        x=sizes["width"].tolist(),
        y=sizes["height"].tolist(),
        text=[counted(count, "image") for count in sizes["images"]],
        mode="markers",
        marker={"size": radii.tolist(), "color": ACCENT, "opacity": 0.6, "line_width": 0},
        hovertemplate="<b>%{x} × %{y}</b><br>%{text}<extra></extra>",
    )
    figure.update_xaxes(title="width", range=[0, sizes["width"].max() * 1.12 + 1])
    figure.update_yaxes(title="height", range=[0, sizes["height"].max() * 1.2 + 1])

    def show(point: dict[str, Any]) -> None:
        go_to_browse(Filters(image_width=point["x"], image_height=point["y"]))

    chart(figure, "image-sizes", height=_HEIGHT + 20, on_click=show)


def _bars(middles: Any, histogram: Histogram, spans: list[str], unit: str) -> go.Figure:
    figure = go.Figure(layout={"bargap": 0.1, "yaxis_title": unit})
    figure.add_bar(
        x=middles.tolist(),
        y=histogram.counts.tolist(),
        width=0.22 if len(spans) == 1 else None,
        hovertext=spans,
        hovertemplate=f"<b>%{{hovertext}}</b><br>%{{y:,}} {unit}<extra></extra>",
        marker_color=ACCENT,
    )
    return figure.update_yaxes(**whole_ticks(histogram.counts.max()))


def _ratio(aspect: float) -> str:
    return f"{aspect:.3g}:1" if aspect >= 1 else f"1:{1 / max(aspect, 1e-3):.3g}"


@caches.until_edited(4)
def _shapes(data: Dataset) -> _Shapes:
    table = statistics.box_shapes(data)
    table = table[np.isfinite(table["size"] * table["aspect"]) & (table["aspect"] > 0)]
    size, aspect, x, y = (table[name].to_numpy() for name in ("size", "aspect", "x", "y"))
    histograms = Histogram.by_octave(size), Histogram.by_octave(aspect)
    return _Shapes(*histograms, grid_cells(x, y))


@caches.until_edited(4)
def _crowding(data: Dataset) -> Histogram:
    return Histogram.of_counts(statistics.objects_per_image(data))


@caches.until_edited(4)
def _sizes(data: Dataset) -> pd.DataFrame:
    return statistics.image_sizes(data)

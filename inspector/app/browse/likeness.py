"""Browsing by likeness: the neighbours of one object or image, and the map with its lasso."""

from __future__ import annotations

import re

import cv2
import numpy as np
import plotly.graph_objects as go
import streamlit as st

from inspector.app.browse.view import BrowseView
from inspector.app.state import caches, content, opened
from inspector.app.state.work import long_work
from inspector.app.widgets.charts import MUTED, lasso_chart
from inspector.app.widgets.gallery import gallery, object_tiles
from inspector.app.widgets.text import chart_text
from inspector.checks.balance import training_images
from inspector.curation.selection import Filters, Selection
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.embeddings import neighbours
from inspector.embeddings.neighbours import MAP_SIDE
from inspector.embeddings.result import Embeddings
from inspector.embeddings.vectors import sample_of
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.visualization.styles import class_color

SIMILAR_COUNT = 24

_MOST_POINTS = 100_000  # that are drawn; the lasso also takes those that are not
_MOST_IN_SVG = 2000  # more points need WebGL
_MOST_COLORS = 20
_SPLIT_COLORS = "#3d8bf2", "#e69f00", "#2ecc8f", "#d96be8", "#f0524f"


def show_similar(view: BrowseView) -> None:
    """Turn from the viewer to the gallery of what looks like its selected object, or its image."""
    data, place = view.session.data, view.session.place
    row = opened.original_object(data, place.object)
    view.clear()
    view.set_filters(Filters())
    view.show.set("images" if row is None else "objects")
    view.like.set(opened.original(data, place.image)[1] if row is None else row)


def places_of(view: BrowseView, found: Embeddings) -> Floats | None:
    """(N, 2) where each of the dataset's objects or images is on the map, once that is made."""
    of_objects = view.of_objects
    places = long_work(
        "Laying out the map",
        (found.data, of_objects),
        lambda _: neighbours.in_square(found.map(of_objects)),
    ).result
    if places is None:
        return None
    rows = neighbours.embedded_rows(found, view.session.data, of_objects)
    return np.where((rows == NO_ROW)[:, None], np.nan, places[rows])


def similar_rows(view: BrowseView, found: Embeddings, rows: Ints) -> Ints:
    """The `rows` that look most like the one that the view names, the nearest first."""
    data, vectors, like = view.session.data, found.vectors(view.of_objects), view.like.value
    if like is None or like >= len(vectors):
        return rows[:0]
    among = np.zeros(len(data.boxes) if view.of_objects else len(data), bool)
    among[rows] = True
    count = view.like_count.value or SIMILAR_COUNT
    return neighbours.most_alike(found, data, view.of_objects, vectors[like], among, count)


def lassoed_rows(view: BrowseView, places: Floats, rows: Ints) -> Ints:
    """The `rows` that lie within the view's lasso. With no lasso, all of them."""
    corners = np.array(re.findall(r"(\d{1,4})-(\d{1,4})", view.lasso.value), int)
    return rows[neighbours.inside(places[rows], corners)] if len(corners) > 2 else rows


def narrowed(selection: Selection, rows: Ints, of_objects: bool) -> Selection:
    """The part of a selection that is these objects or images."""
    data = selection.data
    images = np.zeros(len(data), bool)
    images[data.image_of[rows] if of_objects else rows] = True
    objects = selection.objects & images[data.image_of]
    if of_objects:
        objects &= np.isin(np.arange(len(objects)), rows)
    return Selection(data, images, objects)


def likeness_map(view: BrowseView, places: Floats, rows: Ints) -> None:
    """Draw the `rows` at their `places`. A lasso narrows the gallery to what it holds."""
    found, data = content.known(view.session), view.session.data
    assert found
    rows = sample_of(rows[~np.isnan(places[rows, 0])], _MOST_POINTS)
    colouring = view.colour.buttons("Colour by", format_func=str.capitalize)
    figure = go.Figure()
    scatter = go.Scatter if len(rows) <= _MOST_IN_SVG else go.Scattergl
    size = 7 if len(rows) <= _MOST_IN_SVG else 3
    for name, color, members in _groups(found, data, view.of_objects, colouring, rows):
        x, y = places[members].astype(np.float32).T
        marker, title = {"color": color, "size": size}, chart_text(name)
        figure.add_trace(
            scatter(x=x, y=y, name=title, mode="markers", marker=marker, hoverinfo="name")
        )
    axis = {"visible": False, "range": [-0.03 * MAP_SIDE, 1.03 * MAP_SIDE]}
    figure.update_layout(xaxis=axis, yaxis=axis, showlegend=True, hoverlabel={"namelength": -1})

    def keep(outline: Floats) -> None:
        corners = cv2.approxPolyDP(outline.clip(0, MAP_SIDE).round().astype(np.int32), 2, True)
        view.lasso.set("_".join(f"{x}-{y}" for x, y in corners.reshape(-1, 2).tolist()))

    lasso_chart(figure, f"map-{view.show.value}-{bool(view.lasso.value)}", keep, height=520)
    st.caption("Things that look alike lie together. Draw around some to see them.")


def nearest_in_training(view: BrowseView, row: int) -> None:
    """The training objects that look most like one that a model missed."""
    session, data = view.session, view.session.data
    st.markdown("**Nearest training objects**")
    if not (found := content.offered(session)):
        return
    if (embedded := neighbours.embedded_rows(found, data, True)[row]) != NO_ROW:
        among = _training_images(data)[data.image_of] & (data.image_of != data.image_of[row])
        rows = neighbours.most_alike(found, data, True, found.vectors(True)[embedded], among, 4)
        tiles = object_tiles(data, rows)
        gallery(tiles, key="nearest", columns=2, on_click=lambda at: session.show_object(rows[at]))


def _groups(
    found: Embeddings, data: Dataset, of_objects: bool, colouring: str, rows: Ints
) -> list[tuple[str, str, Ints]]:
    """The legend's entries: a name, a colour, and the rows that have it."""
    codes: Ints
    if colouring == "suspicion":
        names = ["Not in doubt", "Suspect", "Very suspect"]
        colors = [MUTED, "#e69f00", "#e5484d"]
        codes = np.digitize(neighbours.suspicions(found, data, of_objects), [0.5, 0.8])
    elif colouring == "split":
        image_codes, splits = data.images["split"].factorize()
        names = [split or "No split" for split in splits]
        colors = [_SPLIT_COLORS[at % len(_SPLIT_COLORS)] for at in range(len(names))]
        codes = image_codes[data.image_of] if of_objects else image_codes
    else:
        names = [*data.class_names, "No objects"]
        colors = [*(class_color(data, name) for name in data.class_names), MUTED]
        codes = data.classes if of_objects else _main_classes(data)
    counts = np.bincount(codes[rows])
    common = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_COLORS)]
    groups = [(names[code], colors[code], rows[codes[rows] == code]) for code in common.tolist()]
    others = rows[~np.isin(codes[rows], common)]
    return [("Others", MUTED, others), *groups] if len(others) else groups


@caches.until_edited(1)
def _main_classes(data: Dataset) -> Ints:
    """(I,) the class of each image's largest object, or one past the last class."""
    classes, order = np.full(len(data), len(data.class_names)), np.argsort(boxes.areas(data.boxes))
    classes[data.image_of[order]] = data.classes[order]
    return classes


_training_images = caches.until_edited(1)(training_images)

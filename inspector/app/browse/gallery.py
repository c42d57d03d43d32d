"""Shows the images or objects that pass the filters, a page at a time."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inspector.app import export
from inspector.app.browse.filters import chips
from inspector.app.browse.likeness import likeness_map
from inspector.app.browse.results import find
from inspector.app.browse.view import BrowseView
from inspector.app.review import bulk
from inspector.app.state.view import bound
from inspector.app.widgets.ahead import direction, note_step
from inspector.app.widgets.errors import boundary, show_empty
from inspector.app.widgets.gallery import (
    Thumbnail,
    gallery,
    gallery_ahead,
    image_tiles,
    object_tiles,
)
from inspector.app.widgets.terms import object_count
from inspector.common.text import counted
from inspector.curation.selection import Filters, Selection
from inspector.curation.spreadsheets import table_bytes
from inspector.structures.arrays import Ints

PAGE_SIZE = 24

_BESIDE_THE_MAP = 110  # a tile's smallest width beside the map, in px
# (most results, width in px): a few results get larger tiles.
_TILE_WIDTHS = (6, 320), (8, 240), (15, 195), (math.inf, 170)


def results(view: BrowseView, bar: DeltaGenerator) -> None:
    row = st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="tally")
    found = None
    with st.container(key="work-browse"), boundary():
        found = find(view)
    with row:
        tally = st.container(width="content")
        chips(view, found.picked if found else None)
        st.space("stretch")
        pager = st.container(width=300, horizontal_alignment="right")
    if found is None:
        return
    selection, rows, _, on_map = found
    with bar:
        bulk.menu(view.session, selection, view.filters)
        export.menu(view.session, selection=selection)
        _list_download(selection, view.of_objects)
    tally.markdown(_tally(selection, view.of_objects))
    if on_map:
        left, right = st.columns(2)
        with left:
            likeness_map(view, *on_map)
        with right:
            if len(rows):
                _page(view, selection, rows, pager, _BESIDE_THE_MAP)
    elif len(rows):
        _page(view, selection, rows, pager)
    elif selection.images.any():
        show_empty("These images have no objects. Show **Images** to see them.")
    else:
        show_empty("Nothing passes all of these filters. Remove one of them, or clear them all.")
        st.button("Clear the filters", on_click=view.set_filters, args=(Filters(),))


def _page(
    view: BrowseView, selection: Selection, rows: Ints, pager: DeltaGenerator, width: int = 0
) -> None:
    session, pages = view.session, math.ceil(len(rows) / PAGE_SIZE)
    page = min(view.page.value or 1, pages)
    shown = rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE].tolist()

    def tiles_of(number: int) -> list[Thumbnail]:
        on_page = rows[(number - 1) * PAGE_SIZE : number * PAGE_SIZE].tolist()
        if view.of_objects:
            return object_tiles(session.data, on_page)
        return image_tiles(session.data, on_page, selection.objects)

    def turn_to(number: int) -> None:
        note_step("gallery", number - page)
        view.page.set(min(max(number, 1), pages))

    def look_at(position: int) -> None:
        (session.show_object if view.of_objects else session.show_image)(shown[position])
        view.mode.set("image")

    if pages > 1:
        pager.pagination(pages, **bound("browse-page", page, turn_to))
    current = session.place.object if view.of_objects else session.place.image
    gallery(
        tiles_of(page),
        key="gallery",
        width=width or next(wide for most, wide in _TILE_WIDTHS if len(rows) <= most),
        marked=shown.index(current) if current in shown else None,
        on_click=look_at,
        on_step=lambda steps: turn_to(page + steps),
    )
    if 1 <= (following := page + direction("gallery")) <= pages:
        gallery_ahead(tiles_of(following), key="gallery")


def _list_download(selection: Selection, of_objects: bool) -> None:
    name = "objects" if of_objects else "images"
    st.download_button(
        "",
        lambda: table_bytes(_listing(selection, of_objects), "csv"),
        f"{name}.csv",
        "text/csv",
        key="list-csv",
        help=f"Download the list of these {name} as CSV",
        icon=":material/download:",
        on_click="ignore",
    )


def _listing(selection: Selection, of_objects: bool) -> pd.DataFrame:
    data = selection.data
    if not of_objects:
        return data.images[selection.images].reset_index(names="image")
    objects = data.objects[selection.objects].reset_index(names="object")
    return objects.assign(path=data.images["path"].array.take(objects["image"].to_numpy()))


def _tally(selection: Selection, of_objects: bool) -> str:
    images = counted(int(np.count_nonzero(selection.images)), "image")
    objects = object_count(selection.data, selection.objects)
    return f"**{objects}** on {images}" if of_objects else f"**{images}** with {objects}"

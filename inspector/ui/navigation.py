"""The pages, and the ways from one to another. Each `go_to` works in a callback too."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NoReturn

import msgspec
import streamlit as st

from inspector.analysis.selection import Filters
from inspector.core.arrays import Ints
from inspector.pipeline.links import in_query
from inspector.ui.launch import APP_ROOT
from inspector.ui.state.session import current

PAGES = {
    "overview": ":material/dashboard:",
    "browse": ":material/photo_library:",
    "augment": ":material/tune:",
    "targets": ":material/my_location:",
    "coverage": ":material/donut_large:",
    "health": ":material/monitor_heart:",
    "loader": ":material/stacks:",
}
_OF_BROWSE = *Filters.__struct_encode_fields__, "page", "sort", "view"


@dataclass(frozen=True, eq=False)
class Picked:
    """The objects that a view has in hand. `title` is shown literally."""

    title: str
    objects: Ints


def pages() -> list[st.Page]:
    return [
        st.Page(APP_ROOT / "pages" / f"{name}.py", title=name.title(), icon=icon)
        for name, icon in PAGES.items()
        if (APP_ROOT / "pages" / f"{name}.py").exists()
    ]


def go_to(page: str) -> NoReturn:
    st.switch_page(APP_ROOT / "pages" / f"{page}.py", query_params=current().address.query())


def go_to_browse(filters: Filters | None = None, **options: str) -> NoReturn:
    """The gallery under these filters alone. The option `show="objects"` gives crops."""
    current().extras = in_query(msgspec.to_builtins(filters or Filters()) | options)
    go_to("browse")


def go_to_pick(view: str, **options: str) -> NoReturn:
    """Crops of what one of `browse.state.PICKS` has in hand.

    The link keeps that view's options and not the rows, of which there may be a million.
    """
    session = current()
    kept = {name: own for name, own in session.extras.items() if name not in _OF_BROWSE}
    session.extras = kept | in_query({"among": view, "show": "objects", **options})
    go_to("browse")


def go_to_viewer(image: int, object: int | None = None) -> NoReturn:
    """One image in Browse's viewer, with one of its objects selected."""
    session = current()
    session.show_image(image)
    session.place.object = None if object is None else int(object)
    session.extras = {"view": ["image"]}
    go_to("browse")


def go_to_targets(
    object: int, image: int | None = None, epoch: int | None = None, copy: int = 0
) -> NoReturn:
    """An object's locations. `image` is the sample it appeared in, if a mosaic moved it."""
    session = current()
    session.show_image(session.data.image_of[object] if image is None else image, copy)
    session.place.object = int(object)
    session.place.epoch = session.place.epoch if epoch is None else int(epoch)
    go_to("targets")

"""The pages, and the ways from one to another. Each `go_to` works in a callback too."""

from __future__ import annotations

from typing import NoReturn

import numpy as np
import streamlit as st
from numpy.typing import ArrayLike

from inspector.ui.launch import APP_ROOT
from inspector.ui.state import Picked, current

PAGES = {
    "overview": ":material/dashboard:",
    "browse": ":material/photo_library:",
    "augment": ":material/tune:",
    "targets": ":material/my_location:",
    "coverage": ":material/donut_large:",
    "health": ":material/monitor_heart:",
    "loader": ":material/stacks:",
}


def pages() -> list[st.Page]:
    return [
        st.Page(APP_ROOT / "pages" / f"{name}.py", title=name.title(), icon=icon)
        for name, icon in PAGES.items()
        if (APP_ROOT / "pages" / f"{name}.py").exists()
    ]


def go_to(page: str) -> NoReturn:
    st.switch_page(APP_ROOT / "pages" / f"{page}.py", query_params=current().address.query())


def go_to_browse(**filters: str | list[str]) -> NoReturn:
    """The gallery under these filters alone, named as in a link: `label`, `split`, `size`,
    `crowd`, `finding`, `fate`, `name` and `text`. `show="objects"` gives crops.
    """
    session = current()
    session.picked = None
    session.extras = {
        name: [value] if isinstance(value, str) else value for name, value in filters.items()
    }
    go_to("browse")


def go_to_rows(
    title: str, *, images: ArrayLike | None = None, objects: ArrayLike | None = None
) -> NoReturn:
    """The gallery of these images, or of crops of these objects. `title` is shown literally."""
    session = current()
    rows = (None if given is None else np.asarray(given, np.int64) for given in (images, objects))
    session.picked = Picked(title, *rows)
    session.extras = {} if objects is None else {"show": ["objects"]}
    go_to("browse")


def go_to_viewer(image: int, object: int | None = None) -> NoReturn:
    """One image in Browse's viewer, with one of its objects selected."""
    session = current()
    session.show_image(image)
    session.place.object = None if object is None else int(object)
    session.picked, session.extras = None, {"view": ["image"]}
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

"""Lists the pages, and moves between them. Each `go_to` function also works in a callback."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NoReturn

import streamlit as st

from inspector.app.browse.view import BrowseView
from inspector.app.launch import APP_ROOT
from inspector.app.state.session import current
from inspector.app.targets.view import TargetsView
from inspector.app.widgets.sample import SampleView
from inspector.curation.selection import Filters
from inspector.structures.arrays import Ints

# shell.css separates these into three groups: the dataset, the recipe, and the user's own results.
PAGES = {
    "overview": ":material/dashboard:",
    "browse": ":material/photo_library:",
    "health": ":material/monitor_heart:",
    "diff": ":material/difference:",
    "augment": ":material/tune:",
    "targets": ":material/my_location:",
    "coverage": ":material/donut_large:",
    "loader": ":material/stacks:",
    "audit": ":material/fact_check:",
    "predictions": ":material/query_stats:",
}


@dataclass(frozen=True, eq=False)
class Picked:
    """Objects that another page has selected for Browse to show. `title` is plain text."""

    title: str
    objects: Ints


def pages() -> list[st.Page]:
    return [
        st.Page(APP_ROOT / "pages" / f"{name}.py", title=name.title(), icon=icon)
        for name, icon in PAGES.items()
    ]


def go_to(page: str) -> NoReturn:
    st.switch_page(APP_ROOT / "pages" / f"{page}.py", query_params=current().query)


def go_to_browse(
    filters: Filters | None = None, show: str | None = None, sort: str | None = None
) -> NoReturn:
    """Open the gallery with only these filters set. `show="objects"` shows crops."""
    view = BrowseView(current())
    view.clear()
    view.set_filters(filters or Filters())
    view.show.set(show)
    view.sort.set(sort)
    go_to("browse")


def go_to_pick(name: str) -> NoReturn:
    """Open the gallery on the objects that another page picked. `name` is a key of `PICKS`.

    The address holds that page's view and not the rows, since there may be a million of them.
    """
    view = BrowseView(current())
    view.clear()
    view.among.set(name)
    view.show.set("objects")
    go_to("browse")


def go_to_viewer(image: int, object: int | None = None) -> NoReturn:
    """Open one image in Browse's viewer, perhaps with one of its objects selected."""
    session = current()
    session.show_image(image)
    session.place.object = None if object is None else int(object)
    view = BrowseView(session)
    view.clear()
    view.mode.set("image")
    go_to("browse")


def go_to_targets(
    object: int | None,
    image: int,
    epoch: int,
    copy: int = 0,
    *,
    batch: bool = False,
    under: str = "",
) -> NoReturn:
    """Open the Targets page on an object in one sample.

    In a mosaic, `image` need not be the object's own image. `under` is a recipe to use in place of
    the session's, as `packed_with_name` gives it.
    """
    session = current()
    session.show_image(image, copy)
    session.place.object = None if object is None else int(object)
    session.place.epoch = int(epoch)
    SampleView(session).batch.set(batch)
    TargetsView(session).under.set(under)
    go_to("targets" if under or session.recipe.targets else "augment")

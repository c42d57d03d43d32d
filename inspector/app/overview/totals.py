"""Shows the dataset's totals, each as a button that opens what it counts."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from inspector.app.navigation import go_to, go_to_browse
from inspector.app.state import caches, scans
from inspector.app.widgets.charts import table
from inspector.app.widgets.terms import crowd_noun
from inspector.app.widgets.text import literal
from inspector.common.errors import ImageError
from inspector.common.text import counted
from inspector.curation import statistics
from inspector.curation.selection import Filters
from inspector.datasets import Dataset

_PROBED = 8


def totals(data: Dataset) -> None:
    parts = _totals(data)
    whole = parts.drop(columns=["source", "split"]).sum()
    crops = partial(go_to_browse, show="objects")
    health = partial(go_to, "health")
    findings = scans.known_findings(data)
    with st.container(horizontal=True, gap="xsmall", key="cards"):
        _card(len(data), "image", go_to_browse, after=f", as {literal(data.format)}")
        _card(whole["objects"], "object", partial(crops, Filters(crowd="without")))
        _card(len(data.class_names), "class", partial(crops, sort="name"))
        _card(whole["crowds"], crowd_noun(data), partial(crops, Filters(crowd="only")))
        _card(whole["empty_images"], "empty image", partial(go_to_browse, Filters(max_objects=1)))
        if findings is None:
            st.button("**Check** for faults", on_click=health, width="stretch")
        else:
            _card(len(findings), "finding", health)
    if problem := _why_no_pictures(data):
        st.warning(
            f"The image files seem to be absent: {literal(problem)}. If they are elsewhere, name"
            " their folder under **Options**.",
            icon=":material/hide_image:",
        )
    if len(parts) > 1:
        named = parts.rename(columns={"crowds": f"{crowd_noun(data)}s"})
        table(
            named.rename(columns=lambda name: name.replace("_", " ").capitalize()),
            "parts",
            lambda at: go_to_browse(
                Filters(source=(parts["source"][at],), split=(parts["split"][at],))
            ),
            row_height=28,
        )


def _card(count: int, noun: str, show: Callable[[], None], after: str = "") -> None:
    figure, meaning = counted(count, noun).split(" ", 1)
    st.button(f"**{figure}** {meaning}{after}", on_click=show, width="stretch", disabled=not count)


@caches.until_edited(4)
def _why_no_pictures(data: Dataset) -> str:
    """Try to read a few images, and return the error if none can be read, or else ""."""
    problem = ""
    for index in reversed(range(0, len(data), len(data) // _PROBED + 1)):
        try:
            data.image_bytes(index)
        except ImageError as error:
            problem = str(error)
        else:
            return ""
    return problem


@caches.until_edited(4)
def _totals(data: Dataset) -> pd.DataFrame:
    return statistics.totals(data)

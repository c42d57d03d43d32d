"""Shows the objects' attributes and tracks, if the label files have any."""

from __future__ import annotations

import streamlit as st

from inspector.app.navigation import go_to_browse
from inspector.app.state import caches, scans
from inspector.app.widgets.charts import table
from inspector.app.widgets.layout import table_size
from inspector.common.text import counted
from inspector.curation.selection import Filters
from inspector.curation.statistics import track_counts
from inspector.datasets import Dataset

_MAX_TRACKS = 1000

_tracks = caches.until_edited(4)(track_counts)


def attributes(data: Dataset) -> None:
    if (counts := scans.attributes(data)) is None or counts.empty:
        return

    def show(at: int) -> None:
        pair = "{attribute}={value}".format_map(counts.iloc[at])
        go_to_browse(Filters(attribute=(pair,), crowd="without"), show="objects")

    with st.container(border=True):
        title = counted(counts["attribute"].nunique(), "attribute")
        st.subheader(title, help="With each one's commonest values.")
        table(
            counts.rename(columns=str.capitalize), "attributes", show, **table_size(len(counts), 9)
        )


def tracks(data: Dataset) -> None:
    if (counts := _tracks(data)).empty:
        return

    def show(at: int) -> None:
        source, track = counts[["source", "track"]].iloc[at]
        go_to_browse(Filters(source=(source,), track=int(track), crowd="without"), show="objects")

    with st.container(border=True):
        st.subheader(counted(len(counts), "track"), help="The longest first.")
        shown = counts.head(_MAX_TRACKS).rename(columns={"label": "class"})
        table(shown.rename(columns=str.capitalize), "tracks", show, **table_size(len(shown), 9))

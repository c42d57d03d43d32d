"""The Augment page's view of what the steps do to a sample of the dataset."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from inspector.analysis.effect import CHANGES, Effect, effect
from inspector.pipeline import Pipeline
from inspector.ui import charts
from inspector.ui.augment.views import change_notes
from inspector.ui.errors import show_empty
from inspector.ui.gallery import gallery, object_tiles
from inspector.ui.navigation import go_to_rows
from inspector.ui.state import Session
from inspector.ui.text import counted, literal
from inspector.ui.widgets import ROW_HEIGHT, Option

_CROPS = 10


def dataset_effect(session: Session) -> None:
    found = _effect(session.pipeline, session.place.epoch)
    images = f"{found.images:,} of {counted(len(session.data), 'image')}"
    samples = f" as {counted(found.samples, 'sample')}" if found.samples > found.images else ""
    st.caption(
        f"{images}{samples}, with {counted(len(found.objects), 'object')}, through the steps of"
        f" epoch {session.place.epoch}. The Coverage page goes on through the encoders."
    )
    with st.container(key="work-failure"):
        if len(found.failures):
            first = found.failures.iloc[0]
            st.warning(
                f"{counted(len(found.failures), 'sample')} cannot be made. Image"
                f" {first['sample']}: {literal(first['reason'])}"
            )
    if found.objects.empty:
        show_empty("These images have no objects. Open a dataset with labels on **Overview**.")
        return
    shares = found.shares()
    present = [change for change in CHANGES[::-1] if (found.objects["change"] == change).any()]
    chosen = Option(session, "change", present)
    left, right = st.columns([2, 3])
    with left:
        charts.table(
            shares.round({"share": 3}),
            "shares",
            lambda position: chosen.set(CHANGES[position]),
            row_height=ROW_HEIGHT + 6,
            column_config={"share": st.column_config.NumberColumn(format="percent")},
        )
    with right:
        _size_chart(found)
    chosen.buttons("Change")
    _examples(session, found.objects[found.objects["change"] == chosen.value])


@lru_cache(maxsize=4)
def _effect(pipeline: Pipeline, epoch: int) -> Effect:
    return effect(pipeline, epoch=epoch)


def _size_chart(found: Effect) -> None:
    sizes, figure = found.sizes(), go.Figure()
    spans = [f"{low:.0f} to {high:.0f} px" for low, high in sizes[["low", "high"]].to_numpy()]
    for when, color in ("before", charts.MUTED), ("after", charts.ACCENT):
        figure.add_bar(
            x=np.log2(sizes["low"] * sizes["high"]) / 2,
            y=sizes[when],
            name=f"{when} the steps",
            marker_color=color,
            hovertext=spans,
            hovertemplate="%{hovertext}: %{y}<extra></extra>",
        )
    powers = list(range(15))
    ticks = [str(2**power) for power in powers]
    figure.update_xaxes(title="Object size, √area in px", tickvals=powers, ticktext=ticks)

    def browse(curve: int, bar: int) -> None:
        when = ("before", "after")[curve]
        rows = found.sized(when, sizes["low"][bar], sizes["high"][bar])
        go_to_rows(f"Sampled objects of {spans[bar]} {when} the steps", objects=rows)

    charts.chart(
        figure,
        "sizes",
        height=205,
        on_click=lambda at: browse(at["curve_number"], at["point_index"]),
    )


def _examples(session: Session, objects: pd.DataFrame) -> None:
    """Crops from the original images, of those that changed most."""
    worst = objects.sort_values(["visible", "swell"], ascending=[True, False]).head(_CROPS)
    notes = [why or note for why, note in zip(worst["reason"], change_notes(worst), strict=True)]

    def show(position: int) -> None:
        row = worst.iloc[position]
        session.show_image(row["sample"], row["copy"])
        session.place.object = int(row["object"])
        Option(session, "look").set("Compare")

    tiles = object_tiles(session.data, worst["object"], notes)
    gallery(tiles, key="changed", on_click=show, width=135)
    st.button(
        f"Browse all {len(objects):,}",
        icon=":material/photo_library:",
        type="tertiary",
        on_click=go_to_rows,
        args=(f"Sampled objects: {worst['change'].iloc[0]}",),
        kwargs={"objects": objects["object"].unique()},
    )

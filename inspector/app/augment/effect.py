"""The Augment page's view of what the steps do to a sample of the dataset."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from inspector.app.augment.sample import change_notes
from inspector.app.augment.view import AugmentView
from inspector.app.navigation import Picked, go_to_pick
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.widgets import charts
from inspector.app.widgets.errors import show_empty
from inspector.app.widgets.gallery import gallery, object_tiles
from inspector.app.widgets.layout import ROW_HEIGHT
from inspector.app.widgets.terms import object_count
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.pipeline import Pipeline
from inspector.recipe_coverage.samples.effect import CHANGES, Effect, effect

_CROPS = 10


def dataset_effect(session: Session) -> None:
    found = _effect(session.pipeline, session.place.epoch)
    images = f"{found.images:,} of {counted(len(session.pipeline.subset.images), 'image')}"
    samples = f" as {counted(found.samples, 'sample')}" if found.samples > found.images else ""
    st.caption(
        f"{images}{samples}, with {object_count(session.data, found.objects['object'].to_numpy())},"
        f" after the steps of epoch {session.place.epoch}. {literal(session.pipeline.subset.note)}"
    )
    with st.container(key="work-failure"):
        if len(found.failures):
            first = found.failures.iloc[0]
            st.warning(
                f"{counted(len(found.failures), 'sample')} cannot be made. Image"
                f" {first['sample']}: {literal(first['reason'])}"
            )
            st.button(
                f"Show image {first['sample']}",
                key="show-failure",
                on_click=_look_at,
                args=(session, first),
            )
    if found.objects.empty:
        show_empty("These images have no objects. Open a dataset with labels on **Overview**.")
        return
    shares = found.shares()
    present = [change for change in CHANGES[::-1] if (found.objects["change"] == change).any()]
    chosen = AugmentView(session).change.among(present)
    with st.container(horizontal=True):
        left, right = st.container(width=290), st.container(key="size-chart")
    with left:
        charts.table(
            shares.round({"share": 3}),
            "shares",
            lambda position: chosen.set(CHANGES[position]),
            row_height=ROW_HEIGHT + 6,
            column_config={"share": st.column_config.NumberColumn(format="percent")},
        )
    with right:
        _size_chart(AugmentView(session), found)
    chosen.buttons("Change")
    _examples(session, found.objects[found.objects["change"] == chosen.value])


def changed_objects(session: Session) -> Picked:
    """The objects that Browse shows when the address names a kind of `change`."""
    change = AugmentView(session).change.value
    return _changed(session.pipeline, session.place.epoch, change)


def sized_objects(session: Session) -> Picked:
    """The objects that Browse shows when the address names a `bar` of the size chart."""
    view = AugmentView(session)
    return _sized(session.pipeline, session.place.epoch, view.when.value, view.bar.value or 0)


@caches.until_edited(4)
def _effect(pipeline: Pipeline, epoch: int) -> Effect:
    return effect(pipeline, epoch=epoch)


@caches.until_edited(4)
def _changed(pipeline: Pipeline, epoch: int, change: str) -> Picked:
    objects = _effect(pipeline, epoch).objects
    rows = objects["object"][objects["change"] == change].to_numpy()
    return Picked(f"Sampled objects: {change}", rows)


@caches.until_edited(4)
def _sized(pipeline: Pipeline, epoch: int, when: str, bar: int) -> Picked:
    found = _effect(pipeline, epoch)
    low, high = found.sizes()[["low", "high"]].iloc[bar]
    title = f"Sampled objects of {_span(low, high)} {when} the steps"
    return Picked(title, found.sized(when, low, high))


def _span(low: float, high: float) -> str:
    return f"{low:.0f} to {high:.0f} px"


def _size_chart(view: AugmentView, found: Effect) -> None:
    sizes, figure = found.sizes(), go.Figure()
    spans = [_span(low, high) for low, high in sizes[["low", "high"]].to_numpy()]
    for when, color in zip(view.when.values, (charts.MUTED, charts.ACCENT), strict=True):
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

    def browse(point: dict[str, Any]) -> None:
        view.when.set(view.when.values[point["curve_number"]])
        view.bar.set(point["point_index"])
        go_to_pick("size")

    charts.chart(figure, "sizes", height=205, on_click=browse)


def _look_at(session: Session, row: pd.Series) -> None:
    session.show_image(row["sample"], row["copy"])
    AugmentView(session).look.set("Compare")


def _examples(session: Session, objects: pd.DataFrame) -> None:
    """Show the objects that changed most, as crops of the original images."""
    worst = objects.sort_values(["visible", "swell"], ascending=[True, False]).head(_CROPS)
    notes = [why or note for why, note in zip(worst["reason"], change_notes(worst), strict=True)]

    def show(position: int) -> None:
        _look_at(session, worst.iloc[position])
        session.place.object = int(worst["object"].iloc[position])

    def browse() -> None:
        AugmentView(session).change.set(worst["change"].iloc[0])
        go_to_pick("change")

    tiles = object_tiles(session.data, worst["object"], notes)
    gallery(tiles, key="changed", on_click=show, width=135)
    st.button(
        f"Browse all {objects['object'].nunique():,}",
        key="browse-changed",
        icon=":material/photo_library:",
        type="tertiary",
        on_click=browse,
    )

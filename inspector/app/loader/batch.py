"""Chooses, builds and shows the Loader page's batch."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from inspector.app.loader.view import LoaderView
from inspector.app.navigation import go_to_targets
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.state.view import MAX_NUMBER, bound
from inspector.app.state.work import long_work
from inspector.app.widgets.errors import show_empty, show_error
from inspector.app.widgets.gallery import MAX_OBJECTS_PER_TILE, Thumbnail, gallery
from inspector.app.widgets.layout import pager, toolbar
from inspector.app.widgets.pictures import THUMBNAIL_SIDE, Picture, stage_picture
from inspector.app.widgets.terms import object_count
from inspector.app.widgets.text import literal
from inspector.common.errors import InspectorError, SampleError
from inspector.common.text import counted
from inspector.datasets.files import base_name
from inspector.loader.loader import Loader, Position
from inspector.loader.pool import Pool
from inspector.pipeline import Pipeline
from inspector.pipeline.chunk import image_form
from inspector.pipeline.recipe.order import MAX_BATCH
from inspector.recipe_coverage.samples.batches import batch_samples, locate, rebuild
from inspector.visualization.labels import CLASSES, DROPPED, TRANSCRIPTIONS, stage_overlay
from inspector.visualization.overlay import Boxes, Overlay, Style

MAX_PIXELS = 128_000_000  # the limit for a batch's pictures together; 1.5 GB as float32

_TILES_PER_PAGE = 9
_TILE_WIDTHS = (1, 400), (4, 240), (MAX_BATCH, 160)  # (most samples, width in px)
_PER_EPOCH, _OVERALL = "the epoch's start", "the start of training"
_EDGE = Style("#ffffff", width=1.5, dash=(5, 4))


@dataclass(frozen=True, eq=False)
class Replay:
    """The summary of a rebuilt batch that the app keeps, since the arrays are too large."""

    pipeline: Pipeline
    epoch: int
    samples: pd.DataFrame  # this and `arrays` are the tables that `rebuild` gives
    arrays: pd.DataFrame | None = None
    pictures: tuple[Picture, ...] = ()
    error: InspectorError | None = None  # why the batch could not be made


def batch_controls(session: Session) -> None:
    place, order, loading = session.place, session.recipe.order, session.loading
    view = LoaderView(session)

    def change(**values: Any) -> None:
        for name, value in values.items():
            setattr(place, name, value)
        place.rank = min(place.rank, place.world_size - 1)
        view.page.set(None)

    def number(name: str, label: str, low: int, high: int, **options: Any) -> None:
        value = loading.get(name, getattr(place, name))
        link = bound(f"batch-{name}", value, lambda new: change(**{name: new}))
        st.number_input(label, low, max(high, value), **{"width": 122, **options}, **link)

    def count_from(start: str) -> None:
        view.global_step.set(None if start == _PER_EPOCH else place.step)

    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        overall = view.global_step.value is not None
        link = bound("count-from", _OVERALL if overall else _PER_EPOCH, count_from)
        st.selectbox("Steps count from", [_PER_EPOCH, _OVERALL], width=185, **link)
        if overall:
            st.number_input("Step", 0, MAX_NUMBER, width=140, **view.global_step.widget)
        else:
            number("epoch", "In epoch", 0, MAX_NUMBER)
            number("step", "Step", 0, MAX_NUMBER, width=140)
        number("batch_size", "Batch size", 1, MAX_BATCH)
        number("rank", "Rank", 0, place.world_size - 1)
        number("world_size", "World size", 1, MAX_BATCH)
        st.toggle("Shuffle", **bound("shuffle", loading["shuffle"], lambda on: change(shuffle=on)))
        if (loading["batch_size"], loading["shuffle"]) != (order.batch_size, order.shuffles):
            st.space("stretch")
            st.button(
                f"As in the recipe: batch size {order.batch_size},"
                f" {'un' * (not order.shuffles)}shuffled",
                key="recipe-order",
                type="tertiary",
                icon=":material/undo:",
                on_click=session.batch_as_recipe,
            )


def current_batch(session: Session) -> Replay | None:
    """Build the batch at the chosen epoch and step. If there is none, say what to change."""
    place, loader = session.place, _loader(session.pipeline, **session.loading)
    if (step := LoaderView(session).global_step.value) is not None and len(loader.plan(0)):
        if (found := _located(loader, step)) is None:
            return None
        if found != (place.epoch, place.step):
            place.epoch, place.step = found
            st.rerun()  # so that the sidebar shows the new epoch
    with st.container(key="work-batch"), st.spinner("Making the batch"):
        steps = len(loader.plan(place.epoch))
        if place.step < steps:
            return _replay(loader, place.epoch, place.step)
    if steps:
        _past_the_end(session, loader, steps)
    else:
        show_empty(_why_no_batch(loader, place.epoch))
    return None


def batch_gallery(session: Session, replay: Replay) -> None:
    samples, place = replay.samples, session.place
    steps = len(_loader(replay.pipeline, **session.loading).plan(place.epoch))
    width, height = samples[["canvas_width", "canvas_height"]].iloc[0]
    title = f"Epoch {place.epoch:,}, step {place.step:,}"
    view = LoaderView(session)
    with toolbar():
        st.markdown(
            f"**{title}** (the epoch has {steps:,}) · {counted(len(samples), 'sample')} of"
            f" {width} × {height} px · {samples['padding'].mean():.0%} padding",
            width="content",
        )
        shown = range(len(samples))[pager(view.page, len(samples), _TILES_PER_PAGE)]
    with st.container(key="work-failure"):
        if replay.error:
            show_error(replay.error)

    def step(steps_on: int) -> None:
        if view.global_step.value is None:
            place.step = (place.step + steps_on) % steps
        else:
            view.global_step.set(max(view.global_step.value + steps_on, 0))

    gallery(
        [_tile(replay, position) for position in shown],
        key="batch",
        on_click=lambda at: open_sample(replay, shown[at]),
        on_step=step,
        width=next(width for most, width in _TILE_WIDTHS if len(samples) <= most),
    )
    dashes = "Padding lies outside the dashes. " if samples["padding"].any() else ""
    st.caption(
        f"{literal(replay.pipeline.subset.note)} {dashes}Click a sample to open it."
        " Arrow keys change the step."
    )


def open_sample(replay: Replay, position: int) -> None:
    image, copy = replay.samples[["image", "copy"]].iloc[position]
    go_to_targets(None, image, replay.epoch, copy, batch=True)


def _why_no_batch(loader: Loader, epoch: int) -> str:
    if not loader.pipeline.data.sizes.all(axis=1).any():
        return (
            "There is no batch, as no image has a size. If the image files are elsewhere, name"
            " their folder under **Options** on the **Overview** page."
        )
    if samples := len(Pool.of(loader.pipeline, epoch)):
        return (
            f"With {counted(samples, 'sample')} in all, rank {loader.rank} of {loader.world_size}"
            f" gets no batch of {loader.batch_size}. Lower the batch size or the world size."
        )
    return (
        "There is no batch: no image has an object after the recipe's filters, and its `order`"
        " skips such images. Switch off `skip_empty` on the **Augment** page, or see what drops"
        " the objects on **Coverage**."
    )


def _past_the_end(session: Session, loader: Loader, steps: int) -> None:
    """Say that the epoch has no such step, and offer to count it from the start of training."""
    place, step = session.place, session.place.step
    show_empty(f"Epoch {place.epoch:,} has only {counted(steps, 'step')}, counted from 0.")
    with toolbar():
        buttons = st.container(horizontal=True, width="content")
        st.button("Go to its last step", on_click=setattr, args=(place, "step", steps - 1))
    if found := _located(loader, step):
        buttons.button(
            f"Count from the start of training: epoch {found.epoch:,}, step {found.step:,}",
            key="global-step",
            type="primary",
            on_click=LoaderView(session).global_step.set,
            args=(step,),
        )


def _located(loader: Loader, step: int) -> Position | None:
    """The epoch and step of a global step, or None while the steps are being counted."""
    return long_work(
        "Counting steps", (loader, step), lambda task: locate(loader, step, task.progress)
    ).result


@caches.until_edited(2)
def _loader(pipeline: Pipeline, **settings: Any) -> Loader:
    return Loader(pipeline, workers=0, **settings)


@caches.until_edited(8)
def _replay(loader: Loader, epoch: int, step: int) -> Replay:
    pipeline = loader.pipeline
    samples = batch_samples(pipeline, *loader.plan(epoch)[step], epoch)
    if (pixels := (samples["canvas_width"] * samples["canvas_height"]).sum()) > MAX_PIXELS:
        raise SampleError(
            f"this batch has {pixels / 1e6:,.0f} million pixels, and the app makes at most"
            f" {MAX_PIXELS / 1e6:.0f} million; lower the batch size"
        )
    samples, arrays, batch, error = rebuild(loader, epoch, step)
    if batch is None:
        return Replay(pipeline, epoch, samples, error=error)
    form = image_form(pipeline.recipe.steps)
    side = THUMBNAIL_SIDE * (2 if len(samples) == 1 else 1)
    pictures = tuple(
        replace(Picture.of(form.picture(pixels), side), original=None) for pixels in batch["image"]
    )
    return Replay(pipeline, epoch, samples, arrays, pictures)


@caches.until_edited(4 * _TILES_PER_PAGE)
def _tile(replay: Replay, position: int) -> Thumbnail:
    samples, pipeline = replay.samples, replay.pipeline
    sample = samples.iloc[position]
    batch = {"index": samples["image"], "copy": samples["copy"], "epoch": replay.epoch}
    trace = pipeline.trace(sample["image"], replay.epoch, sample["copy"], batch)
    overlay = stage_overlay(trace, most=MAX_OBJECTS_PER_TILE).hiding(
        CLASSES, TRANSCRIPTIONS, DROPPED
    )
    if sample["padding"]:
        edge = np.array([[0, 0, sample["width"], sample["height"]]], float)
        overlay += Overlay([Boxes("Padding", edge, _EDGE)])
    picture = (
        replay.pictures[position] if replay.pictures else stage_picture(trace, side=THUMBNAIL_SIDE)
    )
    notes = [object_count(pipeline.data, trace.objects.row[trace.objects.kept])]
    notes += [f"{sample['lost']:,} lost"] if sample["lost"] else []
    notes += [f"NaN or infinity in {sample['not_finite']}"] if sample["not_finite"] else []
    name = base_name(pipeline.data.path(trace.index))
    return Thumbnail(
        picture, overlay, name, " · ".join(notes), "#e5541b" * bool(sample["not_finite"])
    )

"""The sample that the Augment and Targets pages show, and the controls that choose it."""

from __future__ import annotations

import random
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import streamlit as st

from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.state.view import Switch, View, bound
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.live import redraw
from inspector.app.widgets.text import literal
from inspector.app.widgets.viewer import Click
from inspector.common.errors import InspectorError
from inspector.datasets.files import base_name
from inspector.loader.loader import Loader
from inspector.loader.pool import has_objects
from inspector.pipeline import Pipeline, Recipe, Trace
from inspector.visualization.stages import epoch_in_view, shows_own_image


class SampleView(View):
    batch = Switch()  # whether to show it as it is in the Loader page's batch


def image_picker(session: Session) -> None:
    """Show the row that chooses the image: previous, its number, next, random, and its name."""
    count, index = len(session.data), session.place.image
    with toolbar(wrap=False, key="image-picker"):
        step_button("Previous image", -1, session.step_image)
        number = bound("image-number", index, session.show_image)
        st.number_input("Image", 0, count - 1, label_visibility="collapsed", width=80, **number)
        step_button("Next image", 1, session.step_image)
        st.button(
            "",
            key="random-image",
            icon=":material/shuffle:",
            help="A random image",
            on_click=lambda: session.show_image(random.randrange(count)),
        )
        st.text(base_name(session.data.path(index)), width="stretch")


def step_button(help: str, steps: int, move: Callable[[int], None]) -> None:
    side = "left" if steps < 0 else "right"
    icon = f":material/chevron_{side}:"
    st.button("", key=f"step-{side}", icon=icon, help=help, on_click=move, args=(steps,))


def sample_controls(session: Session, recipe: Recipe | None = None) -> None:
    """Show the controls for the image's copy and its batch, if the recipe makes them matter."""
    place, pipeline = session.place, session.pipeline_with(recipe or session.recipe)
    count = max(_variants(pipeline, place.epoch)[place.image], place.copy + 1)
    if count > 1:
        st.selectbox(
            "Copy",
            range(max(min(place.copy - 500, count - 1000), 0), min(place.copy + 1000, count)),
            format_func=lambda copy: f"Copy {copy} ({count} in all)",
            label_visibility="collapsed",
            width=150,
            **bound("copy", place.copy, lambda copy: setattr(place, "copy", copy)),
        )
        for side, steps in ("left", -1), ("right", 1):
            st.button(
                "",
                key=f"copy-{side}",
                icon=f":material/keyboard_double_arrow_{side}:",
                help=f"The {'next' if steps > 0 else 'previous'} tile or mirrored copy",
                on_click=setattr,
                args=(place, "copy", int((place.copy + steps) % count)),
            )
    batch = SampleView(session).batch
    if pipeline.recipe.batch or batch.value:
        batch.toggle(
            "In its batch",
            "With the size and padding that it has in the Loader page's batch. Otherwise it is a"
            " batch of one.",
        )


def current_trace(session: Session, recipe: Recipe | None = None) -> tuple[Trace, str]:
    """Return the trace of the sample in view, and a few words on its batch if it is in one."""
    if not SampleView(session).batch.value:
        return session.trace(recipe), ""
    place = session.place
    pipeline = session.pipeline_with(recipe or session.recipe)
    found = _in_batch(pipeline, place.epoch, place.step, place.image, place.copy, **session.loading)
    return found or (session.trace(recipe), "in no batch of this epoch, so shown alone")


def show_failure(trace: Trace) -> None:
    if trace.failure:
        st.error(f"This sample cannot be made: {literal(trace.failure)}", icon=":material/error:")


def show_left_out(session: Session, trace: Trace) -> None:
    """Say so if the image in view is one that training never sees."""
    pipeline = session.pipeline_with(trace.chunk.recipe)
    if cause := _why_left_out(pipeline, trace.index, trace.epoch, trace.copy):
        use = "Evaluation" if pipeline.recipe.order.evaluation else "Training"
        st.caption(f":orange[:material/warning:] {use} leaves this image out: {literal(cause)}")


def _why_left_out(pipeline: Pipeline, index: int, epoch: int, copy: int) -> str:
    """Say why a sample is never served, or return "" if it is served."""
    data, subset = pipeline.data, pipeline.subset
    if index not in subset.images:
        split = data.tables.images["split"][index].as_py()
        if (data.images["split"].iloc[subset.images] == split).any():
            return "it lies outside the fraction of the images that the recipe takes."
        return f"it is in the split {split!r}." if split else "it is in no split."
    if data.unparsed[index]:
        return "its labels cannot be parsed."
    if not data.sizes[index].all():
        return "its file cannot be read."
    if index not in subset.usable:
        return "the trainer refuses its file or its labels. Health has the details."
    if index not in subset.served:
        return "its source has the weight 0."
    if pipeline.recipe.order.skip_empty:
        tile = copy % _variants(pipeline, epoch)[index]
        if not has_objects(pipeline, epoch, np.array([index]), np.array([tile]))[0]:
            return "it has no object, and the recipe skips such images."
    return ""


def show_cropped_out(session: Session, trace: Trace) -> None:
    """Warn if a mosaic crops the image out of its sample, and offer an epoch that shows it."""
    if shows_own_image(trace):
        return
    pipeline = session.pipeline_with(trace.chunk.recipe)
    with toolbar():
        st.caption(
            f"In epoch {trace.epoch:,}, image {trace.index:,} is cropped out of its own sample.",
            width="content",
        )
        if (epoch := _epoch_in_view(pipeline, trace.index, trace.epoch, trace.copy)) != trace.epoch:
            st.button(
                f"Show epoch {epoch:,}, which has it",
                size="small",
                on_click=setattr,
                args=(session.place, "epoch", epoch),
            )


def start_in_view(session: Session) -> None:
    """Unless the user chose an epoch, switch to the first one whose mosaic shows the image."""
    place, subject = session.place, (session.recipe.name, session.place.image)
    if place.epoch != session.default_epoch or st.session_state.get("in-view") == subject:
        return
    st.session_state["in-view"] = subject  # so that an edit of the recipe keeps the epoch
    if place.object is None and not SampleView(session).batch.value:
        with suppress(InspectorError):  # the page says why there is no sample
            epoch = _epoch_in_view(session.pipeline, place.image, 0, place.copy)
            if epoch != place.epoch:
                place.epoch = session.default_epoch = epoch
                st.rerun()  # so that the sidebar shows the new epoch


def selected_at(session: Session, trace: Trace) -> int | None:
    """The selected object's position in `trace.objects`. A mosaic may hold it more than once."""
    found = np.flatnonzero(trace.objects.row == session.place.object)
    return int(found[trace.objects.kept[found].argmax()]) if len(found) else None


def select(session: Session, row: int | None) -> None:
    session.place.object = None if row is None else int(row)


def viewer_options(session: Session, trace: Trace) -> dict[str, Any]:
    """The keywords for `viewer` that the Augment and Targets pages share."""

    def click(where: Click) -> None:
        select(session, where.object)
        redraw("picture", "details")

    def step(steps: int) -> None:
        session.step_image(steps)
        st.rerun()

    return {
        "subject": (trace.index, trace.copy),
        "selected": None if selected_at(session, trace) is None else session.place.object,
        "on_click": click,
        "on_step": step,
        "on_escape": lambda: select(session, None),
    }


_epoch_in_view = caches.until_edited(8)(epoch_in_view)


@caches.until_edited(2)
def _variants(pipeline: Pipeline, epoch: int) -> list[int]:
    counts: list[int] = pipeline.variants(epoch).tolist()
    return counts


@caches.until_edited(4)
def _in_batch(
    pipeline: Pipeline, epoch: int, step: int, index: int, copy: int, **loading: Any
) -> tuple[Trace, str] | None:
    plan = Loader(pipeline, workers=0, **loading).plan(epoch)
    found = np.flatnonzero((plan.index == index) & (plan.copy == copy))
    steps = (np.searchsorted(plan.bounds, found, "right") - 1).tolist()
    if not steps:
        return None
    step = step if step in steps else steps[0]
    indices, copies = plan[step]
    trace = pipeline.trace(index, epoch, copy, {"index": indices, "copy": copies, "epoch": epoch})
    return trace, f"in the batch of {len(indices)} at step {step:,}"

"""The sample that the Augment and Targets pages show, and the controls that choose it."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
import streamlit as st

from inspector.pipeline import Pipeline, Recipe, Trace
from inspector.pipeline.loader import Loader
from inspector.ui.state.session import Session
from inspector.ui.widgets.inputs import Option, bound
from inspector.ui.widgets.live import redraw
from inspector.ui.widgets.text import literal
from inspector.ui.widgets.viewer import Click


def sample_controls(session: Session) -> None:
    """Which copy of the image, and whether in its batch, where the recipe makes that matter."""
    place = session.place
    count = max(_variants(session.pipeline, place.epoch)[place.image], place.copy + 1)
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
    batch = Option(session, "batch")
    if session.recipe.batch or batch.on:
        batch.toggle(
            "In its batch",
            "With the size and padding that it has in the Loader page's batch. Otherwise it is a"
            " batch of one.",
        )


def current_trace(session: Session, recipe: Recipe | None = None) -> tuple[Trace, str]:
    """The sample in view, and a few words on its batch if it is shown in one."""
    if not Option(session, "batch").on:
        return session.trace(recipe), ""
    place = session.place
    pipeline = session.pipeline_with(recipe or session.recipe)
    found = _in_batch(pipeline, place.epoch, place.step, place.image, place.copy, **session.loading)
    return found or (session.trace(recipe), "in no batch of this epoch, so shown alone")


def show_failure(trace: Trace) -> None:
    if trace.failure:
        st.error(f"This sample cannot be made: {literal(trace.failure)}", icon=":material/error:")


def selected_at(session: Session, trace: Trace) -> int | None:
    """The selected object's position in `trace.objects`. A mosaic may hold it more than once."""
    found = np.flatnonzero(trace.objects.row == session.place.object)
    return int(found[trace.objects.kept[found].argmax()]) if len(found) else None


def select(session: Session, row: int | None) -> None:
    session.place.object = None if row is None else int(row)


def viewer_options(session: Session, trace: Trace) -> dict[str, Any]:
    """What all viewers of these pages are given alike."""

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


@lru_cache(maxsize=2)
def _variants(pipeline: Pipeline, epoch: int) -> list[int]:
    counts: list[int] = pipeline.variants(epoch).tolist()
    return counts


@lru_cache(maxsize=4)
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

"""Edits everything that passes Browse's filters at once, and renames or merges classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import streamlit as st

from inspector.app.review.classes import class_choice, new_name
from inspector.app.state import undo
from inspector.app.state.session import Session
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.curation.selection import Filters, Selection
from inspector.datasets import Dataset
from inspector.datasets.editing.edits import Action, Edit
from inspector.datasets.editing.targets import image_targets, object_targets, placed
from inspector.datasets.read.reading import some_of
from inspector.structures import boxes
from inspector.structures.arrays import Ints
from inspector.structures.polygons import ShapeKind

MAX_TARGETS = 200_000


def menu(session: Session, selection: Selection, filters: Filters) -> None:
    panel = st.popover("Edit", icon=":material/edit:", key="bulk", on_change="rerun")
    if not panel.open:
        return
    data = selection.data
    rows, images = np.flatnonzero(selection.objects), np.flatnonzero(selection.images)

    def save(edit: Edit) -> None:
        st.session_state["bulk"] = False
        undo.save_edit(session, edit)

    def button(title: str, count: int, make: Callable[[], Edit], key: str) -> None:
        unfit = not 0 < count <= MAX_TARGETS
        hint = f"At most {MAX_TARGETS:,} at once." if count > MAX_TARGETS else None
        st.button(
            title,
            key=f"bulk-{key}",
            size="small",
            disabled=unfit,
            help=hint,
            on_click=lambda: save(make()),
        )

    def of_objects(do: Action, **values: Any) -> Callable[[], Edit]:
        return lambda: Edit(do, on=tuple(object_targets(data, rows)), **values)

    with panel, st.container(width=430, gap="xsmall"):
        st.markdown(f"**The {counted(len(rows), 'object')} that pass the filters**")
        with st.container(horizontal=True, gap="xsmall"):
            button("Delete", len(rows), of_objects("delete"), "delete")
            for flag, word in ("crowd", "crowds"), ("ignore", "ignored"):
                on = not (len(rows) and getattr(data, flag)[rows].all())
                title = f"Mark as {word}" if on else f"No longer {word}"
                button(title, len(rows), of_objects("flag", **{flag: on}), flag)
            if len(cut := _past_the_edge(data, rows)):
                button(
                    f"Clip {len(cut):,} to their images",
                    len(cut),
                    lambda: _clipping(data, cut),
                    "clip",
                )
            if filters.finding:
                code = filters.finding[0] if len(filters.finding) == 1 else ""
                button("These are fine", len(rows), of_objects("fine", code=code), "fine")
        if 0 < len(rows) <= MAX_TARGETS:
            class_choice(
                "Relabel them as",
                data.class_names[: data.num_classes],
                lambda label: save(of_objects("relabel", label=label)()),
                "bulk-label",
            )
        st.markdown(f"**Their {counted(len(images), 'image')}**")
        dropping = lambda: Edit("drop", on=tuple(image_targets(data, images)))  # noqa: E731
        button(
            "Drop, with all their objects",
            len(images) * (len(images) < len(data)),
            dropping,
            "drop",
        )
        st.markdown("**A whole class**")
        _rename_or_merge(data, filters, save)
        st.caption("The files of the dataset stay as they are. Export writes the result.")


def _rename_or_merge(data: Dataset, filters: Filters, save: Callable[[Edit], None]) -> None:
    names = data.class_names
    start = next((names.index(name) for name in filters.label if name in names), None)
    hidden: Any = {"label_visibility": "collapsed"}
    was = st.selectbox(
        "Class", names, start, placeholder="Choose a class", key="bulk-was", **hidden
    )
    if was is None:
        return

    def rename(name: str) -> None:
        save(Edit("rename", name, was))

    new_name("Rename it as", "bulk-name", rename)
    others = [name for name in names[: data.num_classes] if name != was]
    with toolbar(wrap=False):
        into = st.selectbox(
            "Merge it into", others, None, placeholder="Or merge it into", key="bulk-into", **hidden
        )
        st.button("Merge", "bulk-merge", disabled=not into, on_click=rename, args=(into,))
    if into and (later := names[names.index(was) + 1 : data.num_classes]):
        st.warning(
            f"The merge lowers by one the number of each class after {literal(was)}:"
            f" {literal(some_of(later))}. A model that was trained before has the old numbers."
        )


def _past_the_edge(data: Dataset, rows: Ints) -> Ints:
    """The upright boxes among `rows` that reach past their image, and keep an area when clipped."""
    inside = boxes.clip(data.boxes[rows], data.sizes[data.image_of[rows]])
    is_cut = np.abs(inside - data.boxes[rows]).max(axis=1, initial=0) > 0.01
    cut: Ints = rows[is_cut & (boxes.areas(inside) > 0) & (data.kinds[rows] != ShapeKind.ROTATED)]
    return cut


def _clipping(data: Dataset, rows: Ints) -> Edit:
    inside = boxes.clip(data.boxes[rows], data.sizes[data.image_of[rows]])
    return Edit("move", on=tuple(map(placed, object_targets(data, rows), inside)))

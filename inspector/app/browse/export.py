"""Writing what the filters let through as a dataset of its own, or as a table."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import get_args

import pandas as pd
import streamlit as st

from inspector.analysis.coverage.export import table_bytes
from inspector.analysis.dataset.selection import Selection
from inspector.analysis.splitting.run import split
from inspector.app import launch
from inspector.app.state.session import Session
from inspector.app.state.work import Task, long_work
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.datasets.files import Files
from inspector.datasets.writers import LabelFormat, export
from inspector.pipeline.links import DatasetArguments


@dataclass(frozen=True, eq=False)
class _Export:
    source: DatasetArguments
    selection: Selection
    folder: str
    format: LabelFormat
    only_matching: bool
    images: bool
    split: str  # for all the images; "" keeps their own

    def write(self, task: Task[pd.DataFrame]) -> pd.DataFrame:
        chosen = self.selection
        part = chosen.data.select(chosen.images, chosen.objects if self.only_matching else None)
        if self.split.strip():
            part = split(part, {self.split: 1})
        return export(part, self.path, self.format, images=self.images, progress=task.progress)

    @property
    def path(self) -> Path:
        return launch.allowed_path(self.folder)


def menu(session: Session, selection: Selection, of_objects: bool) -> None:
    empty = not selection.images.any()
    panel = st.popover(
        "Export", icon=":material/download:", key="export", on_change="rerun", disabled=empty
    )
    if not panel.open or empty:
        return

    def order() -> None:
        state = st.session_state
        choices = (state[f"export-{name}"] for name in ("format", "matching", "images", "split"))
        state["export-order"] = _Export(session.source, selection, state["export-folder"], *choices)
        state["export"] = False

    with panel:
        with st.form("export-form", border=False, width=420):
            folder = str(_new_folder(session.source))
            st.text_input("New folder on the server", folder, key="export-folder", required=True)
            st.caption(f"A relative path starts at {literal(launch.allowed_path('.'))}.")
            st.segmented_control(
                "Format", get_args(LabelFormat), default="coco", required=True, key="export-format"
            )
            st.text_input("Split", placeholder="Each image keeps its own", key="export-split")
            st.checkbox("Copy the image files", True, key="export-images")
            st.checkbox(
                "Leave out the objects that do not match",
                help="A detector learns an object that is left out as background.",
                key="export-matching",
            )
            images = counted(int(selection.images.sum()), "image")
            st.form_submit_button(f"Export {images}", type="primary", on_click=order)
        name = "objects" if of_objects else "images"
        st.download_button(
            f"Download the list of {name} as CSV",
            lambda: table_bytes(_listing(selection, of_objects), "csv"),
            f"{name}.csv",
            "text/csv",
            type="tertiary",
        )


def progress(session: Session) -> None:
    """The export that was ordered, until its outcome is dismissed."""
    order: _Export | None = st.session_state.get("export-order")
    if order is None or order.source != session.source:
        return
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        outcome = st.container()
        task = None
        with outcome, boundary():
            task = long_work("Exporting", order, order.write)
            if task.result is not None:
                _report(order, task.result)
        if not (task and task.running):
            st.button("Dismiss", on_click=st.session_state.pop, args=("export-order",))


def _new_folder(source: DatasetArguments) -> Path:
    """Beside the dataset or, where that cannot be written or is a sample, in the working folder."""
    first = Path(source.path[0]).absolute()
    home = first if first.is_dir() else first.parent
    usable = Files(launch.root()).allows(home.parent) and os.access(home.parent, os.W_OK)
    base = home.parent if usable and not launch.is_sample(home) else launch.allowed_path(".")
    names = (f"{home.name}-selection" + (f"-{n}" if n > 1 else "") for n in count(1))
    return next(base / name for name in names if not (base / name).exists())


def _report(order: _Export, changes: pd.DataFrame) -> None:
    written, copied = changes.attrs["images"], changes.attrs["copied"]
    images = counted(written, "image")
    wrote = f"as {order.format} to {literal(order.path)}"
    if not order.images:
        st.success(f"Wrote the labels of {images} {wrote}. The image files stay where they are.")
    elif copied < written:
        few = f"only {copied:,}" if copied else "none"
        st.warning(f"Wrote the labels of {images} {wrote}, but {few} of the files could be copied.")
    else:
        st.success(f"Wrote {images} with their labels {wrote}.")
    is_note = changes["action"] == "note"
    for note in changes["message"][is_note]:
        st.info(literal(note))
    if len(changes := changes[~is_note]):
        with st.expander(f"{counted(len(changes), 'thing')} changed or could not be kept"):
            st.dataframe(changes, hide_index=True)


def _listing(selection: Selection, of_objects: bool) -> pd.DataFrame:
    data = selection.data
    if not of_objects:
        return data.images[selection.images].reset_index(names="image")
    objects = data.objects[selection.objects].reset_index(names="object")
    return objects.assign(path=data.images["path"].array.take(objects["image"].to_numpy()))

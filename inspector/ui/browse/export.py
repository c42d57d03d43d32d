"""Writing what the filters let through as a dataset of its own, or as a table."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pandas as pd
import streamlit as st

from inspector.analysis.export import table_bytes
from inspector.analysis.selection import Selection
from inspector.datasets.writers import LabelFormat, export
from inspector.ui import launch
from inspector.ui.state.work import Job, long_work
from inspector.ui.widgets.errors import boundary
from inspector.ui.widgets.text import counted, literal


@dataclass(frozen=True, eq=False)
class _Order:
    selection: Selection
    folder: str
    format: LabelFormat
    only_matching: bool
    images: bool

    def write(self, job: Job[pd.DataFrame]) -> pd.DataFrame:
        chosen = self.selection
        part = chosen.data.select(chosen.images, chosen.objects if self.only_matching else None)
        return export(part, self.path, self.format, images=self.images, progress=job.progress)

    @property
    def path(self) -> Path:
        return launch.allowed_path(self.folder)


def menu(selection: Selection, of_objects: bool) -> None:
    empty = not selection.images.any()
    panel = st.popover(
        "Export", icon=":material/download:", key="export", on_change="rerun", disabled=empty
    )
    if not panel.open or empty:
        return

    def order() -> None:
        state = st.session_state
        choices = (state[f"export-{name}"] for name in ("format", "matching", "images"))
        state["export-order"] = _Order(selection, state["export-folder"], *choices)
        state["export"] = False

    with panel:
        with st.form("export-form", border=False, width=360):
            st.text_input(
                "New folder on the server", "selection", key="export-folder", required=True
            )
            st.segmented_control(
                "Format", get_args(LabelFormat), default="coco", required=True, key="export-format"
            )
            st.checkbox("Copy the image files", True, key="export-images")
            st.checkbox(
                "Leave out the objects that do not match",
                help="A detector learns an object that is left out as background.",
                key="export-matching",
            )
            images = counted(int(selection.images.sum()), "image")
            st.form_submit_button(f"Write {images}", type="primary", on_click=order)
        name = "objects" if of_objects else "images"
        st.download_button(
            f"Download the list of {name} as CSV",
            lambda: table_bytes(_listing(selection, of_objects), "csv"),
            f"{name}.csv",
            "text/csv",
            type="tertiary",
        )


def progress() -> None:
    """The export that was ordered, until its outcome is dismissed."""
    order: _Order | None = st.session_state.get("export-order")
    if order is None:
        return
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        outcome = st.container()
        job = None
        with outcome, boundary():
            job = long_work("Exporting", order, order.write)
            if job.result is not None:
                _report(order, job.result)
        if not (job and job.running):
            st.button("Dismiss", on_click=st.session_state.pop, args=("export-order",))


def _report(order: _Order, changes: pd.DataFrame) -> None:
    images = counted(int(order.selection.images.sum()), "image")
    st.success(
        f"Wrote {images} as {order.format} to {literal(order.path)}", icon=":material/check:"
    )
    if len(changes):
        with st.expander(f"{counted(len(changes), 'thing')} changed or could not be kept"):
            st.dataframe(changes, hide_index=True)


def _listing(selection: Selection, of_objects: bool) -> pd.DataFrame:
    data = selection.data
    if not of_objects:
        return data.images[selection.images].reset_index(names="image")
    objects = data.objects[selection.objects].reset_index(names="object")
    return objects.assign(path=data.images["path"].array.take(objects["image"].to_numpy()))

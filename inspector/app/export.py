"""Exports the edited dataset, or the part that passes Browse's filters, to a new folder."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import get_args

import pandas as pd
import streamlit as st

from inspector.app import launch
from inspector.app.review.pending import offer_saved_edits
from inspector.app.state import scans
from inspector.app.state.session import Session
from inspector.app.state.work import Task, long_work
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.layout import toolbar
from inspector.app.widgets.terms import in_app_words
from inspector.app.widgets.text import literal
from inspector.common.parallel import staged
from inspector.common.text import counted
from inspector.curation.selection import Selection
from inspector.curation.splitting.run import divide, split
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.write import LabelFormat, export, kept_format
from inspector.diagnosis.fixing import mend
from inspector.diagnosis.next_run import next_run
from inspector.diagnosis.run import from_scans
from inspector.links import DatasetArguments
from inspector.pipeline import Recipe

_ORDER = "export-order"
_MAX_NOTES = 5  # notes that are shown as text; the table has the rest


@dataclass(frozen=True, eq=False)
class _Order:
    """One export that the user has requested, with the values of the form."""

    source: DatasetArguments
    data: Dataset
    selection: Selection | None
    lacks_saved_edits: bool
    folder: str
    format: LabelFormat
    split: str = ""  # one split for all images; "" keeps each image's own
    resplit: bool = False
    repair: bool = False
    images: bool = True
    only_matching: bool = False
    fix: bool = False
    findings: pd.DataFrame | None = None  # saves `fix` from checking the dataset again
    recipe: Recipe | None = None  # to train the fixed dataset with

    @property
    def path(self) -> Path:
        return launch.allowed_path(self.folder)

    def write(self, task: Task[pd.DataFrame]) -> pd.DataFrame:
        if self.fix:
            return self._write_fixed(task)
        part, notes = self.data, []
        if chosen := self.selection:
            part = part.select(chosen.images, chosen.objects if self.only_matching else None)
        if self.split.strip():
            part = split(part, {self.split: 1})
        elif self.resplit:
            division = divide(part, progress=task.progress)
            part, notes = division.data, list(division.shortfalls())
        changes = export(
            part,
            self.path,
            None if self.format == kept_format(self.data) else self.format,
            repair=self.repair,
            images=self.images,
            source=self.data,
            progress=task.progress,
        )
        changes.attrs["shortfalls"] = notes
        return changes

    def _write_fixed(self, task: Task[pd.DataFrame]) -> pd.DataFrame:
        findings = self.findings
        if findings is None:
            findings = scans.checked(self.data, True, staged(task.progress, 0, 0.4))
        mended = mend(self.data, findings, True, staged(task.progress, 0.4, 0.8))
        changes = mended.write(self.path, staged(task.progress, 0.8, 1))
        problems = from_scans(self.data, findings).ranked
        changes.attrs |= {
            "shortfalls": [],
            "fixes": mended.all_changes(problems),
            "next run": next_run(self.data, self.path, self.recipe, problems, absolute=True),
        }
        return changes


def fix_button(session: Session) -> None:
    """Show a button that writes the dataset, with its edits and every safe fix, to a new folder."""
    folder, data = _new_folder(session.source, "fixed"), session.data

    def order() -> None:
        st.session_state[_ORDER] = _Order(
            session.source,
            data,
            None,
            session.shows_unedited,
            str(folder),
            kept_format(data),
            fix=True,
            findings=scans.known_findings(data),
            recipe=session.recipe if session.is_recipe_meant else None,
        )

    help = f"Writes a fixed copy to {literal(folder)}. This dataset stays as it is."
    st.button("Fix", key="fix", type="primary", help=help, on_click=order)


def menu(
    session: Session,
    label: str = "Export",
    key: str = "export",
    selection: Selection | None = None,
    repair: bool = False,
    resplit: bool = False,
) -> None:
    """Show a button that opens the export form. `repair` and `resplit` tick those boxes."""
    if selection and selection.images.all() and selection.objects.all():
        selection = None
    images = int(selection.images.sum()) if selection else len(session.data)
    icon = ":material/drive_folder_upload:"
    panel = st.popover(label, icon=icon, key=key, on_change="rerun", disabled=not images)
    if not panel.open or not images:
        return
    fields = ["folder", "format", "split", "resplit", "repair", "images"]
    fields += ["only_matching"] if selection else []

    def order() -> None:
        with boundary():
            session.load()  # another tab may have edited the labels while the form was open
        if selection and selection.data is not session.data:
            st.toast("Not exported yet: the labels have just changed, and so may the selection.")
        else:
            values = {name: st.session_state[f"{key}-{name}"] for name in fields}
            parts = session.source, session.data, selection, session.shows_unedited
            st.session_state[_ORDER] = _Order(*parts, **values)
            st.session_state[key] = False
        st.rerun()

    with panel, st.container(width=460, gap="xsmall"):
        if session.shows_unedited:
            st.warning("This dataset has saved edits, which are not applied in this tab.")
            offer_saved_edits(session, key)
        with st.form(f"{key}-form", border=False):
            _fields(session, key, repair, resplit)
            if selection:
                st.checkbox(
                    "Leave out the objects that do not match",
                    help="A detector learns an object that is left out as background.",
                    key=f"{key}-only_matching",
                )
            title = f"Export {counted(images, 'image')}"
            st.form_submit_button(title, type="primary", on_click=order)


def progress(session: Session) -> None:
    """Run the requested export, and show its progress and then its outcome until dismissed."""
    order: _Order | None = st.session_state.get(_ORDER)
    if order is None or order.source.path != session.source.path:
        return
    with toolbar(wrap=False):
        task = None
        with st.container(gap="xsmall"), boundary():
            task = long_work("Exporting", order, order.write)
            if task.result is not None:
                _report(order, task.result)
        if not (task and task.running):
            st.button("Dismiss", on_click=st.session_state.pop, args=(_ORDER,))


def _fields(session: Session, key: str, repair: bool, resplit: bool) -> None:
    folder = str(_new_folder(session.source))
    st.text_input("New folder on the server", folder, key=f"{key}-folder", required=True)
    st.caption(f"A relative path starts at {literal(launch.allowed_path('.'))}.")
    st.segmented_control(
        "Format",
        get_args(LabelFormat),
        default=kept_format(session.data),
        required=True,
        wrap=True,
        key=f"{key}-format",
    )
    st.text_input("Split", placeholder="Each image keeps its own", key=f"{key}-split")
    st.checkbox(
        "Split anew",
        resplit,
        help="Keeps copies and frames of one picture in one split, so that none leaks.",
        key=f"{key}-resplit",
    )
    st.checkbox(
        "Repair",
        repair,
        help="Clips boxes to their images, and drops empty boxes, repeats and unknown classes.",
        key=f"{key}-repair",
    )
    st.checkbox("Copy the image files", True, key=f"{key}-images")


def _new_folder(source: DatasetArguments, ending: str = "export") -> Path:
    """Propose an unused folder beside the dataset.

    For a sample, or where that place cannot be written, it lies in the working folder.
    """
    first = Path(source.path[0]).absolute()
    home = first if first.is_dir() else first.parent
    usable = Files(launch.root()).allows(home.parent) and os.access(home.parent, os.W_OK)
    base = home.parent if usable and not launch.is_sample(home) else launch.allowed_path(".")
    names = (f"{home.name}-{ending}" + (f"-{n}" if n > 1 else "") for n in count(1))
    return next(base / name for name in names if not (base / name).exists())


def _report(order: _Order, changes: pd.DataFrame) -> None:
    written, copied = changes.attrs["images"], changes.attrs["copied"]
    images, edited = counted(written, "image"), order.data.edited
    where = f"as {order.format} to {literal(order.path)}"
    if edited and edited.edits:
        where += f", with {counted(len(edited.edits), 'edit')}"
    if not order.images:
        st.success(f"Wrote the labels of {images} {where}. The image files stay where they are.")
    elif copied < written:
        few = f"only {copied:,}" if copied else "none"
        st.warning(f"Wrote the labels of {images} {where}, but {few} of the files could be copied.")
    else:
        st.success(f"Wrote {images} with their labels {where}.")
    for sentence in changes.attrs.get("fixes", ()):
        st.caption(literal(sentence))
    if training := changes.attrs.get("next run"):
        st.caption(literal(" ".join(["To train:", *training.notes])))
        if training.commands:
            st.code("\n".join(training.commands), "bash", wrap_lines=True)
    if order.lacks_saved_edits:
        st.warning("The export lacks the dataset's saved edits, which were not applied.")
    if edited and edited.stale:
        stale = counted(len(edited.stale), "edit")
        st.warning(f"The export lacks {stale} that could not be applied. Health has the list.")
    for shortfall in changes.attrs["shortfalls"]:
        st.warning(literal(in_app_words(shortfall)))
    is_note = changes["action"].isin(["note", "renumbered"])
    if is_note.any():
        st.info(
            "  \n".join(
                literal(in_app_words(note)) for note in changes["message"][is_note][:_MAX_NOTES]
            )
        )
    if len(changes := changes[~is_note | (is_note.cumsum() > _MAX_NOTES)]):
        with st.expander(f"{counted(len(changes), 'thing')} changed or could not be kept"):
            st.dataframe(changes, hide_index=True)

"""Shows the Diff page's counts, and each change on the picture before and after."""

from __future__ import annotations

import numpy as np
import streamlit as st
from msgspec.structs import replace

from inspector.app import launch
from inspector.app.diff.view import DiffView
from inspector.app.state import opened, scans
from inspector.app.state.work import long_work
from inspector.app.widgets.charts import table
from inspector.app.widgets.errors import show_empty
from inspector.app.widgets.layout import table_size, toolbar
from inspector.app.widgets.lists import choice_list
from inspector.app.widgets.pictures import image_picture, read_ahead, size_of
from inspector.app.widgets.sample import step_button
from inspector.app.widgets.viewer import viewer
from inspector.curation.diff import Difference
from inspector.curation.diff.difference import OBJECT_CHANGES
from inspector.datasets.schema import NO_ROW
from inspector.links import DatasetArguments
from inspector.structures.arrays import Ints
from inspector.visualization.labels import image_overlay
from inspector.visualization.overlay import Boxes, Overlay, Style
from inspector.visualization.paint import window_around

_TITLES = {
    "retracked": "Tracks changed",
    "rescored": "Scores changed",
    "redescribed": "Attributes changed",
    "image-added": "Images added",
    "image-removed": "Images removed",
    "image-changed": "Pictures changed",
    "class-renumbered": "Classes renumbered",
    "split-changed": "Splits changed",
}
_GHOST = Style("#ffffff", dash=(5, 4))


def difference(view: DiffView) -> Difference | None:
    """The difference to show, or None while it is computed or if there is no earlier version."""
    after = view.session.data
    if view.fixes.value:
        if (mended := scans.mended(after)) is None:
            return None
        before, after = after, mended.data
    elif typed := view.earlier.value:
        options = DatasetArguments() if view.without_options.value else view.session.source
        path = str(launch.allowed_path(typed))
        before = opened.dataset(replace(options, path=(path,), edits=None))
    elif after.edited:
        before = after.edited.source
    else:
        return None
    return long_work(
        "Comparing", (before, after), lambda task: Difference(before, after, progress=task.progress)
    ).result


def options_switch(view: DiffView) -> None:
    """Offer to open the earlier version without this dataset's options, if it has any."""
    if (
        view.earlier.value
        and replace(view.session.source, path=(), edits=None) != DatasetArguments()
    ):
        view.without_options.toggle(
            "Without this dataset's options",
            "Open the earlier version without the options from Overview, as an export needs.",
        )


def kind_list(view: DiffView, found: Difference) -> str:
    counts = {
        change: len(_cases(view, found, change)[0])
        for change in found.counts
        if found.counts[change]
    }
    kind = view.kind.among(sorted(counts, key=lambda change: not counts[change]))
    lines = {change: (_TITLES.get(change, change.capitalize()), n) for change, n in counts.items()}
    choice_list(kind, lines, 40 * len(counts))
    if not (classes := found.by_class()).empty:
        gained = classes["added"] + classes["relabelled to"]
        lost = classes["removed"] + classes["relabelled"]
        changed = classes[list(OBJECT_CHANGES)].sum(axis=1) - classes["added"] - lost
        sums = classes[["class"]].assign(**{"+": gained, "−": lost, "changed": changed})
        table(
            sums.rename(columns=str.capitalize),
            "diff-classes",
            lambda at: view.label.set(classes["class"].iloc[at]),
            **table_size(len(sums), 18 - len(counts)),
        )
    if view.label.value:
        st.button(
            "All classes",
            icon=":material/close:",
            size="small",
            on_click=view.label.set,
            args=(None,),
        )
    return kind.value


def before_and_after(view: DiffView, found: Difference, change: str) -> None:
    old, new = _cases(view, found, change)
    if not len(old):
        show_empty("That class has no such change.")
        return
    at = (view.case.value or 0) % len(old)
    rows = int(old[at]), int(new[at])

    def step(steps: int) -> None:
        view.case.set((at + steps) % len(old))

    with toolbar(wrap=False):
        step_button("Previous (←)", -1, step)
        step_button("Next (→)", 1, step)
        st.text(f"{at + 1:,} of {len(old):,}. {found.message(change, *rows)}", width="stretch")
    sides, images = (found.before, found.after), found.images_of(change, *rows)
    objects = rows if change in OBJECT_CHANGES else (NO_ROW, NO_ROW)
    changed_boxes = [
        data.boxes[row] for data, row in zip(sides, objects, strict=True) if row != NO_ROW
    ]
    steering = int(images[0] == NO_ROW)
    for side, column in enumerate(st.columns(2, gap="xsmall")):
        data, image, row = sides[side], images[side], objects[side]
        title = ("Before", "After")[side]
        if image == NO_ROW:
            column.caption(f"{title}: there is no such image.")
            continue
        overlay, focus = image_overlay(data, image, colors=found.after), None
        if changed_boxes:
            around = np.r_[np.min(changed_boxes, axis=0)[:2], np.max(changed_boxes, axis=0)[2:]]
            focus = window_around(around, size_of(data, image))
        if (
            changed_boxes
            and change in ("added", "removed", "moved")
            and objects[1 - side] != NO_ROW
        ):
            ghost = sides[1 - side].boxes[[objects[1 - side]]]
            overlay += Overlay([Boxes("The other version", ghost, _GHOST)])
        with column:
            viewer(
                image_picture(data, image),
                overlay,
                key=f"diff-{side}",
                subject=(change, rows),
                selected=None if row == NO_ROW else row,
                title=" · ".join(filter(None, [title, data.tables.images["split"][image].as_py()])),
                focus=focus,
                group="diff",
                on_step=step if side == steering else None,
            )
    following = found.images_of(
        change, int(old[(at + 1) % len(old)]), int(new[(at + 1) % len(old)])
    )
    read_ahead(
        lambda: [image_picture(d, n) for d, n in zip(sides, following, strict=True) if n != NO_ROW]
    )


def _cases(view: DiffView, found: Difference, change: str) -> tuple[Ints, Ints]:
    """The rows before and after of one kind of change, narrowed to the chosen class."""
    old, new = found.rows[change]
    if not (label := view.label.value) or change not in OBJECT_CHANGES:
        return old, new
    chosen = np.zeros(len(old), bool)
    for data, rows in (found.before, old), (found.after, new):
        if label in data.class_names:
            there = rows != NO_ROW
            chosen[there] |= data.classes[rows[there]] == data.class_names.index(label)
    return old[chosen], new[chosen]

"""The Augment page's views of one image."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from inspector.app.augment.view import AugmentView
from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.state.view import Choice
from inspector.app.widgets import charts
from inspector.app.widgets.gallery import Thumbnail, gallery, trace_tile
from inspector.app.widgets.layout import table_size, toolbar
from inspector.app.widgets.pictures import Picture, image_picture, stage_picture
from inspector.app.widgets.sample import (
    current_trace,
    sample_controls,
    select,
    show_cropped_out,
    show_failure,
    show_left_out,
    viewer_options,
)
from inspector.app.widgets.terms import object_count
from inspector.app.widgets.viewer import viewer
from inspector.common.errors import InspectorError
from inspector.common.text import tallied
from inspector.datasets.files import base_name
from inspector.pipeline import Trace
from inspector.recipe_coverage.samples.effect import object_changes
from inspector.visualization.labels import CLASSES, image_overlay, stage_overlay
from inspector.visualization.overlay import VERTICES, Overlay, Polyline
from inspector.visualization.stages import change_overlay, source_overlay, written_draws

_ALL_STEPS = "After all steps"
_DRAWS = 12
_MAX_NOTES = 3
_TABLE_ROWS, _TABLE_ROOM = 4, 150  # the table's rows, and the px that are left free for it
_MAX_VERTICES = 100  # with more vertices, their numbers start hidden
_MAX_TAGS = 15
_COLUMNS = {
    "size_before": st.column_config.NumberColumn("size before", format="%.0f px"),
    "size_after": st.column_config.NumberColumn("size after", format="%.0f px"),
    "visible": st.column_config.NumberColumn("visible", format="percent"),
    "swell": st.column_config.NumberColumn(
        "box growth", format="%.2f×", help="How much looser its box became, as after a rotation"
    ),
    "label": "class",
}


def result(session: Session) -> Trace:
    trace, stage = _heading(session)
    picture, overlay, title = _after(trace, stage)
    viewer(
        picture,
        overlay,
        key="result",
        title=title,
        leave=_TABLE_ROOM,
        **viewer_options(session, trace),
    )
    return trace


def before_and_after(session: Session) -> Trace:
    """Show the original beside the result. For a mosaic, that is the selected object's image."""
    trace, stage = _heading(session)
    data, options = session.data, viewer_options(session, trace)
    options.update(leave=_TABLE_ROOM, group="steps")
    index = trace.index if options["selected"] is None else int(data.image_of[options["selected"]])
    picture, overlay, title = _after(trace, stage)
    second: dict[str, Any] = {"subject": index, "on_step": None, "on_escape": None}
    left, right = st.columns(2, gap="xsmall")
    with left:
        width, height = data.sizes[index].tolist()
        viewer(
            image_picture(data, index),
            _legible(image_overlay(data, index)).hiding(CLASSES),
            key="before",
            title=f"{base_name(data.path(index))} · {width} × {height}",
            **options | second,
        )
    with right:
        viewer(picture, overlay.hiding(CLASSES), key="after", title=title, **options)
    return trace


def stages(session: Session) -> None:
    trace, _ = _heading(session, choose_stage=False)

    def show(number: int) -> None:
        _stage_option(session, trace).set(f"After {trace.stages[number].name}")
        AugmentView(session).look.set("Result")

    rows = [
        (now.name, written_draws(now.draws), "{} × {}".format(*now.size), now.objects.kept.sum())
        for now in trace.stages
    ]
    tiles = [trace_tile(trace, number, row[0], row[1]) for number, row in enumerate(rows)]
    gallery(tiles, key="stages", on_click=show, on_step=session.step_image, width=135)
    frame = pd.DataFrame(rows, columns=["stage", "random values", "size", "objects"])
    charts.table(frame, "stage-table", show, **table_size(len(frame), 9))


def many_draws(session: Session) -> None:
    place, pipeline = session.place, session.pipeline
    epochs = range(place.epoch, place.epoch + _DRAWS)
    with toolbar():
        sample_controls(session)
        st.caption("This image in the next epochs. Click one to look closer.")

    def show(number: int) -> None:
        place.epoch = epochs[number]
        AugmentView(session).look.set("Result")

    with st.container(key="work-draws"), st.spinner("Making the samples"):
        show_failure(session.trace())
        tiles = _draw_tiles([pipeline.trace(place.image, epoch, place.copy) for epoch in epochs])
    gallery(tiles, key="draws", on_click=show, on_step=session.step_image)


def _draw_tiles(traces: list[Trace]) -> list[Thumbnail]:
    """Make a tile for each epoch, captioned with the first few random values that set it apart."""
    drawn = [_draw_notes(trace) for trace in traces]
    common = set(drawn[0]).intersection(*drawn)
    tiles = []
    for trace, notes in zip(traces, drawn, strict=True):
        shown = [note for note in notes if note not in common][:_MAX_NOTES]
        if lost := np.count_nonzero(~trace.objects.kept):
            shown.insert(0, f"{lost:,} dropped")
        tiles.append(trace_tile(trace, -1, f"epoch {trace.epoch}", ", ".join(shown)))
    return tiles


def _draw_notes(trace: Trace) -> list[str]:
    """Describe a sample's random values in short notes.

    Steps that are only switched on or off come first, then single numbers, and then lists.
    """
    applied = {name: drawn for name, drawn in trace.draws.items() if drawn.get("applied", True)}
    values = [item for drawn in applied.values() for item in drawn.items() if item[0] != "applied"]
    values.sort(key=lambda item: isinstance(item[1], list))
    switches = [name for name, drawn in applied.items() if list(drawn) == ["applied"]]
    return switches + [written_draws({key: value}) for key, value in values]


def drawn_values(session: Session) -> dict[str, str]:
    """The random values that each step drew for the sample in view, as text for the editor."""
    try:
        trace, _ = current_trace(session)
    except InspectorError:  # the error is shown in place of the picture
        return {}
    lines = {name: written_draws(draws) for name, draws in trace.draws.items()}
    return {name: f"Random values of this sample: {line}" for name, line in lines.items() if line}


def _heading(session: Session, choose_stage: bool = True) -> tuple[Trace, int]:
    """Draw the row that picks the copy and the stage, and sums up what the steps did.

    Returns the trace and the chosen stage, which is −1 for the final one.
    """
    trace, batch = current_trace(session)
    counts = _changes(trace)["change"].value_counts(sort=False).drop("whole")
    changed = tallied(counts.to_dict())
    objects = object_count(session.data, trace.objects.row)
    total = f"{objects}: {changed or 'none cut, loosened or dropped'}"
    option = _stage_option(session, trace)
    with toolbar():
        if choose_stage:
            option.menu("Stage", width=170)
        sample_controls(session)
        st.text(" · ".join(filter(None, [total, batch])))
    with st.container(key="work-failure"):
        show_failure(trace)
        show_left_out(session, trace)
        show_cropped_out(session, trace)
    return trace, list(option.values).index(option.value) - 1


def _stage_option(session: Session, trace: Trace) -> Choice:
    return AugmentView(session).stage.among(
        [_ALL_STEPS, *(f"After {now.name}" for now in trace.stages)]
    )


@caches.until_edited(4)
def _after(trace: Trace, stage: int) -> tuple[Picture, Overlay, str]:
    overlay = _legible(stage_overlay(trace, stage)) + source_overlay(trace, stage)
    if stage == -1:
        changed = _changes(trace)
        changed = changed[~changed["change"].isin(["whole", "dropped"])]
        notes = dict(zip(changed.index, change_notes(changed), strict=True))
        tags = change_overlay(trace, notes)
        overlay += tags.hiding(*tags.layers) if len(changed) > _MAX_TAGS else tags
    return stage_picture(trace, stage), overlay, "{} × {}".format(*trace.stages[stage].size)


def change_notes(changes: pd.DataFrame) -> list[str]:
    """Describe each row of `object_changes` in a few words."""
    return [
        {"cut": f"cut to {visible:.0%}", "loosened": f"box grew {swell:.2f}×"}.get(change, change)
        for change, visible, swell in changes[["change", "visible", "swell"]].to_numpy()
    ]


@caches.until_edited(4)
def _changes(trace: Trace) -> pd.DataFrame:
    return object_changes(trace.chunk, trace.position)


def _legible(overlay: Overlay) -> Overlay:
    """Show vertex numbers and class tags from the start only if there are few of them."""
    numbered = [shape for shape in overlay.shapes if isinstance(shape, Polyline) and shape.numbered]
    if sum(len(ring) for shape in numbered for ring in shape.rings) <= _MAX_VERTICES:
        overlay = overlay.showing(VERTICES)
    tags = sum(shape.layer == CLASSES for shape in overlay.shapes)
    return overlay.hiding(CLASSES) if tags > _MAX_TAGS else overlay


def object_table(session: Session, trace: Trace) -> None:
    """List the objects: the selected one, then the most changed, and last those out of view."""
    table = _changes(trace).sort_values("change", ascending=False, kind="stable")
    table = table.iloc[np.lexsort((table["visible"] == 0, table["object"] != session.place.object))]
    columns = ["object", "label", "change", "visible", "swell", "size_before", "size_after"]
    if (table["image"] != trace.index).any():
        table = table.assign(source=[base_name(session.data.path(i)) for i in table["image"]])
        columns.insert(2, "source")
    charts.table(
        table[[*columns, "reason"]].round({"visible": 2}),
        "changes",
        lambda position: select(session, table["object"].iloc[position]),
        column_config=_COLUMNS,
        **table_size(len(table), _TABLE_ROWS),
    )

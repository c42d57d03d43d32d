"""The Targets page's picture: one encoder's locations, IoUs, decoded shapes or arrays."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from inspector.app.state import caches
from inspector.app.state.session import Session
from inspector.app.targets.choices import Shown, locations, other_recipe, probe, set_pixel
from inspector.app.targets.view import TargetsView
from inspector.app.widgets import charts
from inspector.app.widgets.errors import show_empty
from inspector.app.widgets.layout import table_size, toolbar
from inspector.app.widgets.live import redraw
from inspector.app.widgets.pictures import Picture, stage_picture
from inspector.app.widgets.sample import (
    current_trace,
    image_picker,
    sample_controls,
    select,
    selected_at,
    show_cropped_out,
    show_failure,
    show_left_out,
    viewer_options,
)
from inspector.app.widgets.terms import object_count
from inspector.app.widgets.text import literal
from inspector.app.widgets.viewer import Click, viewer
from inspector.common.errors import InspectorError
from inspector.common.text import counted, tallied
from inspector.pipeline import Recipe, Trace
from inspector.recipe_coverage.samples.quirks import differences, differing_arrays, quirks_at_work
from inspector.visualization import arrays, targets
from inspector.visualization.labels import LINES, MASKS, POLYGONS
from inspector.visualization.locations import CANDIDATES_NOTE, Locations
from inspector.visualization.overlay import Overlay
from inspector.visualization.stages import source_overlay

_ALL_LEVELS, _ALL_CHANNELS = "All levels", "Maximum of channels"
_TABLE_ROWS = 6
_TABLE_ROOM = table_size(_TABLE_ROWS, _TABLE_ROWS)["height"] + 8

# A function that draws one of the views, and returns its overlay and a caption.
Layers = Callable[[Session, Shown], tuple[Overlay, str]]


def encoder_view(session: Session) -> Shown | None:
    """Draw the controls and the picture. Returns None if the recipe has no encoder."""
    with (first_row := toolbar()):
        image_picker(session)
    recipe = _recipe(session)
    if not recipe.encoders:
        show_empty("This recipe has no encoder. Add one on the left, or choose a preset.")
        return None
    trace, batch = current_trace(session, recipe)
    with toolbar():
        shown = _choose(session, trace)
        views = _views(shown.found)
        with first_row:
            view = TargetsView(session).overlay.among(views).buttons("View")
        if view == "Arrays" and not trace.failure:
            _choose_map(session, shown, draw=True)
        compare = TargetsView(session).faithful.toggle(
            "Faithful vs corrected",
            "The original code's targets, with its mistakes, beside the corrected ones.",
        )
        sample_controls(session, recipe)
    with st.container(key="work-failure", gap="xsmall"):
        if not compare:
            show_failure(trace)
        show_left_out(session, trace)
        show_cropped_out(session, trace)
        if shown.found.trace.candidates_only(shown.found.name):
            st.caption(f":material/info: {CANDIDATES_NOTE}")
    st.text(" · ".join(filter(None, [_verdict(shown), batch])))

    if compare:
        _side_by_side(session, shown, views[view])
    else:
        with_table = view in ("Decoded", "Arrays") and not trace.failure
        _show(session, shown, views[view], "targets", leave=_TABLE_ROOM if with_table else 0)
        if with_table:
            (_decoded_table if view == "Decoded" else _array_table)(session, shown)
    return shown


def _recipe(session: Session) -> Recipe:
    with st.container(key="work-under"):
        if (other := other_recipe(session)) is None:
            return session.recipe
        with toolbar():
            st.markdown(f":orange[:material/compare_arrows:] Shown under {literal(other[0])}")
            st.button("Show under my recipe", on_click=TargetsView(session).under.set, args=(None,))
    return other[1]


def _choose(session: Session, trace: Trace) -> Shown:
    encoders, view = trace.chunk.recipe.encoders, TargetsView(session)
    encoder = view.encoder.among(sorted(encoders, key=lambda n: not encoders[n].assigns))
    if len(encoders) > 1:
        encoder.menu("Encoder", width=145)
    found = locations(trace, encoder.value)
    names = [level.name for level in found.levels]
    level = view.level.among([_ALL_LEVELS, *names])
    if len(names) > 1:
        level.menu("Level", width=125)
    levels = [n for n, name in enumerate(names) if level.value in (name, _ALL_LEVELS)]
    sampled = (not trace.failure and found.subsamples) and view.sampled.toggle(
        "After sampling", "Only the random few that the loss sees in this epoch."
    )
    return Shown(found, levels, sampled, selected_at(session, trace))


def _views(found: Locations) -> dict[str, Layers]:
    views: dict[str, Layers] = {"Locations": _locations} if found.levels else {}
    if found.has_anchors:
        views["IoU"] = _heat
    return views | {"Decoded": _decoded, "Arrays": _map}


def _verdict(shown: Shown) -> str:
    """Say what became of the selected object or, if none is selected, of all objects."""
    fates, trace = shown.found.fates, shown.trace
    if fates is None:
        return f"{shown.found.name} assigns no locations, so it loses no object."
    if shown.at is None:
        counts = fates["fate"].value_counts()
        tally = tallied(counts.to_dict())
        return (
            f"{object_count(trace.chunk.data, trace.objects.row)}: {tally}"
            if tally
            else "No objects"
        )
    row = fates.iloc[shown.at]
    name = [*trace.chunk.scenes.class_names, "background"][trace.objects.classes[shown.at]]
    facts = [f"Object {row['object']} ({name}, {row['width']:.0f} × {row['height']:.0f} px)"]
    facts[0] += f": {row['fate']}"
    if shown.found.levels:
        kept = f", {row['kept']} after sampling" if row["kept"] != row["positives"] else ""
        facts.append(counted(int(row["positives"]), "location") + kept)
    if np.isfinite(row["best_iou"]):
        facts.append(f"best IoU {row['best_iou']:.2f}")
    return " · ".join(filter(None, [*facts, row["reason"], row["flag"]]))


def _locations(session: Session, shown: Shown) -> tuple[Overlay, str]:
    overlay = _location_overlay(shown.found, tuple(shown.levels), shown.sampled)
    if shown.at is not None:
        of_object = targets.object_overlay(shown.found, shown.at, shown.levels, shown.sampled)
        overlay = overlay.hiding(*set(overlay.layers) - {targets.GRID}) + of_object
    return overlay, ""


def _heat(session: Session, shown: Shown) -> tuple[Overlay, str]:
    overlay, best = targets.heat_overlay(shown.found, shown.levels, shown.at)
    whose = "any object" if shown.at is None else "this object"
    return overlay, f"Best IoU of a cell's anchors with {whose}: purple 0, yellow {best:.2f}"


def _decoded(session: Session, shown: Shown) -> tuple[Overlay, str]:
    if (shapes := _decode(shown.trace, shown.found.name)) is None:
        return Overlay(), "These arrays hold no shapes"
    caption = f"The arrays decode to {counted(len(shapes.boxes), 'shape')}"
    return arrays.decoded_overlay(shown.trace, shapes), caption


def _map(session: Session, shown: Shown) -> tuple[Overlay, str]:
    if (chosen := _choose_map(session, shown)) is None:
        return Overlay(), "None of this encoder's arrays is laid out as a map"
    key, found, channel = chosen
    plane = found.plane(channel)
    return found.overlay(channel), f"{key}: from {plane.min():.4g} to {plane.max():.4g}"


def _choose_map(
    session: Session, shown: Shown, draw: bool = False
) -> tuple[str, arrays.Map, int | None] | None:
    if not (maps := arrays.maps(shown.trace, shown.found.name)):
        return None
    key = TargetsView(session).array.among(maps)
    count = len(maps[key.value].values)
    channel = TargetsView(session).channel.among(
        [_ALL_CHANNELS, *(f"Channel {n}" for n in range(count))]
    )
    if draw:
        key.menu("Array", width=190)
    if draw and count > 1:
        channel.menu("Channel", width=150)
    number = list(channel.values).index(channel.value) - 1
    return key.value, maps[key.value], None if number < 0 else number


def _show(
    session: Session, shown: Shown, view: Layers, key: str, title: str = "", **options: Any
) -> None:
    trace, panel = shown.trace, TargetsView(session).panel
    overlay, caption = (Overlay(), trace.failure) if trace.failure else view(session, shown)
    labels = _label_overlay(shown.found)
    labels = labels.hiding(MASKS, POLYGONS, LINES) if view is _map else labels
    overlay = targets.stacked(labels, overlay)
    if panel.value == "Pixel" and not trace.failure and (probed := probe(session, shown)):
        overlay += targets.probe_overlay(shown.found, *probed)

    def click(where: Click) -> None:
        if where.object is None and shown.at is None and panel.value == "Objects":
            panel.set("Pixel")
        select(session, where.object)
        set_pixel(session, where.x, where.y)
        redraw("picture", "details")

    options = viewer_options(session, trace) | {"on_click": click} | options
    title = " · ".join(filter(None, [title, caption]))
    viewer(_picture(trace), overlay, key=key, title=title, **options)


def _side_by_side(session: Session, shown: Shown, view: Layers) -> None:
    sides = {}
    columns = st.columns(2, gap="xsmall")
    for column, name in zip(columns, ("Faithful", "Corrected"), strict=True):
        trace, _ = current_trace(
            session, shown.trace.chunk.recipe.replace(faithful=name == "Faithful")
        )
        sides[name] = found = locations(trace, shown.found.name)
        side = replace(shown, found=found, at=selected_at(session, trace))
        keyboard = {} if name == "Faithful" else {"on_step": None, "on_escape": None}
        with column:
            _show(session, side, view, name, name, leave=_TABLE_ROOM + 35, group="both", **keyboard)
    quirks = quirks_at_work(*(found.trace.chunk.recipe for found in sides.values()))
    table = differences(sides["Faithful"].trace, sides["Corrected"].trace, shown.found.name)
    if not quirks:
        st.text("Faithful switches on no mistake in this recipe, so the targets are the same.")
        return
    keys = differing_arrays(sides["Faithful"].trace, sides["Corrected"].trace)
    changes = [f"the locations or fate of {counted(len(table), 'object')}"] * bool(len(table))
    changes += [f"the values of {', '.join(keys)}"] * bool(keys)
    st.text(
        f"Faithful switches on {', '.join(quirks)}. "
        f"Here that changes {', and '.join(changes) or 'no array'}."
    )
    if len(table):
        charts.table(
            table,
            "differences",
            lambda position: select(session, table["object"].iloc[position]),
            **table_size(len(table), _TABLE_ROWS),
            column_config={"reason": st.column_config.TextColumn("why, if faithful", width=440)},
        )


def _decoded_table(session: Session, shown: Shown) -> None:
    """Compare each label with the closest decoded shape, and list those that differ first."""
    if (shapes := _decode(shown.trace, shown.found.name)) is None:
        return
    table, kept = arrays.agreement(shown.trace, shapes), shown.trace.objects.kept
    if shown.found.fates is not None:
        table.insert(2, "fate", shown.found.fates["fate"].to_numpy()[kept])
    fine = (table["verdict"] == "same") | shown.trace.objects.ignored[kept]
    table = table.iloc[np.lexsort((shown.trace.objects.ignored[kept], fine))]
    charts.table(
        table.drop(columns="decoded") if shapes.classes is None else table,
        "agreement",
        lambda position: select(session, table["object"].iloc[position]),
        **table_size(len(table), _TABLE_ROWS),
        column_config={
            "label": "class",
            "decoded": "decoded class",
            "iou": st.column_config.NumberColumn("IoU", format="%.3f"),
            "verdict": "decodes to",
        },
    )


def _array_table(session: Session, shown: Shown) -> None:
    table, prefix = _array_facts(shown.trace), shown.found.encoder.prefix
    charts.table(
        table,
        "arrays",
        lambda at: TargetsView(session).array.set(table["key"][at].removeprefix(prefix)),
        **table_size(len(table), _TABLE_ROWS),
    )


@caches.until_edited(4)
def _picture(trace: Trace) -> Picture:
    try:
        return Picture.of(targets.canvas_picture(trace))
    except InspectorError:
        return stage_picture(trace)  # a placeholder that says why


@caches.until_edited(4)
def _label_overlay(found: Locations) -> Overlay:
    return targets.fate_overlay(found) + source_overlay(found.trace)


# These are cached because a click changes none of them.
_location_overlay = caches.until_edited(4)(targets.location_overlay)
_decode = caches.until_edited(2)(Trace.decoded)
_array_facts = caches.until_edited(2)(arrays.array_table)

"""Shows crops of the objects behind a number on the Coverage page."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from inspector.app.coverage.view import CoverageView
from inspector.app.navigation import go_to_targets, go_to_viewer
from inspector.app.state import caches
from inspector.app.state.history import packed_with_name
from inspector.app.state.session import Session
from inspector.app.widgets.gallery import TILE_ASPECT, Thumbnail, gallery, object_tiles
from inspector.app.widgets.lists import page_of_cases
from inspector.app.widgets.pictures import THUMBNAIL_SIDE, Picture, stage_picture
from inspector.app.widgets.terms import object_count
from inspector.app.widgets.text import literal
from inspector.common.text import counted
from inspector.diagnosis.report.pictures import lost_picture
from inspector.pipeline import Pipeline
from inspector.structures.polygons import ShapeKind
from inspector.visualization.labels import CLASSES, TRANSCRIPTIONS, stage_overlay
from inspector.visualization.overlay import Overlay
from inspector.visualization.paint import window_around
from inspector.visualization.styles import FATE_STYLES, OUTCOME_COLORS

_INPUT = "on the input"  # what `lost_picture` calls a crop of the network's input
_PICTURED = "object", "image", "sample", "epoch", "copy", "visible", "fate", "by"


def crops(
    session: Session,
    pipeline: Pipeline,
    title: str,
    cases: pd.DataFrame,
    browse: Callable[[], None],
    name: str = "",
    size: int = 6,
) -> None:
    """Show a page of crops for `cases`, from `recipe_coverage.cases` or `Outcomes.undertrained`.

    A click opens one on the Targets page. `name` names the recipe, if it is not the one in use.
    """
    on_page, heading = page_of_cases(literal(title), cases, CoverageView(session).page, size)
    shown = on_page.to_dict("records")
    with heading:
        st.button(
            object_count(pipeline.data, cases["object"].to_numpy()),
            key="browse-cases",
            icon=":material/photo_library:",
            help="Show them all on the Browse page",
            disabled=not shown,
            on_click=browse,
        )
    if not shown:
        st.caption("This recipe has no such objects. Click another count.")
        return

    def open_case(position: int) -> None:
        case, recipe = shown[position], pipeline.recipe
        if pd.isna(case["sample"]) or case["sample"] not in pipeline.subset.usable:
            go_to_viewer(case["image"], case["object"])
        under = "" if recipe == session.recipe else packed_with_name(recipe, name)
        go_to_targets(case["object"], case["sample"], case["epoch"], case["copy"], under=under)

    gallery([_tile(pipeline, case) for case in shown], key="crops", on_click=open_case, width=150)
    displaced = any(pd.notna(case["by"]) for case in shown)
    st.caption(
        "Crops of the network's input. Click one for its locations."
        + " A blue box took the lost one's place." * displaced
    )


def _tile(pipeline: Pipeline, case: dict[Any, Any]) -> Thumbnail:
    is_undertrained = case.get("outcome") in OUTCOME_COLORS
    word = case["outcome"] if is_undertrained else case["fate"]
    color = OUTCOME_COLORS[word] if is_undertrained else FATE_STYLES[word].color
    notes = [case["why"] if is_undertrained else case["reason"] or _locations(case)]
    if pd.isna(case["sample"]):  # the object is in no sample
        (tile,) = object_tiles(pipeline.data, [case["object"]])
    else:
        numbers = (int(case[name]) for name in ("object", "image", "sample", "epoch", "copy"))
        picture, overlay, shown = _picture(
            pipeline, (*numbers, *(case[name] for name in _PICTURED[5:]))
        )
        tile = Thumbnail(picture, overlay)
        notes += [case["flag"], f"shown {shown}" * (shown != _INPUT)]
    if is_undertrained and case["sound"]:
        notes.append(f"a sound target in {case['sound']:.0f} of {case['in_view']:,.0f} samples")
    note = " · ".join(filter(None, notes))
    return replace(tile, caption=f"{case['label']} · {word}", note=note, color=color)


def _locations(case: dict[Any, Any]) -> str:
    noun = "candidate location" if case["fate"] == "candidate" else "positive location"
    count = (
        counted(int(case["positives"]), noun) if case["positives"] else f"object {case['object']}"
    )
    return count if pd.isna(case["best_iou"]) else f"{count}; best IoU {case['best_iou']:.2f}"


@caches.until_edited(120)
def _picture(pipeline: Pipeline, values: tuple[Any, ...]) -> tuple[Picture, Overlay, str]:
    """Return a case's crop, the overlay to draw on it, and words for where it was taken."""
    case = dict(zip(_PICTURED, values, strict=True))
    if case["fate"] != "dropped" and _shape_matters(pipeline, case["object"]):
        trace = pipeline.trace(case["sample"], case["epoch"], case["copy"])
        copies = np.flatnonzero((trace.objects.row == case["object"]) & trace.objects.kept)
        if len(copies) and not trace.failure:
            window = window_around(
                trace.objects.boxes[copies[0]], trace.stages[-1].size, TILE_ASPECT
            )
            fates = dict.fromkeys(range(len(trace.objects)), case["fate"])
            shapes = stage_overlay(trace, fates=fates).of_objects([case["object"]])
            crop = stage_picture(trace, side=THUMBNAIL_SIDE, window=window)
            return replace(crop, original=None), shapes.hiding(CLASSES, TRANSCRIPTIONS), _INPUT
    pixels, shown = lost_picture(pipeline, case, pixels=True)
    return Picture.of(pixels), Overlay(), shown


def _shape_matters(pipeline: Pipeline, row: int) -> bool:
    """Whether to draw the object's shape, as a box says little of a word, a mask or a lane."""
    kind = pipeline.data.polygons(np.array([row])).kinds[0]
    outlined = any(encoder.needs_outlines for encoder in pipeline.recipe.targets)
    return outlined or kind in (ShapeKind.MASK, ShapeKind.LINE, ShapeKind.ROTATED)

"""The pictures behind a number on the Coverage page."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import pandas as pd
import streamlit as st

from inspector.analysis.report.pictures import lost_picture
from inspector.pipeline import Pipeline
from inspector.render.styles import FATE_STYLES
from inspector.ui.gallery import Tile, gallery
from inspector.ui.listing import pager
from inspector.ui.navigation import go_to_rows, go_to_targets, go_to_viewer
from inspector.ui.pictures import Picture
from inspector.ui.sample import toolbar
from inspector.ui.state import Session
from inspector.ui.text import counted, literal

_PICTURED = "object", "image", "sample", "epoch", "copy", "visible", "fate", "by"


def crops(
    session: Session, pipeline: Pipeline, title: str, cases: pd.DataFrame, size: int = 6
) -> None:
    """A page of `cases`, as `analysis.cases` gives them. A click opens one on the Targets page."""
    with toolbar(wrap=False):
        st.subheader(literal(title), anchor=False)
        shown = cases.iloc[pager(session, len(cases), size)].to_dict("records")
        st.button(
            counted(len(cases), "object"),
            key="browse-cases",
            icon=":material/photo_library:",
            help="Show them all on the Browse page",
            disabled=not shown,
            on_click=lambda: go_to_rows(title, objects=cases["object"]),
        )
    if not shown:
        st.caption("There are none under this recipe. Choose another count.")
        return

    in_use = pipeline.recipe == session.recipe

    def open_case(position: int) -> None:
        case = shown[position]
        if not in_use:  # Targets would show what another recipe does
            go_to_viewer(case["image"], case["object"])
        go_to_targets(case["object"], case["sample"], case["epoch"], case["copy"])

    gallery([_tile(pipeline, case) for case in shown], key="crops", on_click=open_case)
    st.caption(
        "Crops of the network's input. Other objects are white, and one that took this one's"
        f" place is blue. Click a crop for its {'locations' if in_use else 'image'}."
    )


def _tile(pipeline: Pipeline, case: dict[Any, Any]) -> Tile:
    picture, shown = _picture(pipeline, tuple(case[name] for name in _PICTURED))
    notes = [case["reason"] or _locations(case), case["flag"]]
    if case.get("appearances", 1) > 1 and case["times_lost"]:
        notes.append(f"lost {case['times_lost']:,} of {case['appearances']:,} times")
    if shown != "on the input":
        notes.append(f"shown {shown}")
    caption, note = f"{case['label']} · {case['fate']}", " · ".join(filter(None, notes))
    return Tile(picture, caption=caption, note=note, color=FATE_STYLES[case["fate"]].color)


def _locations(case: dict[Any, Any]) -> str:
    noun = "candidate location" if case["fate"] == "candidate" else "positive location"
    count = counted(case["positives"], noun) if case["positives"] else f"object {case['object']}"
    return count if pd.isna(case["best_iou"]) else f"{count}; best IoU {case['best_iou']:.2f}"


@lru_cache(maxsize=120)
def _picture(pipeline: Pipeline, case: tuple[Any, ...]) -> tuple[Picture, str]:
    pixels, shown = lost_picture(pipeline, dict(zip(_PICTURED, case, strict=True)), pixels=True)
    return Picture.of(pixels), shown

"""Lists the kinds of finding on the Health page, and shows the pictures of the chosen kind."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from inspector.app.health.remedies import advice_with_buttons
from inspector.app.health.suspects import with_proposal
from inspector.app.health.view import HealthView
from inspector.app.navigation import go_to_browse, go_to_viewer
from inspector.app.state import content
from inspector.app.state.session import Session
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.gallery import Thumbnail, gallery, image_tiles, object_tiles
from inspector.app.widgets.layout import SEVERITY_MARKS
from inspector.app.widgets.lists import choice_list, page_of_cases
from inspector.app.widgets.pictures import THUMBNAIL_SIDE, Picture, size_of
from inspector.app.widgets.terms import in_app_words
from inspector.app.widgets.text import literal
from inspector.checks import CODES, SEVERITIES
from inspector.common.errors import InspectorError
from inspector.common.text import counted, with_short_names
from inspector.curation.selection import Filters
from inspector.curation.spreadsheets import table_bytes
from inspector.datasets import Dataset
from inspector.diagnosis.report import report_html
from inspector.pipeline import Pipeline, Recipe
from inspector.structures.images import decode_image
from inspector.visualization.overlay import Boxes, Overlay, Raster, Style

_NOUNS = {"error": "error", "warning": "warning", "info": "note"}
_COLORS = {"error": "#e5484d", "warning": "#e69f00", "info": "#3d8bf2"}
_ALL = "all"
_NAMING_CLASSES = (
    "class-missing-from-split",
    "similar-class-names",
    "confused-classes",
    "rare-class",
)
_MAX_LINES = 200  # messages that are listed for a kind without pictures
_SINGLES_PER_PAGE, _PAIRS_PER_PAGE = 8, 6

_Subject = tuple[int, int | None]  # an image, and perhaps one of its objects


_BINARY, _INSTANCE = Style("#ff3b6b", fill=0.7), Style("#2fd3ff", fill=0.7)
_DECLARED = Style("#ff3b6b", dash=(6, 4))


def headline(findings: pd.DataFrame) -> str:
    counts = findings["severity"].value_counts()
    said = [counted(counts[name], _NOUNS[name]) for name in SEVERITIES if name in counts]
    return ", ".join(said) or "No findings"


def downloads(data: Dataset, findings: pd.DataFrame, pixels: bool) -> None:
    findings = findings.drop(columns="suspect", errors="ignore")
    st.download_button(
        "CSV",
        partial(table_bytes, findings, "csv"),
        "findings.csv",
        key="findings-csv",
        on_click="ignore",
        icon=":material/download:",
    )
    st.download_button(
        "Report",
        lambda: report_html(Pipeline(data, Recipe()), findings=findings, pixels=pixels),
        "report.html",
        "text/html",
        key="report",
        help="Findings and statistics in one HTML file. The report on Coverage adds outcomes.",
        on_click="ignore",
        type="primary",
        icon=":material/download:",
    )


def content_status(session: Session) -> None:
    """Offer to compute embeddings or, once they exist, say how far to trust their suspects."""
    with boundary():
        if found := content.offered(session):
            with st.popover("How far to trust the suspects", icon=":material/verified:"):
                st.text("\n\n".join(found.notes))


def kind_list(session: Session, findings: pd.DataFrame) -> str:
    """List the kinds of finding, and return the chosen one: a code, a severity or "all"."""
    counts = {_ALL: len(findings)}
    for found, count in findings["code"].value_counts(sort=False).items():
        code, severity = str(found), CODES[str(found)].severity
        counts[severity] = counts.get(severity, 0) + count
        counts[code] = count
    lines = {
        name: ("\u2003" * (name in CODES) + _title(name), count) for name, count in counts.items()
    }
    return choice_list(HealthView(session).kind.among(counts), lines, 680)


def kind_view(session: Session, findings: pd.DataFrame, chosen: str) -> None:
    kind = CODES.get(chosen)
    found = findings[findings["code"] == chosen] if kind else _in_turns(findings, chosen)
    found, unseen = found[found["image"].notna()], found[found["image"].isna()]
    paired = kind is not None and kind.other is not None
    size = _PAIRS_PER_PAGE if paired else _SINGLES_PER_PAGE
    shown, heading = page_of_cases(_title(chosen), found, HealthView(session).page, size)
    with heading:
        classes = _classes_named(session.data, unseen)
        if st.button(
            "Show in Browse",
            key="browse-findings",
            icon=":material/photo_library:",
            disabled=found.empty and not classes,
        ):
            _browse(found, classes)
        st.button(
            "Review",
            key="review-findings",
            icon=":material/rate_review:",
            type="primary",
            help="Decide on each in turn, by keyboard.",
            disabled=found.empty,
            on_click=_start_review,
            args=(HealthView(session), chosen),
        )
    if kind:
        advice_with_buttons(session, kind.advice)
    pictured = _with_short_paths(session, shown).to_dict("records")
    for finding in pictured:  # a tile is narrow, so drop the folders from paths
        finding["message"] = with_short_names(finding["message"])
    if paired:
        with st.container(horizontal=True, key="pairs"):
            for number, finding in enumerate(pictured):
                with st.container(gap="xsmall"):
                    _pair(session.data, finding, number)
    elif pictured:
        _singles(session, pictured, named_by_kind=kind is None)
    if len(unseen):
        _without_pictures(session, unseen.sort_index(), 150 if pictured else 600, kind is None)


def _start_review(view: HealthView, chosen: str) -> None:
    view.kind.set(chosen)  # the address may name a kind that has no findings left
    view.reviewing.set(True)


def _without_pictures(session: Session, found: pd.DataFrame, height: int, titled: bool) -> None:
    """List the findings that have no image, such as those on label files and the class list."""
    listed = _with_short_paths(session, found.groupby("code").head(_MAX_LINES))
    with st.container(height=height, border=False, gap="xsmall"):
        for code, of_code in listed.groupby("code", sort=False):
            if titled:
                st.markdown(f"**{_title(str(code))}**")
            st.text("\n".join(of_code["message"]))
            if more := (found["code"] == code).sum() - len(of_code):
                st.caption(f"The CSV has {more:,} more.")


def _title(name: str) -> str:
    if name in CODES:
        return f"{SEVERITY_MARKS[CODES[name].severity]} {CODES[name].title}"
    return "All findings" if name == _ALL else f"{_NOUNS[name].capitalize()}s"


def _in_turns(findings: pd.DataFrame, severity: str) -> pd.DataFrame:
    """Order findings so that the kinds take turns, and a common kind hides no other."""
    found = findings if severity == _ALL else findings[findings["severity"] == severity]
    return found.take(found.groupby("code").cumcount().to_numpy().argsort(kind="stable"))


def _with_short_paths(session: Session, found: pd.DataFrame) -> pd.DataFrame:
    """Remove from the findings' messages the folder that all paths start with."""
    messages = found["message"]
    paths = [Path(path).absolute() for path in (*session.source.path, session.data.path(0))]
    shared = (top for top in paths[-1].parents[:-1] if all(p.is_relative_to(top) for p in paths))
    if folder := next(shared, None):
        messages = messages.str.replace(f"{folder}{os.sep}", "", regex=False)
    return found.assign(message=[in_app_words(text) for text in messages])


def _singles(session: Session, found: list[dict[Any, Any]], named_by_kind: bool) -> None:
    data, embeddings = session.data, content.known(session)
    subjects = [(finding["image"], finding["object"]) for finding in found]
    tiles = []
    for tile, finding in zip(_tiles(data, subjects), found, strict=True):
        tile = showing_fault(data, tile, finding)
        if embeddings and finding.get("suspect") is not None:
            tile = with_proposal(embeddings, data, tile, finding)
        if named_by_kind:
            kind = CODES[finding["code"]]
            tile = replace(tile, caption=kind.title, color=_COLORS[kind.severity])
        tiles.append(tile)
    width = 300 if len(tiles) <= 2 else 150
    gallery(tiles, key="findings", width=width, on_click=lambda at: go_to_viewer(*subjects[at]))


def _pair(data: Dataset, finding: dict[Any, Any], number: int) -> None:
    """Show a finding about two images or objects, with the earlier one on the left."""
    subjects: list[_Subject] = [(finding["image"], finding["object"])]
    if (other := finding["other"]) is not None:
        of_objects = CODES[finding["code"]].other == "object"
        subjects.insert(0, (data.image_of[other], other) if of_objects else (other, None))
    splits = data.tables.images["split"]
    tiles = [
        replace(tile, note=splits[image].as_py() if row is None else f"object {row}")
        for tile, (image, row) in zip(_tiles(data, subjects), subjects, strict=True)
    ]
    gallery(tiles, key=f"pair-{number}", columns=2, on_click=lambda at: go_to_viewer(*subjects[at]))
    st.caption(literal(finding["message"]))


def _tiles(data: Dataset, subjects: Sequence[_Subject]) -> list[Thumbnail]:
    images = iter(image_tiles(data, [image for image, row in subjects if row is None]))
    objects = iter(object_tiles(data, [row for _, row in subjects if row is not None]))
    return [next(images if row is None else objects) for _, row in subjects]


def _classes_named(data: Dataset, found: pd.DataFrame) -> list[str]:
    """The classes that the findings' messages quote. Such findings have no object's row."""
    messages = "\n".join(found["message"][found["code"].isin(_NAMING_CLASSES)])
    return [name for name in data.class_names if repr(name) in messages]


def _browse(found: pd.DataFrame, classes: list[str]) -> None:
    if found.empty:
        go_to_browse(Filters(label=tuple(classes)), show="objects", sort="name")
    go_to_browse(
        Filters(finding=tuple(found["code"].unique())),
        show="objects" if found["object"].notna().all() else "images",
    )


def showing_fault(data: Dataset, tile: Thumbnail, finding: Mapping[str, Any]) -> Thumbnail:
    """Add a finding's message to its tile and, for some codes, draw the fault itself."""
    tile, index = replace(tile, note=finding["message"]), finding["image"]
    with suppress(InspectorError):
        match finding["code"]:
            case "size-mismatch":
                return _file_as_it_is(data, tile, index)
            case "lane-mask-mismatch":
                return _both_lane_maps(data, tile, index)
    return tile


def _file_as_it_is(data: Dataset, tile: Thumbnail, index: int) -> Thumbnail:
    """Show the file at its real size, with the size that its labels declare as a dashed frame."""
    picture = Picture.of(decode_image(data.image_bytes(index)), THUMBNAIL_SIDE)
    declared = np.array([0, 0, *size_of(data, index)], float)
    return replace(
        tile,
        picture=picture,
        overlay=tile.overlay + Overlay([Boxes("Declared size", declared[None], _DECLARED)]),
        frame=tuple(np.maximum(declared, picture.window).tolist()),
        note=f"{tile.note}. Dashes: the declared size",
    )


def _both_lane_maps(data: Dataset, tile: Thumbnail, index: int) -> Thumbnail:
    binary, instance, _ = data.lane_maps(index)
    window = 0, 0, *size_of(data, index)
    maps = [
        Raster.of_mask("Instance map", instance > 0, _INSTANCE, window=window),
        Raster.of_mask("Binary map", binary > 0, _BINARY, window=window),
    ]
    return replace(tile, overlay=Overlay(maps), note=f"{tile.note}. Red: binary. Blue: instance")

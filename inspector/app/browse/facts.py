"""Lists the facts about the image in the viewer, or about its selected object."""

from __future__ import annotations

import html
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
import streamlit as st

from inspector.app.state import caches, opened, scans
from inspector.app.state.session import Session
from inspector.app.widgets.terms import object_count
from inspector.checks import CODES
from inspector.common.errors import InspectorError
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.documents import other_keys
from inspector.datasets.files import base_name
from inspector.datasets.schema import OBJECT_FLAGS
from inspector.evaluation import Evaluation
from inspector.evaluation.pictures import STATUS_COLORS
from inspector.evaluation.wording import disagreement
from inspector.pipeline import Pipeline
from inspector.pipeline.fates import fate_table
from inspector.structures import rectangles
from inspector.structures.arrays import Floats
from inspector.structures.polygons import ShapeKind
from inspector.structures.skeleton import Mark
from inspector.visualization.styles import FATE_STYLES, class_color

_MAX_TEXT = 120  # characters that are shown of a value
_MAX_LISTED = 12  # classes or findings that are listed


def facts(session: Session, rows: list[int], evaluation: Evaluation | None = None) -> None:
    """Show the panel of facts. `rows` are the objects of the image in view."""
    index, row = session.place.image, session.place.object
    values = _image_facts(session, rows) if row is None else _object_facts(session, row)
    if evaluation and row in evaluation.objects.index:
        values += _status(evaluation, row)
    st.html(f'<div class="facts">{values}{_findings(session, index, row)}</div>')


def _image_facts(session: Session, rows: list[int]) -> str:
    data, index = session.data, session.place.image
    image = data.tables.images.select(["split", "source"]).slice(index, 1).to_pylist()[0]
    counts = Counter(data.class_names[code] for code in data.classes[rows].tolist())
    legend = "".join(
        f"<li>{_dot(class_color(data, name))}<span>{html.escape(name)}</span>{count:,}</li>"
        for name, count in counts.most_common(_MAX_LISTED)
    )
    if (rest := len(counts) - _MAX_LISTED) > 0:
        legend += f"<li><span>and {counted(rest, 'more class')}</span></li>"
    values = {
        "Size": "{} × {} px".format(*data.sizes[index]),
        "Split": image["split"],
        "Source": image["source"],
        "File": opened.shortened(data.path(index), session.source),
    }
    objects = f"<h4>{object_count(data, np.array(rows, np.int64))}</h4><ul>{legend}</ul>"
    return f"<h4>Image {index}</h4>{_listing(values.items())}{objects}"


def _object_facts(session: Session, row: int) -> str:
    data = session.data
    name, (x1, y1, x2, y2) = data.class_names[data.classes[row]], data.boxes[row].tolist()
    polygons = data.polygons(np.array([row]))
    shape = ShapeKind(polygons.kinds[0]).name.lower()
    points = data.keypoints(row)
    if polygons.kinds[0] == ShapeKind.ROTATED:
        shape = f"rotated box, at {rectangles.measure(polygons.points[None])[1][0]:.1f}°"
    elif rings := polygons.rings(0):
        shape += f", {counted(len(polygons.points), 'point')}"
        shape += f" in {len(rings)} parts" if len(rings) > 1 else ""
    flags = (flag for flag in OBJECT_FLAGS if getattr(data, flag)[row])
    values = {
        "Text": data.texts([row])[0],
        "Shape": shape,
        "x1, y1": f"{x1:.6g}, {y1:.6g}",
        "x2, y2": f"{x2:.6g}, {y2:.6g}",
        "Size": "{:.5g} × {:.5g} px".format(*data.sides_of(np.array([row]))[0]),
        "Keypoints": _keypoint_tally(points[:, 2]) if len(points) else "",
        "Area": f"{data.area[row]:,.6g} px²",
        "Score": "" if math.isnan(data.score[row]) else f"{data.score[row]:.4g}",
        "Flags": ", ".join(flags),
        "Track": _cell(data, "track", row),
        "Id": _cell(data, "id", row) or _cell(data, "text_id", row),
        "Written in": opened.shortened(data.place(row), session.source),
    }
    title = f"<h4>{_dot(class_color(data, name))}{html.escape(name)}</h4>"
    return title + _listing(values.items()) + _attributes(data, row) + _fate(session, row)


def _cell(data: Dataset, field: str, row: int) -> str:
    value = data.tables.objects[field][row].as_py()
    return "" if value is None else str(value)


def _keypoint_tally(marks: Floats) -> str:
    counts = ((mark, np.count_nonzero(marks == mark)) for mark in reversed(Mark))
    return ", ".join(f"{count:,} {mark.name.lower()}" for mark, count in counts if count)


def _attributes(data: Dataset, row: int) -> str:
    attributes = other_keys(next(data.documents.records("objects", np.array([row]))))
    texts = [(name, str(value)) for name, value in attributes.items() if value is not None]
    short = [
        (name, text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…") for name, text in texts
    ]
    return f"<h4>Attributes</h4>{_listing(short)}" if short else ""


def _fate(session: Session, row: int) -> str:
    place = session.place
    title = f"<h4>Under {html.escape(base_name(session.recipe.name))}, epoch {place.epoch}</h4>"
    try:
        table = _fates(session.pipeline, place.image, place.epoch, place.copy)
    except InspectorError as error:
        return f"{title}<p>{html.escape(str(error))}</p>"
    lines = []
    for fate in table[table["object"] == row].drop_duplicates("encoder").to_dict("records"):
        why = fate["reason"] or (fate["positives"] and counted(fate["positives"], "location")) or ""
        dot = _dot(FATE_STYLES[fate["fate"]].color)
        encoder = html.escape(fate["encoder"])
        lines.append(
            f"<p>{dot}<b>{fate['fate']}</b> <small>{encoder}</small><br>{html.escape(why)}</p>"
        )
    return title + "".join(lines)


def _status(evaluation: Evaluation, row: int | None) -> str:
    (judged,) = evaluation.objects.loc[[row]].to_dict("records")
    why = html.escape(disagreement(evaluation, row, judged["prediction"]))
    status = f"{_dot(STATUS_COLORS[judged['status']])}<b>{judged['status']}</b>"
    return f"<h4>Under the predictions</h4><p>{status}<br>{why}</p>"


def _findings(session: Session, index: int, row: int | None) -> str:
    if (table := scans.known_findings(session.data)) is None:
        return ""
    of_subject = table[table["image"] == index if row is None else table["object"] == row]
    lines = []
    for code, message in of_subject[["code", "message"]].head(_MAX_LISTED).to_numpy():
        text = html.escape(opened.shortened(message, session.source))
        lines.append(f"<p><b>{CODES[code].title}</b><br>{text}</p>")
    return f"<h4>{counted(len(of_subject), 'finding')}</h4>{''.join(lines)}" if lines else ""


def _listing(values: Iterable[tuple[str, str]]) -> str:
    rows = (
        f"<dt>{html.escape(name)}</dt><dd>{html.escape(value)}</dd>"
        for name, value in values
        if value
    )
    return f"<dl>{''.join(rows)}</dl>"


def _dot(color: str) -> str:
    return f'<i style="background: {color}"></i>'


@caches.until_edited(8)
def _fates(pipeline: Pipeline, index: int, epoch: int, copy: int) -> pd.DataFrame:
    return fate_table(pipeline.chunk([index], epoch, [copy]))

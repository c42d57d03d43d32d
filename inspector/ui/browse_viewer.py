"""One image up close, beside its values and those of the selected object."""

from __future__ import annotations

import html
import math
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st

from inspector.analysis.checks import CODES
from inspector.core.arrays import Ints
from inspector.core.errors import InspectorError
from inspector.core.outlines import ShapeKind
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline
from inspector.pipeline.fates import fate_table
from inspector.render.labels import TRANSCRIPTIONS, image_overlay
from inspector.render.overlay import VERTICES, Overlay
from inspector.render.styles import FATE_STYLES, class_color
from inspector.ui import scans
from inspector.ui.browse_gallery import PAGE_SIZE
from inspector.ui.browse_state import Browsing
from inspector.ui.errors import boundary
from inspector.ui.navigation import go_to
from inspector.ui.pictures import image_picture
from inspector.ui.state import Session
from inspector.ui.text import counted, file_name
from inspector.ui.viewer import viewer
from inspector.ui.widgets import bound, step_button

_MAX_LISTED = 12  # classes, or findings


def close_up(browsing: Browsing) -> None:
    session, found = browsing.session, None
    with st.container(key="work-browse"), boundary():
        found = browsing.results()
    data, place = session.data, session.place
    walk = _Walk(browsing, found[1] if found else np.empty(0, np.int64))

    def select(row: int | None) -> None:
        place.object = row

    if place.object is not None and data.image_of[place.object] != place.image:
        select(None)  # it came into another page's view with a mosaic
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        st.button("Gallery", icon=":material/grid_view:", on_click=walk.leave)
        step_button("Previous (←)", -1, walk.step)
        step_button("Next (→)", 1, walk.step)
        name = html.escape(file_name(data.path(place.image)))
        st.html(f'<div class="heading"><b>{name}</b><span>{walk.progress}</span></div>')
        st.button("Augment", icon=":material/tune:", on_click=go_to, args=("augment",))
        st.button("Targets", icon=":material/my_location:", on_click=go_to, args=("targets",))
    with st.container(horizontal=True, wrap=False):
        with st.container():
            overlay = _overlay(data, place.image)
            numbered = place.object is not None or TRANSCRIPTIONS in overlay.layers
            viewer(
                image_picture(data, place.image),
                overlay.showing(VERTICES) if numbered else overlay,
                key="viewer",
                subject=(id(data), place.image),
                selected=place.object,
                on_click=lambda click: select(click.object),
                on_step=walk.step,
                on_escape=lambda: walk.leave() if place.object is None else select(None),
            )
        with st.container(width=264, key="facts"):
            rows = data.rows_of(np.array([place.image]))[0].tolist()
            st.selectbox(
                "Object",
                rows,
                index=None,
                format_func=lambda row: f"{row} · {data.class_names[data.classes[row]]}",
                placeholder="Click an object, or choose one" if rows else "No objects",
                label_visibility="collapsed",
                **bound("object", place.object, select),
            )
            facts = (
                _image_facts(data, place.image, rows)
                if place.object is None
                else _object_facts(session, place.object)
            )
            st.html(f'<div class="facts">{facts}{_findings(data, place.image, place.object)}</div>')


class _Walk:
    """Stepping through the gallery's images or objects, in its order."""

    def __init__(self, browsing: Browsing, rows: Ints) -> None:
        self.browsing, self.rows = browsing, rows
        place = browsing.session.place
        if not browsing.of_objects:
            here = rows == place.image
        elif not (here := rows == (-1 if place.object is None else place.object)).any():
            here = browsing.session.data.image_of[rows] == place.image
        self.position = int(here.argmax()) if here.any() else None

    @property
    def progress(self) -> str:
        if self.position is None:
            return "not among the filtered"
        unit = "object" if self.browsing.of_objects else "image"
        return f"{self.position + 1:,} of {counted(len(self.rows), unit)}"

    def step(self, steps: int) -> None:
        session = self.browsing.session
        if not len(self.rows):
            session.step_image(steps)
            return
        self.position = 0 if self.position is None else (self.position + steps) % len(self.rows)
        show = session.show_object if self.browsing.of_objects else session.show_image
        show(int(self.rows[self.position]))

    def leave(self) -> None:
        self.browsing.set("view", None)
        self.browsing.set("page", (self.position or 0) // PAGE_SIZE + 1)


def _image_facts(data: Dataset, index: int, rows: list[int]) -> str:
    image = data.tables.images.select(["split", "source"]).slice(index, 1).to_pylist()[0]
    counts = Counter(data.class_names[code] for code in data.classes[rows].tolist())
    legend = "".join(
        f"<li>{_dot(class_color(data, name))}<span>{html.escape(name)}</span>{count:,}</li>"
        for name, count in counts.most_common(_MAX_LISTED)
    )
    if (rest := len(counts) - _MAX_LISTED) > 0:
        legend += f"<li><span>and {counted(rest, 'more class', 'more classes')}</span></li>"
    values = {
        "Size": "{} × {} px".format(*data.sizes[index]),
        "Split": image["split"],
        "Source": image["source"],
        "File": data.path(index),
    }
    objects = f"<h4>{counted(len(rows), 'object')}</h4><ul>{legend}</ul>"
    return f"<h4>Image {index}</h4>{_listing(values.items())}{objects}"


def _object_facts(session: Session, row: int) -> str:
    data = session.data
    name, (x1, y1, x2, y2) = data.class_names[data.classes[row]], data.boxes[row].tolist()
    outlines = data.outlines(np.array([row]))
    shape = ShapeKind(outlines.kinds[0]).name.lower()
    if rings := outlines.rings(0):
        shape += f", {counted(len(outlines.points), 'vertex', 'vertices')}"
        shape += f" in {len(rings)} parts" if len(rings) > 1 else ""
    flags = (flag for flag in ("crowd", "ignore", "difficult") if getattr(data, flag)[row])
    values = {
        "Text": data.tables.objects["text"][row].as_py(),
        "Shape": shape,
        "x1, y1": f"{x1:.6g}, {y1:.6g}",
        "x2, y2": f"{x2:.6g}, {y2:.6g}",
        "Size": f"{x2 - x1:.5g} × {y2 - y1:.5g} px",
        "Area": f"{data.area[row]:,.6g} px²",
        "Score": "" if math.isnan(data.score[row]) else f"{data.score[row]:.4g}",
        "Flags": ", ".join(flags),
        "Written in": data.place(row),
    }
    title = f"<h4>{_dot(class_color(data, name))}{html.escape(name)}</h4>"
    return title + _listing(values.items()) + _fate(session, row)


def _fate(session: Session, row: int) -> str:
    place = session.place
    title = f"<h4>Under {html.escape(file_name(session.recipe.name))}</h4>"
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


def _findings(data: Dataset, index: int, row: int | None) -> str:
    if (table := scans.known_findings(data)) is None:
        return ""
    own = table[table["image"] == index if row is None else table["object"] == row]
    lines = [
        f"<p><b>{CODES[code].title}</b><br>{html.escape(message)}</p>"
        for code, message in own[["code", "message"]].head(_MAX_LISTED // 3).to_numpy()
    ]
    return f"<h4>{counted(len(own), 'finding')}</h4>{''.join(lines)}" if lines else ""


def _listing(values: Iterable[tuple[str, str]]) -> str:
    rows = (f"<dt>{name}</dt><dd>{html.escape(value)}</dd>" for name, value in values if value)
    return f"<dl>{''.join(rows)}</dl>"


def _dot(color: str) -> str:
    return f'<i style="background: {color}"></i>'


@lru_cache(maxsize=4)
def _overlay(data: Dataset, index: int) -> Overlay:
    return image_overlay(data, index)


@lru_cache(maxsize=8)
def _fates(pipeline: Pipeline, index: int, epoch: int, copy: int) -> pd.DataFrame:
    return fate_table(pipeline.chunk([index], epoch, [copy]))

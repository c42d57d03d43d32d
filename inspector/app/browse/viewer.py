"""Shows one image up close, beside the facts about it or its selected object."""

from __future__ import annotations

import html

import numpy as np
import streamlit as st

from inspector.app import export
from inspector.app.browse import likeness
from inspector.app.browse.facts import facts
from inspector.app.browse.gallery import PAGE_SIZE
from inspector.app.browse.results import find
from inspector.app.browse.view import BrowseView
from inspector.app.navigation import go_to, go_to_targets
from inspector.app.predictions import results as predicted
from inspector.app.review.decisions import Decisions
from inspector.app.state import caches, opened
from inspector.app.state.view import bound
from inspector.app.widgets.ahead import direction, note_step
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.layout import panes, toolbar
from inspector.app.widgets.pictures import image_picture
from inspector.app.widgets.sample import step_button
from inspector.app.widgets.viewer import viewer, viewer_ahead
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.datasets.files import base_name
from inspector.evaluation.matching import MISSED
from inspector.evaluation.pictures import prediction_overlay
from inspector.structures.arrays import Ints
from inspector.visualization.labels import TRANSCRIPTIONS, image_overlay
from inspector.visualization.overlay import VERTICES, Overlay


def close_up(view: BrowseView) -> None:
    session, found, evaluation = view.session, None, None
    with st.container(key="work-browse"), boundary():
        found = find(view)
        evaluation = predicted.named(session)
    data, place = session.data, session.place
    walk = _Walk(view, found.rows if found else np.empty(0, np.int64))

    def select(row: int | None) -> None:
        place.object = row

    if place.object is not None and data.image_of[place.object] != place.image:
        select(None)  # it was selected on another page, in a mosaic
    with toolbar(key="viewer-bar"):
        st.button("Gallery", icon=":material/grid_view:", on_click=walk.leave)
        step_button("Previous (←)", -1, walk.step)
        step_button("Next (→)", 1, walk.step)
        name = html.escape(base_name(data.path(place.image)))
        st.html(f'<div class="heading"><b>{name}</b><span>{walk.progress}</span></div>')
        export.menu(session)
        st.button(
            "Similar",
            icon=":material/image_search:",
            help="What looks most like the selected object or, with none selected, this image.",
            on_click=likeness.show_similar,
            args=(view,),
        )
        st.button("Augment", icon=":material/tune:", on_click=go_to, args=("augment",))
        st.button(
            "Targets",
            icon=":material/my_location:",
            on_click=go_to_targets,
            args=(place.object, place.image, place.epoch, place.copy),
        )
    decisions = Decisions(session, data, place.image, place.object)

    def overlay_of(index: int) -> Overlay:
        overlay = _overlay(data, index)
        if evaluation:
            overlay += prediction_overlay(evaluation, index)
        return overlay.showing(VERTICES) if TRANSCRIPTIONS in overlay.layers else overlay

    side, main = panes(264, side_last=True)
    with main:
        overlay = overlay_of(place.image)
        viewer(
            image_picture(data, place.image),
            overlay if place.object is None else overlay.showing(VERTICES),
            key="viewer",
            subject=_subject(data, place.image),
            selected=place.object,
            on_click=lambda click: select(click.object),
            on_step=walk.step,
            on_escape=lambda: walk.leave() if place.object is None else select(None),
            **decisions.viewer_options,
        )
    with side:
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
        decisions.panel()
        status = evaluation.objects["status"].get(place.object) if evaluation else None
        # Without results, `find` may already show the button for embeddings, and a page can have
        # only one.
        if place.object is not None and status == MISSED and found:
            with boundary():
                likeness.nearest_in_training(view, place.object)
        facts(session, rows, evaluation)
    if (following := walk.next_image) is not None and place.object is None:
        picture, subject = image_picture(data, following), _subject(data, following)
        viewer_ahead(picture, overlay_of(following), key="viewer", subject=subject)


def _subject(data: Dataset, index: int) -> tuple[int, int]:
    """A key for an image that stays the same after an edit, so that the viewer keeps its zoom."""
    source, original = opened.original(data, index)
    return opened.serial(source), original


class _Walk:
    """Steps through the gallery's images or objects, in the gallery's order."""

    def __init__(self, view: BrowseView, rows: Ints) -> None:
        self.view, self.rows = view, rows
        place = view.session.place
        if not view.of_objects:
            here = rows == place.image
        elif not (here := rows == (-1 if place.object is None else place.object)).any():
            here = view.session.data.image_of[rows] == place.image
        self.position = int(here.argmax()) if here.any() else None

    @property
    def progress(self) -> str:
        selected = self.view.session.place.object
        if self.position is None:
            return "this image does not pass the filters"
        if self.view.of_objects and self.rows[self.position] != selected:
            among = f"the {counted(len(self.rows), 'filtered object')}"
            return f"none of {among} is selected" if selected is None else f"not one of {among}"
        unit = "object" if self.view.of_objects else "image"
        return f"{self.position + 1:,} of {counted(len(self.rows), unit)}"

    @property
    def next_image(self) -> int | None:
        if self.position is None or self.view.of_objects or len(self.rows) < 2:
            return None
        return int(self.rows[(self.position + direction("viewer")) % len(self.rows)])

    def step(self, steps: int) -> None:
        session = self.view.session
        note_step("viewer", steps)
        if not len(self.rows):
            session.step_image(steps)
            return
        self.position = 0 if self.position is None else (self.position + steps) % len(self.rows)
        show = session.show_object if self.view.of_objects else session.show_image
        show(int(self.rows[self.position]))

    def leave(self) -> None:
        self.view.mode.set(None)
        self.view.page.set((self.position or 0) // PAGE_SIZE + 1)


@caches.until_edited(4)
def _overlay(data: Dataset, index: int) -> Overlay:
    return image_overlay(data, index)

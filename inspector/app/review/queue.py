"""Runs a review, which shows one case after another and takes one key for each decision."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import streamlit as st

from inspector.app.review.decisions import Decision, Decisions, edit_of
from inspector.app.state import opened
from inspector.app.state.session import Session
from inspector.app.state.view import Number
from inspector.app.widgets.gallery import gallery, object_tiles
from inspector.app.widgets.layout import panes, toolbar
from inspector.app.widgets.pictures import image_picture, size_of
from inspector.app.widgets.sample import step_button
from inspector.app.widgets.terms import in_app_words
from inspector.app.widgets.text import literal
from inspector.app.widgets.viewer import Click, viewer, viewer_ahead
from inspector.checks.finding import rows_in
from inspector.datasets import Dataset
from inspector.datasets.editing.edits import Edit
from inspector.datasets.files import base_name
from inspector.datasets.schema import NO_ROW
from inspector.structures.arrays import Floats, Ints
from inspector.visualization.labels import image_overlay
from inspector.visualization.overlay import Overlay, Window
from inspector.visualization.paint import window_around

_LOOKAHEAD = 50  # cases that are remembered as successors, since a decision may remove several
_SURROUNDINGS = 1.6  # the view is this many times as large as a crop

Subject: TypeAlias = tuple[int, int | None]  # an image, and perhaps one of its objects
_Identity: TypeAlias = tuple[str, int, int]  # a case's code, and its unedited image and object rows


@dataclass(frozen=True)
class Case:
    """One case of a review. All its texts are shown literally."""

    title: str
    message: str
    advice: str = ""
    other: Subject | None = None  # the image or object that it repeats or conflicts with
    overlay: Overlay = field(default_factory=Overlay)  # drawn over the labels
    box: Floats | None = None  # (4,) the box to zoom to, if not the object's
    proposal: Decision | None = None  # a correction that one key accepts, such as a prediction
    likely: Sequence[str] = ()  # classes that are offered first
    examples: Sequence[tuple[str, Ints]] = ()  # pairs of a class and its most similar objects


@dataclass
class _Trail:
    """A tab's progress through a review.

    Rows change with each edit, so cases are remembered by their rows in the unedited dataset.
    """

    wanted: list[_Identity] = field(default_factory=list)  # the first that still exists comes next
    decided: list[_Identity] = field(default_factory=list)
    # The last list of cases, and the one in view.
    shown: tuple[_Identities, _Identity] | None = None
    version: int | None = None  # the serial number of the dataset that `shown` refers to
    undone: int = 0  # how many edits had been undone by then
    # An object that the user chose in place of the case's.
    turned_to: tuple[tuple[int, _Identity], Subject] | None = None


def review(
    session: Session,
    cases: pd.DataFrame,
    describe: Callable[[dict[Any, Any]], Case],
    position: Number,
    on_leave: Callable[[], None],
) -> None:
    """Show the review of `cases`, and save each decision as an edit.

    `cases` has one row per case, with its `code`, and its `image` and `object` as rows of
    `session.data`. The caller filters it with `not_approved`. `describe` turns a row into a `Case`.
    """
    data, trail = session.data, st.session_state.setdefault("review-trail", _Trail())
    identities = _Identities(data, cases)
    position.set(_position_after_changes(session, trail, identities, position.value))
    if cases.empty:
        st.success("No case is left to review.", icon=":material/check:")
        st.button("Back", icon=":material/arrow_back:", on_click=on_leave)
        return
    at = (position.value or 0) % len(cases)
    trail.shown = identities, identities[at]
    (record,) = cases.iloc[[at]].to_dict("records")
    case, accused = describe(record), (record["image"], record["object"])
    here = opened.serial(data), identities[at]
    subject = trail.turned_to[1] if trail.turned_to and trail.turned_to[0] == here else accused
    session.show_image(subject[0])
    session.place.object = subject[1]

    def step(steps: int) -> None:
        position.set((at + steps) % len(cases))
        trail.shown = None

    def turn_to(other: Subject) -> None:
        trail.turned_to = here, other

    def remember(edit: Edit) -> None:
        following = [identities[n % len(cases)] for n in range(at + 1, at + _LOOKAHEAD)]
        # Stay on the case after a move, since another edge may need moving too.
        stays = subject != accused or edit.do == "move"
        trail.wanted = [identities[at]] * stays + following
        trail.decided.append(identities[at])

    fine = Decision("This is fine", partial(edit_of, data, "fine", *accused, code=record["code"]))
    first = [("a", case.proposal)] if case.proposal else []
    decisions = Decisions(
        session, data, subject[0], subject[1], [*first, ("f", fine)], case.likely, remember
    )
    options = decisions.viewer_options
    if subject == accused:
        options["advancing"] = options["keys"].keys() - {"u"}
    if case.other:
        options["keys"]["o"] = swap = partial(
            turn_to, accused if subject == case.other else case.other
        )
    with toolbar(key="viewer-bar"):
        st.button("Back", icon=":material/arrow_back:", on_click=on_leave)
        step_button("Previous (←)", -1, step)
        step_button("Next, without deciding (→)", 1, step)
        title, progress = html.escape(case.title), f"{at + 1:,} of {len(cases):,} to review"
        st.html(f'<div class="heading"><b>{title}</b><span>{progress}</span></div>')
    side, main = panes(300, side_last=True)
    with main:
        _pictures(
            session, case, accused, subject, turn_to, on_step=step, on_escape=on_leave, **options
        )
    with side:
        st.text(in_app_words(opened.shortened(case.message, session.source)))
        decisions.panel()
        for number, (name, rows) in enumerate(case.examples):
            st.caption(f"Nearest examples of {literal(name)}")
            tiles = [
                replace(tile, caption="", note="", color="") for tile in object_tiles(data, rows)
            ]
            gallery(tiles, key=f"examples-{number}", columns=3)
        if case.other:
            st.button(
                "Turn to the other one :gray-badge[O]", key="decide-o", size="small", on_click=swap
            )
        st.caption(f"{literal(case.advice)} Each decision is saved at once, and U takes it back.")
    if len(cases) > 1:
        (record,) = cases.iloc[[(at + 1) % len(cases)]].to_dict("records")
        following = record["image"], record["object"]
        viewer_ahead(key="review", **_shown(data, describe(record), following, following))


def _position_after_changes(
    session: Session, trail: _Trail, identities: _Identities, position: int | None
) -> int | None:
    """The position at which to go on after a decision, an Undo, or an edit in another tab."""
    version, undone = opened.serial(session.data), len(session.history.undone_edits)
    if trail.shown and version != trail.version and position is not None and not trail.wanted:
        trail.wanted = [trail.shown[1]]
    if trail.shown and undone > trail.undone:
        if trail.decided:
            trail.wanted.insert(0, trail.decided.pop())
        else:  # the decision is forgotten, as after a reload
            trail.wanted, position = [], identities.first_not_in(trail.shown[0], position)
    position = identities.first_of(trail.wanted, position)
    trail.wanted, trail.version, trail.undone = [], version, undone
    return position


def _shown(data: Dataset, case: Case, accused: Subject, subject: Subject) -> dict[str, Any]:
    """Keywords for the viewer that shows the `subject` of a case."""
    image, row = subject
    box = case.box if case.box is not None or accused[1] is None else data.boxes[accused[1]]
    rows = opened.original(data, image)[1], opened.original_object(data, accused[1])
    return {
        "picture": image_picture(data, image),
        "overlay": image_overlay(data, image)
        + (case.overlay if image == accused[0] else Overlay()),
        "subject": (*rows, case.title, str(case.box)),
        "selected": row,
        "title": _caption(data, image, bool(case.other and case.other[0] != accused[0])),
        "focus": None if box is None else _surroundings(box, size_of(data, image)),
    }


def _pictures(
    session: Session,
    case: Case,
    accused: Subject,
    subject: Subject,
    turn_to: Callable[[Subject], None],
    **options: Any,
) -> None:
    """Show the subject's image and, if the case involves a second image, that one beside it."""
    data, image = session.data, subject[0]
    beside = next((index for index, _ in (accused, case.other or accused) if index != image), None)
    # The first viewer must stay in the same container, or it would lose the key presses that it has
    # queued.
    pair = st.container(horizontal=True, wrap=False, gap="xsmall", key="review-pictures")

    def click(hit: Click) -> None:
        turn_to(accused if hit.object is None and image == accused[0] else (image, hit.object))

    with pair.container():
        viewer(key="review", on_click=click, **_shown(data, case, accused, subject), **options)
    if beside is not None:
        with pair.container():
            picture, overlay = image_picture(data, beside), image_overlay(data, beside)
            viewer(
                picture, overlay, key="review-other", subject=beside, title=_caption(data, beside)
            )


def _caption(data: Dataset, image: int, is_subject: bool = False) -> str:
    parts = base_name(data.path(image)), data.tables.images["split"][image].as_py()
    return " · ".join(filter(None, ["Deciding on this one" * is_subject, *parts]))


def _surroundings(box: Floats, size: tuple[int, int]) -> Window:
    """The window around a box in which to show it, including any part past the image's edge."""
    x1, y1, x2, y2 = window_around(box, size, 4 / 3)
    middle, half = np.array([x1 + x2, y1 + y2]) / 2, np.array([x2 - x1, y2 - y1]) / 2
    half = np.maximum(half * _SURROUNDINGS, max(size) / 16)
    low, high = np.maximum(middle - half, 0), np.minimum(middle + half, size)
    low, high = np.minimum(low, box[:2]), np.maximum(high, box[2:])
    margin = 0.04 * (high - low).max()
    return tuple(np.r_[low - margin, high + margin].tolist())


class _Identities:
    def __init__(self, data: Dataset, cases: pd.DataFrame) -> None:
        self._codes = cases["code"]
        self._images, self._objects = rows_in(cases["image"]), rows_in(cases["object"])
        if edited := data.edited:
            is_object = self._objects != NO_ROW
            self._images, self._objects = edited.images[self._images], self._objects.copy()
            self._objects[is_object] = edited.objects[self._objects[is_object]]

    def __getitem__(self, at: int) -> _Identity:
        return str(self._codes.iloc[at]), int(self._images[at]), int(self._objects[at])

    def first_of(self, wanted: list[_Identity], otherwise: int | None) -> int | None:
        for identity in wanted:
            near = np.flatnonzero((self._images == identity[1]) & (self._objects == identity[2]))
            if found := [at for at in near.tolist() if self[at] == identity]:
                return int(found[0])
        return otherwise

    def first_not_in(self, other: _Identities, otherwise: int | None) -> int | None:
        present, earlier = (
            pd.MultiIndex.from_arrays([each._codes, each._images, each._objects])
            for each in (self, other)
        )
        return next(iter(np.flatnonzero(~present.isin(earlier)).tolist()), otherwise)

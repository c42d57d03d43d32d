"""The decisions about one object or image, made by a key, a button or a drag on the box."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import streamlit as st
from numpy.typing import ArrayLike

from inspector.app.review.classes import class_choice
from inspector.app.state import opened, undo
from inspector.app.state.session import Session
from inspector.app.widgets.layout import toolbar
from inspector.datasets import Dataset
from inspector.datasets.dataset import unedited
from inspector.datasets.editing.edits import Action, Edit
from inspector.datasets.editing.targets import image_targets, object_targets, placed
from inspector.embeddings.suspects import ODD_IMAGE
from inspector.evaluation import suspects
from inspector.structures import boxes
from inspector.structures.polygons import ShapeKind

_CLASS_KEYS = "123456789"


class Decision(NamedTuple):
    title: str  # Markdown
    edit: Callable[[], Edit]


def edit_of(data: Dataset, do: Action, image: int, row: int | None, **values: Any) -> Edit:
    """Make an edit of the object `row` or, if that is None, of the image."""
    targets = image_targets(data, [image]) if row is None else object_targets(data, [row])
    return Edit(do, on=tuple(targets), **values)


def placing(
    data: Dataset,
    image: int,
    row: int | None,
    box: ArrayLike,
    corners: ArrayLike | None = None,
    label: str | None = None,
    **geometry: Any,
) -> Edit:
    """Make an edit that moves the object `row` or, if that is None, adds one with `label`.

    The geometry is passed on to `placed`.
    """
    (target,) = image_targets(data, [image]) if row is None else object_targets(data, [row])
    on = (placed(target, box, corners, **geometry),)
    return Edit("add", label, on=on) if row is None else Edit("move", on=on)


def accepting(
    data: Dataset,
    kind: str,
    image: int,
    row: int | None,
    label: str | None,
    box: ArrayLike,
    corners: ArrayLike | None = None,
    shape: Any = None,
    keypoints: Any = None,
) -> Decision:
    """The decision that accepts what a suspect of this `kind` proposes: a class, a box or both."""
    edit, place = (
        partial(edit_of, data),
        partial(placing, data, image, row, box, corners, shape=shape),
    )
    return {
        suspects.MISSING: Decision("Accept: add it", partial(place, label, keypoints=keypoints)),
        suspects.BAD_BOX: Decision("Accept the box", place),
        suspects.WRONG_CLASS: Decision(
            "Accept the class", partial(edit, "relabel", image, row, label=label)
        ),
        suspects.SPURIOUS: Decision("Accept: delete it", partial(edit, "delete", image, row)),
        ODD_IMAGE: Decision("Accept: drop it", partial(edit, "drop", image, None)),
    }[kind]


@dataclass(frozen=True, eq=False)
class Decisions:
    """The keys and buttons for the object or image in view.

    Rows refer to `data`, the version of the dataset that the user saw.
    """

    session: Session
    data: Dataset
    image: int
    row: int | None
    first: Sequence[tuple[str, Decision]] = ()  # a review's extra decisions, with their keys
    likely: Sequence[str] = ()  # classes that are offered first
    before_saving: Callable[[Edit], None] = lambda edit: None

    @property
    def token(self) -> str:
        titles = [decision.title for _, decision in self.first]
        return f"{opened.serial(self.data)}-{self.image}-{self.row}-{titles}"

    @cached_property
    def by_key(self) -> dict[str, Decision]:
        data, row = self.data, self.row
        of = partial(edit_of, data, image=self.image, row=row)
        decisions = dict(self.first)
        if row is not None:
            is_crowd, is_ignored = bool(data.crowd[row]), bool(data.ignore[row])
            decisions["d"] = Decision("Delete", partial(of, "delete"))
            title = "No crowd" if is_crowd else "Crowd"
            decisions["g"] = Decision(title, partial(of, "flag", crowd=not is_crowd))
            title = "Do not ignore" if is_ignored else "Ignore"
            decisions["i"] = Decision(title, partial(of, "flag", ignore=not is_ignored))
            inside = boxes.clip(data.boxes[row], data.sizes[self.image])
            if self._has_edges and boxes.areas(inside) > 0 and (inside != data.boxes[row]).any():
                decisions["e"] = Decision(
                    "Clip to the image", partial(placing, data, self.image, row, inside)
                )
        return decisions | {"x": Decision("Drop the image", partial(of, "drop", row=None))}

    @property
    def viewer_options(self) -> dict[str, Any]:
        """The keywords that give `viewer` these keys and the box's handles."""
        keys = {key: partial(self._decide, decision.edit) for key, decision in self.by_key.items()}
        if self.row is not None:
            classes = zip(_CLASS_KEYS, self._classes, strict=False)
            keys |= {key: partial(self._relabel, name) for key, name in classes}
        keys["u"] = partial(undo.undo_edit, self.session)
        box = self.data.boxes[self.row] if self.row is not None and self._has_edges else None
        return {"keys": keys, "token": self.token, "handles": box, "on_drag": self._move}

    def panel(self) -> None:
        with toolbar(key="decisions"):
            for number, (key, decision) in enumerate(self.by_key.items()):
                st.button(
                    f"{decision.title} :gray-badge[{key.upper()}]",
                    key=f"decide-{key}",
                    type="primary" if self.first and not number else "secondary",
                    size="small",
                    on_click=self._decide,
                    args=(decision.edit,),
                )
            if self._has_edges:
                self._edges()
        if self.row is not None:
            self._class_choice()

    @property
    def _has_edges(self) -> bool:
        """Whether the object's edges can be moved. A rotated box's follow from its corners."""
        return self.row is not None and self.data.kinds[self.row] != ShapeKind.ROTATED

    @cached_property
    def _classes(self) -> list[str]:
        """The classes in the order of their keys.

        With up to nine classes, each always has the same key. With more, the likeliest come first.
        """
        names = self.data.class_names[: self.data.num_classes]
        if len(names) <= len(_CLASS_KEYS):
            return names
        source = unedited(self.data)
        known = set(names)
        return [
            name
            for name in dict.fromkeys([*self.likely, *_commonest(source), *names])
            if name in known
        ]

    def _class_choice(self) -> None:
        shortcuts = dict(zip(self._classes, _CLASS_KEYS, strict=False))
        title = f"Change the class (1 to {len(shortcuts)})"
        class_choice("Change the class", self._classes, self._relabel, "relabel", title, shortcuts)

    def _edges(self) -> None:
        menu = st.popover("Edges", key=f"edges-{self.token}", on_change="rerun")
        if not menu.open or self.row is None:
            return
        keys = [f"edge-{name}-{self.token}" for name in ("x1", "y1", "x2", "y2")]
        with menu, st.form("edges-form", border=False, width=300):
            st.caption("Or drag the handles on the picture. An outline or a mask follows its box.")
            places = [*st.columns(2), *st.columns(2)]
            for place, key, value in zip(
                places, keys, self.data.boxes[self.row].tolist(), strict=True
            ):
                place.number_input(key.split("-")[1], -1e9, 1e9, round(value, 2), 1.0, "%g", key)
            st.form_submit_button(
                "Move the edges",
                on_click=lambda: self._move([st.session_state[key] for key in keys]),
            )

    def _relabel(self, label: str) -> None:
        self._decide(partial(edit_of, self.data, "relabel", self.image, self.row, label=label))

    def _move(self, box: Sequence[float]) -> None:
        upright = np.sort(np.reshape(box, (2, 2)), axis=0).ravel()
        self._decide(partial(placing, self.data, self.image, self.row, upright))

    def _decide(self, make: Callable[[], Edit]) -> None:
        self.before_saving(edit := make())
        undo.save_edit(self.session, edit)


@lru_cache(maxsize=4)
def _commonest(data: Dataset) -> list[str]:
    counts = np.bincount(data.classes, minlength=len(data.class_names))
    return [data.class_names[n] for n in np.argsort(-counts, kind="stable")[: len(_CLASS_KEYS)]]

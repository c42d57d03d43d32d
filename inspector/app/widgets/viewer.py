"""The canvas viewer. Zoom, pan, hover and layer toggles stay in the browser and cause no rerun."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import streamlit as st

from inspector.app.widgets.ahead import placed, send_ahead
from inspector.app.widgets.components import answer, component, once_per_event
from inspector.app.widgets.drawing import picture_json, shapes_json
from inspector.app.widgets.payload import packed
from inspector.app.widgets.pictures import VIEW_SIDE, Picture
from inspector.common.errors import InspectorError
from inspector.structures.arrays import Array, Floats
from inspector.visualization.overlay import Overlay, Window

_DETAIL_SIDE = 2400


class Click(NamedTuple):
    object: int | None  # the row of the smallest object under the pointer
    x: float
    y: float


def viewer(
    picture: Picture | Array,
    overlay: Overlay,
    *,
    key: str,
    subject: Hashable = None,
    selected: int | None = None,
    title: str = "",
    height: int | None = None,
    leave: int = 0,
    group: str = "",
    on_click: Callable[[Click], None] | None = None,
    on_step: Callable[[int], None] | None = None,
    on_escape: Callable[[], None] | None = None,
    focus: Window | None = None,
    keys: Mapping[str, Callable[[], None]] | None = None,
    advancing: Iterable[str] = (),
    handles: Floats | None = None,
    on_drag: Callable[[list[float]], None] | None = None,
    token: str = "",
) -> None:
    """Show a picture under an overlay. The callbacks run before the page does.

    Args:
        subject: Identifies what is shown. Zoom and pan are kept until it or the size changes.
        selected: An object to highlight; the others are dimmed.
        title: A literal caption in the corner.
        height: In pixels. By default it reaches `leave` pixels above the window's bottom.
        group: Viewers with the same name zoom, pan and switch layers together.
        on_step: Gets −1 or 1 for the left and right arrow keys. Give it to one viewer a page.
        focus: The part to start on, in place of the whole picture.
        keys: A callback for each shortcut key, by its lower-case character.
        advancing: The keys that move on to the picture that `viewer_ahead` has sent.
        handles: A box (4,) whose edges can be dragged. `on_drag` gets the box after a drag.
        token: Identifies what a key or a drag acts on. An event with an older token is ignored.
    """
    picture = picture if isinstance(picture, Picture) else Picture.of(picture)
    view = _view(picture, subject)

    def react(event: dict[str, Any]) -> None:
        if "step" in event and on_step:
            on_step(int(event["step"]))
        elif "click" in event and on_click:
            on_click(Click(*event["click"]))
        elif "escape" in event and on_escape:
            on_escape()
        elif event.get("token") != token:
            return
        elif keys and event.get("key") in keys:
            keys[event["key"]]()
        elif "box" in event and on_drag:
            on_drag([float(number) for number in event["box"]])

    data = {
        **placed(key, f"{view} {selected}"),
        **answer(key),
        **_scene(picture, overlay, subject),
        "detail": _detail(picture, view, (st.session_state.get(key) or {}).get("zoomed")),
        "selected": None if selected is None else int(selected),
        "title": title,
        "height": height,
        "leave": leave,
        "group": group,
        "focus": focus,
        "keys": list(keys or ()),
        "handles": None if handles is None else handles.tolist(),
        "advancing": list(advancing),
        "token": token,
        "wants": {"click": bool(on_click), "step": bool(on_step), "escape": bool(on_escape)},
    }
    component("viewer")(
        key=key,
        data=packed(data),
        on_event_change=once_per_event(key, react),
        on_zoomed_change=lambda: None,
    )


def viewer_ahead(
    picture: Picture, overlay: Overlay, *, key: str, subject: Hashable, **more: Any
) -> None:
    """Send in advance what this viewer will show after its next step.

    `more` may give `selected`, `title` and `focus`.
    """
    nothing = dict.fromkeys(("detail", "selected", "focus", "handles"))
    buttons = ".st-key-step-left button", ".st-key-step-right button"
    send_ahead(key, _scene(picture, overlay, subject) | nothing | more, buttons)


def _scene(picture: Picture, overlay: Overlay, subject: Hashable) -> dict[str, Any]:
    return {
        "view": _view(picture, subject),
        "picture": picture_json(picture),
        "shapes": shapes_json(overlay, VIEW_SIDE),
        "layers": overlay.layers,
        "hidden": sorted(overlay.hidden),
    }


def _view(picture: Picture, subject: Hashable) -> str:
    return f"{subject} {picture.window}"


def _detail(picture: Picture, view: str, zoomed: dict[str, Any] | None) -> dict[str, Any] | None:
    """The area that the browser has zoomed in on, at a higher resolution, or None."""
    if zoomed and zoomed["view"] == view and picture.original:
        with suppress(InspectorError):
            side = min(int(zoomed["side"]), _DETAIL_SIDE)
            return picture_json(Picture.of(picture.original(), side, tuple(zoomed["window"])))
    return None

"""Shows a grid of thumbnails or crops with their overlays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from inspector.app.state import caches
from inspector.app.widgets.ahead import placed, send_ahead
from inspector.app.widgets.components import answer, component, once_per_event
from inspector.app.widgets.drawing import picture_json, shapes_json
from inspector.app.widgets.payload import packed
from inspector.app.widgets.pictures import (
    THUMBNAIL_SIDE,
    Picture,
    size_of,
    stage_picture,
    thumbnail,
)
from inspector.app.widgets.terms import object_count
from inspector.datasets import Dataset
from inspector.datasets.files import base_name
from inspector.pipeline import Trace
from inspector.structures.arrays import Bools, Floats
from inspector.visualization.labels import CLASSES, TRANSCRIPTIONS, image_overlay, stage_overlay
from inspector.visualization.overlay import Overlay, Window
from inspector.visualization.paint import window_around
from inspector.visualization.styles import class_color

TILE_ASPECT = 4 / 3
MAX_OBJECTS_PER_TILE = 1000  # more would only cover the thumbnail

_readers = ThreadPoolExecutor(4, "thumbnails")


@dataclass(frozen=True)
class Thumbnail:
    """One tile of a gallery. All its texts are shown literally."""

    picture: Picture
    overlay: Overlay = field(default_factory=Overlay)
    caption: str = ""
    note: str = ""  # a dimmer text after the caption
    color: str = ""  # the colour of a dot before the caption
    frame: Window | None = None  # the area in view, if it is larger than the picture

    @cached_property
    def json(self) -> dict[str, object]:
        visible = [shape for shape in self.overlay.shapes if shape.layer not in self.overlay.hidden]
        return {
            "picture": picture_json(self.picture),
            "shapes": shapes_json(Overlay(visible), THUMBNAIL_SIDE // 2),
            "hidden": sorted(self.overlay.hidden),
            "caption": self.caption,
            "note": self.note,
            "color": self.color,
            "frame": list(self.frame or self.picture.window),
        }


def gallery(
    tiles: Sequence[Thumbnail],
    *,
    key: str,
    on_click: Callable[[int], None] | None = None,
    on_step: Callable[[int], None] | None = None,
    width: int = 170,
    columns: int | None = None,
    marked: int | None = None,
) -> None:
    """Show tiles in `columns` columns, or else in as many as fit at `width` px each.

    `marked` is a position in `tiles`, and `on_click` gets the clicked position. `on_step` gets −1
    or 1 for the left and right arrow keys.
    """

    def react(event: dict[str, Any]) -> None:
        if "step" in event and on_step:
            on_step(int(event["step"]))
        elif 0 <= event.get("click", -1) < len(tiles) and on_click:
            on_click(int(event["click"]))

    data = {
        **placed(key, str(hash(tuple((tile.caption, tile.picture.window) for tile in tiles)))),
        **answer(key),
        "tiles": [tile.json for tile in tiles],
        "width": width,
        "columns": columns,
        "marked": None if marked is None else int(marked),
        "wants": {"click": bool(on_click), "step": bool(on_step)},
    }
    component("gallery")(key=key, data=packed(data), on_event_change=once_per_event(key, react))


def gallery_ahead(tiles: Sequence[Thumbnail], *, key: str) -> None:
    """Send in advance the tiles that this gallery will show after its next step."""
    buttons = "[data-testid=stPaginationPrev]", "[data-testid=stPaginationNext]"
    send_ahead(key, {"tiles": [tile.json for tile in tiles], "marked": None}, buttons)


def image_tiles(
    data: Dataset, indices: Iterable[int], only: Bools | None = None
) -> list[Thumbnail]:
    """Make tiles of whole images. `only` is a mask over all objects that says which to draw."""

    def tile(index: int) -> Thumbnail:
        rows, _ = data.rows_of(np.array([index]))
        rows = rows if only is None else rows[only[rows]]
        return _image_tile(data, index, tuple(rows.tolist()))

    return list(_readers.map(tile, map(int, indices)))


@caches.until_edited(100)
def _image_tile(data: Dataset, index: int, rows: tuple[int, ...]) -> Thumbnail:
    overlay = image_overlay(data, index, np.array(rows[:MAX_OBJECTS_PER_TILE], np.int64))
    name, note = base_name(data.path(index)), object_count(data, np.array(rows, np.int64))
    return Thumbnail(thumbnail(data, index), overlay.hiding(CLASSES, TRANSCRIPTIONS), name, note)


def object_tiles(data: Dataset, rows: Iterable[int], notes: Sequence[str] = ()) -> list[Thumbnail]:
    """Make a tile of each object's crop, captioned with its class or text and its size or note."""

    def crop(row: int) -> Picture:
        index = int(data.image_of[row])
        window = window_around(data.boxes[row], size_of(data, index), TILE_ASPECT)
        return thumbnail(data, index, window)

    def tile(row: int, picture: Picture) -> Thumbnail:
        overlay = image_overlay(data, data.image_of[row], np.array([row]))
        name, (x1, y1, x2, y2) = data.class_names[data.classes[row]], data.boxes[row]
        caption = data.texts([row])[0] or name
        note = f"{x2 - x1:.0f} × {y2 - y1:.0f}"
        overlay = overlay.hiding(CLASSES, TRANSCRIPTIONS)
        return Thumbnail(
            picture,
            overlay,
            caption,
            note,
            class_color(data, name),
            _with_overhang(picture, data.boxes[row]),
        )

    chosen = [int(row) for row in rows]
    tiles = list(map(tile, chosen, _readers.map(crop, chosen)))
    return [replace(t, note=note) for t, note in zip(tiles, notes, strict=True)] if notes else tiles


def _with_overhang(picture: Picture, box: Floats) -> Window | None:
    """A frame that includes the part of a box beyond the picture, or None if there is none."""
    low, high = np.minimum(box[:2], box[2:]), np.maximum(box[:2], box[2:])
    window = np.array(picture.window, float)
    if not np.isfinite(box).all() or (np.r_[window[:2] - low, high - window[2:]] < 0.5).all():
        return None
    low, high = np.minimum(low, window[:2]), np.maximum(high, window[2:])
    margin = 0.06 * (high - low).max()
    return tuple(np.r_[low - margin, high + margin].tolist())


def trace_tile(trace: Trace, stage: int = -1, caption: str = "", note: str = "") -> Thumbnail:
    """Make a tile of a sample after one of its stages."""
    overlay = stage_overlay(trace, stage, most=MAX_OBJECTS_PER_TILE).hiding(CLASSES, TRANSCRIPTIONS)
    return Thumbnail(stage_picture(trace, stage, THUMBNAIL_SIDE), overlay, caption, note)

"""What is drawn over a picture, as plain data. The browser and `paint` both draw from this.

Coordinates are continuous pixels on the picture. Widths and sizes are pixels on the screen.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import cv2
import numpy as np

from inspector.structures.arrays import Array, Bools, Floats

Marker: TypeAlias = Literal["circle", "square", "diamond", "triangle", "cross", "x"]
Window: TypeAlias = tuple[float, float, float, float]  # x1, y1, x2, y2

VERTICES = "Vertices"  # the layer that holds the numbers of `numbered` outlines


@dataclass(frozen=True)
class Style:
    color: str  # "#rrggbb"
    width: float = 2.0
    dash: tuple[float, ...] = ()  # lengths drawn and left out, in turn
    fill: float = 0.0  # opacity of the inside
    marker: Marker = "circle"  # for points; the names are also Plotly's
    radius: float = 3.5


@dataclass(frozen=True, eq=False)
class _Shape:
    layer: str


@dataclass(frozen=True, eq=False)
class Boxes(_Shape):
    """Boxes that share one style. `hover` is one text for them all, or one for each box."""

    boxes: Floats  # (N, 4)
    style: Style
    object: int | None = None  # row of data.objects
    hover: str | Sequence[str] = ""


@dataclass(frozen=True, eq=False)
class Polyline(_Shape):
    """A polygon's rings to draw, or open lines if `closed` is false.

    With `numbered`, the vertices of each ring are labelled with their positions, from 0.
    """

    rings: Sequence[Floats]  # each (vertices, 2)
    style: Style
    object: int | None = None
    hover: str = ""
    closed: bool = True
    numbered: bool = False


@dataclass(frozen=True, eq=False)
class Points(_Shape):
    points: Floats  # (N, 2)
    style: Style
    object: int | None = None
    hover: str | Sequence[str] = ""
    numbered: bool = False


@dataclass(frozen=True, eq=False)
class Text(_Shape):
    """A tag whose left edge is at `at`. It stands above that point, or with `below` under it."""

    at: tuple[float, float]
    text: str
    color: str
    object: int | None = None
    below: bool = False


@dataclass(frozen=True, eq=False)
class Raster(_Shape):
    """An image that is stretched over `window` without smoothing."""

    pixels: Array  # uint8 (h, w, 4) RGBA
    window: Window
    object: int | None = None
    hover: str = ""
    color: str | None = None  # for a legend, if it has just one

    @classmethod
    def of_mask(
        cls,
        layer: str,
        mask: Bools,
        style: Style,
        object: int | None = None,
        hover: str = "",
        window: Window | None = None,
    ) -> Raster:
        """Tint an (h, w) mask and give it a solid edge. It covers `window`, or else w × h px."""
        rows, columns = mask.shape
        x1, y1, x2, y2 = window or (0, 0, columns, rows)
        left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
        width, height = max(width, 1), max(height, 1)
        patch = mask[top : top + height, left : left + width].astype(np.uint8)
        inner: Array = cv2.erode(patch, np.ones((3, 3), np.uint8), borderValue=(0,))
        shades = np.array([(*rgb(style.color), a) for a in (0, 255, 255 * style.fill)], np.uint8)
        sx, sy = (x2 - x1) / columns, (y2 - y1) / rows
        place = x1 + left * sx, y1 + top * sy, x1 + (left + width) * sx, y1 + (top + height) * sy
        return cls(layer, shades.take(patch + inner, axis=0), place, object, hover, style.color)

    @classmethod
    def of_heat(cls, layer: str, values: Floats, window: Window, high: float = 1.0) -> Raster:
        """Colour (h, w) values in viridis, from 0, which is transparent, up to `high`."""
        share = np.nan_to_num(values / high).clip(0, 1)
        colors = cv2.applyColorMap((share * 255).astype(np.uint8), cv2.COLORMAP_VIRIDIS)
        opacity = (np.sqrt(share) * 215).astype(np.uint8)
        return cls(layer, np.dstack([colors[..., ::-1], opacity]), window)


Shape: TypeAlias = Boxes | Polyline | Points | Text | Raster


@dataclass(frozen=True)
class Overlay:
    """Shapes in the order in which they are drawn. The `hidden` layers start switched off."""

    shapes: Sequence[Shape] = ()
    hidden: frozenset[str] = frozenset()

    def __add__(self, other: Overlay) -> Overlay:
        return Overlay((*self.shapes, *other.shapes), self.hidden | other.hidden)

    @property
    def layers(self) -> list[str]:
        names = dict.fromkeys(shape.layer for shape in self.shapes)
        numbered = any(isinstance(shape, Polyline) and shape.numbered for shape in self.shapes)
        return list(names | {VERTICES: None} if numbered else names)

    def hiding(self, *layers: str) -> Overlay:
        return replace(self, hidden=self.hidden | set(layers))

    def showing(self, *layers: str) -> Overlay:
        return replace(self, hidden=self.hidden - set(layers))

    def of_objects(self, rows: Iterable[int]) -> Overlay:
        chosen = set(rows)
        return replace(self, shapes=[shape for shape in self.shapes if shape.object in chosen])


def rgb(color: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(color[1:])
    return red, green, blue

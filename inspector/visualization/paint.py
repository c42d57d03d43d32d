"""Painting an overlay on a picture, for files, reports and notebooks."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats
from inspector.visualization.overlay import (
    VERTICES,
    Boxes,
    Overlay,
    Points,
    Polyline,
    Raster,
    Style,
    Text,
    Window,
    rgb,
)
from inspector.visualization.styles import ink_on

MAX_TAG_LENGTH = 40

_MOST_LIFTS = 40  # lines that a tag may move up or down
_SHIFT = 4  # bits of sub-pixel precision in OpenCV's drawing
_FAR = 2.0**20
_MARKERS: dict[str, list[list[tuple[float, float]]]] = {
    "square": [[(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]],
    "diamond": [[(0, -1.3), (1.3, 0), (0, 1.3), (-1.3, 0), (0, -1.3)]],
    "triangle": [[(0, -1.2), (1.2, 1), (-1.2, 1), (0, -1.2)]],
    "cross": [[(-1.3, 0), (1.3, 0)], [(0, -1.3), (0, 1.3)]],
    "x": [[(-1, -1), (1, 1)], [(-1, 1), (1, -1)]],
}


def paint(
    picture: Array, overlay: Overlay, window: Window | None = None, side: int | None = None
) -> Array:
    """A new uint8 (h, w, 3) RGB picture with the overlay's visible layers on it.

    `picture` is (H, W, 3 or 4). `window` picks a part of it, and `side` scales the longer side.
    """
    height, width = picture.shape[:2]
    window = window or (0, 0, width, height)
    part, window = cut_out(picture, window)
    canvas = _Canvas(resized(part, side) if side else part, window)
    for shape in overlay.shapes:
        if shape.layer in overlay.hidden:
            continue
        match shape:
            case Boxes():
                canvas.trace(list(boxes.corners(shape.boxes)), shape.style, closed=True)
            case Polyline():
                canvas.trace(shape.rings, shape.style, shape.closed)
                if shape.numbered and VERTICES not in overlay.hidden:
                    for ring in shape.rings:
                        canvas.mark(ring, Style(shape.style.color, radius=2), numbered=True)
            case Points():
                canvas.mark(shape.points, shape.style, shape.numbered)
            case Raster():
                canvas.blend(shape)
            case Text():
                canvas.tags.append(shape)
    return canvas.finished()


def cut_out(picture: Array, window: Window) -> tuple[Array, Window]:
    """The whole pixels that cover `window`, at least one, and the window that they fill."""
    height, width = picture.shape[:2]
    x1, y1 = np.floor(window[:2]).clip(0, [width - 1, height - 1]).astype(int).tolist()
    x2, y2 = np.ceil(window[2:]).clip([x1 + 1, y1 + 1], [width, height]).astype(int).tolist()
    return picture[y1:y2, x1:x2], (x1, y1, x2, y2)


def window_around(box: Floats, size: Sequence[int], aspect: float = 1.0) -> Window:
    """A window around a box, `aspect` times as wide as high, that stays on the picture."""
    limit = np.array(size, float)
    x1, y1, x2, y2 = boxes.clip(np.nan_to_num(box)[None], limit[None])[0]
    height = max(abs(x2 - x1) / aspect, abs(y2 - y1), 16) * 1.5
    sides = np.minimum([height * aspect, height], limit)
    left, top = (np.array([x1 + x2, y1 + y2]) / 2 - sides / 2).clip(0, limit - sides).tolist()
    return left, top, left + float(sides[0]), top + float(sides[1])


def resized(picture: Array, side: int) -> Array:
    """A picture scaled to a longer side of `side`. Enlarged pixels stay sharp, as a model gets
    them.
    """
    height, width = picture.shape[:2]
    scale = side / max(width, height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    # INTER_AREA is fast only at whole factors, and from under 2x INTER_LINEAR misses no pixel.
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:
        picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_NEAREST_EXACT if scale >= 3 else cv2.INTER_LINEAR
    return cv2.resize(picture, size, interpolation=method)


def encode(picture: Array, format: str = "png") -> bytes:
    """An RGB or RGBA picture as the content of a "png" or "jpeg" file."""
    keeps_alpha = picture.shape[2] == 4 and format == "png"
    stored = cv2.cvtColor(picture, cv2.COLOR_RGBA2BGRA if keeps_alpha else cv2.COLOR_RGB2BGR)
    quality = 88 if max(picture.shape[:2]) > 400 else 75  # a thumbnail is shown smaller than it is
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if format == "jpeg" else []
    return cv2.imencode(f".{format}", stored, options)[1].tobytes()


def data_uri(picture: Array) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(encode(picture, 'jpeg')).decode()}"


class _Canvas:
    def __init__(self, picture: Array, window: Window) -> None:
        self.pixels = np.array(picture[..., :3], order="C")
        self.size = np.array(picture.shape[1::-1])
        self.origin = np.array(window[:2], float)
        self.scale = self.size / (np.array(window[2:]) - self.origin)
        self.weight = max(1.0, float(self.size.max()) / 1200)  # keeps lines visible on a photo
        self.tags: list[Text] = []
        self.numbers: list[tuple[Floats, str]] = []

    def trace(self, rings: Sequence[Floats], style: Style, closed: bool) -> None:
        placed = [self._place(ring) for ring in rings if len(ring)]
        if closed and style.fill:
            for ring in placed:
                self._fill(ring, style)
        lines = [np.vstack([ring, ring[:1] if closed else ring[-1:]]) for ring in placed]
        if style.dash:
            pattern = [length * self.weight for length in style.dash]
            lines = [dash for line in lines for dash in _dashes(line, pattern)]
        if style.width:
            self._stroke(lines, style.color, style.width)

    def mark(self, points: Floats, style: Style, numbered: bool) -> None:
        placed, radius = self._place(points), style.radius * self.weight
        if style.marker == "circle":
            for x, y in _fixed(placed).tolist():
                reach = round(radius * 2**_SHIFT)
                cv2.circle(self.pixels, (x, y), reach, rgb(style.color), -1, cv2.LINE_AA, _SHIFT)
        else:
            strokes = [np.array(stroke) * radius for stroke in _MARKERS[style.marker]]
            self._stroke([at + stroke for at in placed for stroke in strokes], style.color, 1)
        if numbered:
            self.numbers += [(at, str(number)) for number, at in enumerate(placed)]

    def blend(self, raster: Raster) -> None:
        start, end = self._place(np.reshape(raster.window, (2, 2)))
        low, high = (np.rint(corner).clip(0, self.size).astype(int) for corner in (start, end))
        if (high <= low).any():
            return
        cells = np.array(raster.pixels.shape[1::-1])
        columns, rows = (
            ((np.arange(a, b) + 0.5 - first) / (last - first) * count)
            .astype(int)
            .clip(0, count - 1)
            for a, b, first, last, count in zip(low, high, start, end, cells, strict=True)
        )
        top = raster.pixels[np.ix_(rows, columns)]
        region = self.pixels[low[1] : high[1], low[0] : high[0]]
        opacity = top[..., 3:] / np.float32(255)
        region[:] = np.rint(region * (1 - opacity) + top[..., :3] * opacity)

    def finished(self) -> Array:
        """Return the picture with the tags and the vertices' numbers drawn on top.

        A file cannot be zoomed into, so a tag that would cover another moves to the nearest free
        line. A number that would do so is left out.
        """
        image = Image.fromarray(self.pixels)
        pen, font = ImageDraw.Draw(image), _font(round(12 * self.weight))
        height, margin = round(16 * self.weight), round(3 * self.weight)
        taken = np.zeros(self.size[::-1], bool)

        def claim(at: Floats, text: str) -> tuple[int, int, int, int] | None:
            width = round(font.getlength(text)) + 2 * margin
            x, y = np.maximum(np.minimum(at, self.size - [width, height]), 0).astype(int).tolist()
            if (room := taken[y : y + height, x : x + width]).any():
                return None
            room[:] = True
            return x, y, x + width - 1, y + height - 1

        for at, number in self.numbers:
            if self._holds(at) and (place := claim(at + np.array([0, -height]), number)):
                corner = place[0] + margin, place[1]
                pen.text(corner, number, "white", font, stroke_width=1, stroke_fill="black")
        for tag in self.tags:
            at, text = self._place(np.array(tag.at)), " ".join(tag.text.split())[:MAX_TAG_LENGTH]
            if not self._holds(at):
                continue
            start = at - [0, 0 if tag.below else height]
            lifts = sorted(range(-_MOST_LIFTS, _MOST_LIFTS + 1), key=abs)
            places = (claim(start - [0, lift * height], text) for lift in lifts)
            if place := next(filter(None, places), None):
                if abs(place[1] - start[1]) > height:  # a line leads back to its object
                    pen.line([tuple(at.tolist()), place[:2]], tag.color)
                pen.rectangle(place, tag.color)
                pen.text((place[0] + margin, place[1]), text, ink_on(tag.color), font)
        return np.array(image)

    def _place(self, points: Floats) -> Floats:
        placed: Floats = np.nan_to_num((points - self.origin) * self.scale).clip(-_FAR, _FAR)
        return placed

    def _holds(self, point: Floats) -> bool:
        return bool(((point >= -8) & (point <= self.size + 8)).all())

    def _stroke(self, lines: Sequence[Floats], color: str, width: float) -> None:
        # OpenCV's anti-aliasing adds about a pixel of its own.
        thickness = max(int(width * self.weight), 1)
        fixed = [_fixed(line) for line in lines]
        cv2.polylines(self.pixels, fixed, False, rgb(color), thickness, cv2.LINE_AA, _SHIFT)

    def _fill(self, ring: Floats, style: Style) -> None:
        low = np.floor(ring.min(axis=0)).clip(0, self.size).astype(int)
        high = np.ceil(ring.max(axis=0)).clip(0, self.size).astype(int)
        region = self.pixels[low[1] : high[1], low[0] : high[0]]
        if region.size:
            solid = region.copy()
            cv2.fillPoly(solid, [_fixed(ring - low)], rgb(style.color), cv2.LINE_8, _SHIFT)
            region[:] = cv2.addWeighted(solid, style.fill, region, 1 - style.fill, 0)


def _fixed(points: Floats) -> Array:
    """Convert points to OpenCV's fixed-point coordinates, which are whole at pixel centres."""
    return np.asarray(np.rint((points - 0.5) * 2**_SHIFT), np.int32)


def _dashes(line: Floats, pattern: Sequence[float]) -> Iterator[Floats]:
    along = np.append(0, np.cumsum(np.hypot(*np.diff(line, axis=0).T)))
    stretch = max(1.0, along[-1] / sum(pattern) / 2000)  # a stray vertex makes a line endless
    start = 0.0
    for length, drawn in zip(cycle(pattern), cycle([True, False])):
        if start > along[-1]:
            return
        end = start + length * stretch
        if drawn:
            stops = [start, *along[(start < along) & (along < end)], end]
            yield np.stack([np.interp(stops, along, axis) for axis in line.T], axis=1)
        start = end


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)

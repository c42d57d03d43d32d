"""A picture painted with anti-aliased polygons, which remembers whose each pixel is."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor

FINE = 4  # subpixels along each side of a pixel


def rgb(colour: str) -> np.ndarray:
    return np.array(ImageColor.getrgb(colour), np.float32)


def mix(first: np.ndarray, second: np.ndarray, share: ArrayLike) -> np.ndarray:
    return first + (second - first) * np.asarray(share, np.float32)[..., None]


def noise(rng: np.random.Generator, size: tuple[int, int], cell: tuple[float, float]) -> np.ndarray:
    """(H, W) smooth noise in about −1..1, whose largest features are `cell` (w, h) pixels."""
    total = np.zeros(size[::-1], np.float32)
    for octave in (1, 2, 4, 8):
        columns, rows = (
            int(side * octave / step) + 2 for side, step in zip(size, cell, strict=True)
        )
        grid = rng.uniform(-1, 1, (rows, columns)).astype(np.float32)
        total += cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC) / octave
    return total / 1.4


def rectangle(x1: float, y1: float, x2: float, y2: float) -> np.ndarray:
    return np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], float)


def ellipse(x: float, y: float, x_radius: float, y_radius: float) -> np.ndarray:
    turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return np.column_stack([x + x_radius * np.cos(turn), y + y_radius * np.sin(turn)])


def normals(path: np.ndarray) -> np.ndarray:
    """(N, 2) unit vectors across `path`, pointing down where it runs to the right."""
    dx, dy = np.gradient(path, axis=0).T
    return np.column_stack([-dy, dx]) / np.hypot(dx, dy)[:, None]


def ribbon(path: np.ndarray, half_width: ArrayLike) -> np.ndarray:
    """The outline of a band along `path`, clockwise from its top-left corner."""
    across = normals(path) * np.asarray(half_width)[..., None]
    return np.vstack([path - across, (path + across)[::-1]])


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.size = width, height
        self.pixels = np.zeros((height, width, 3), np.float32)
        self.owners = np.zeros((height * FINE, width * FINE), np.uint8)

    def fill(
        self,
        polygon: np.ndarray,
        paint: np.ndarray,
        *,
        owner: int | None = None,
        opacity: float = 1,
        shading: float = 0,
    ) -> None:
        """Paint `polygon` with a colour or a whole (H, W, 3) texture, darker to the right."""
        x1, y1 = np.clip(np.floor(polygon.min(0)), 0, self.size).astype(int)
        x2, y2 = np.clip(np.ceil(polygon.max(0)), 0, self.size).astype(int)
        if x2 == x1 or y2 == y1:
            return
        fine = np.zeros(((y2 - y1) * FINE, (x2 - x1) * FINE), np.uint8)
        cv2.fillPoly(fine, [np.rint((polygon - (x1, y1)) * FINE - 0.5).astype(np.int32)], 255)
        cover = cv2.resize(fine, (x2 - x1, y2 - y1), interpolation=cv2.INTER_AREA) / 255
        colours = np.broadcast_to(paint, self.pixels.shape)[y1:y2, x1:x2]
        light = np.linspace(1 + shading / 3, 1 - shading, x2 - x1)[:, None]
        window = self.pixels[y1:y2, x1:x2]
        window[:] = mix(window, colours * light, cover * opacity)
        if owner is not None:
            self.owners[y1 * FINE : y2 * FINE, x1 * FINE : x2 * FINE][fine > 0] = owner

    def rings(self, owner: int) -> list[np.ndarray]:
        """The outline of each visible piece of `owner`, largest first. Slivers are left out."""
        visible = cv2.compare(self.owners, owner, cv2.CMP_EQ)
        x, y, width, height = cv2.boundingRect(visible)
        if not width:
            return []
        window = np.pad(visible[y : y + height, x : x + width], FINE)
        window = cv2.morphologyEx(window, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        pieces, _ = cv2.findContours(window, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        pieces = sorted(pieces, key=cv2.contourArea, reverse=True)
        rings = [cv2.approxPolyDP(piece, 1.4, True)[:, 0] for piece in pieces]
        return [
            np.round((ring + np.array([x, y]) - FINE + 0.5) / FINE, 2)
            for ring in rings
            if cv2.contourArea(ring) >= 5 * FINE**2
        ]

    def mask(self, owner: int) -> np.ndarray:
        """bool (H, W): the pixels that are mostly `owner`'s."""
        visible = cv2.compare(self.owners, owner, cv2.CMP_EQ)
        return cv2.resize(visible, self.size, interpolation=cv2.INTER_AREA) > 127

    def image(self) -> Image.Image:
        return Image.fromarray(self.pixels.clip(0, 255).round().astype(np.uint8))


def save(image: Image.Image, path: Path, quality: int = 86, **options: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=quality, optimize=True, **options)

"""The colours of classes, fates and anchor labels.

Fates and anchor labels take Okabe and Ito's colours, which stay apart for colour-blind eyes, and
differ in dash and marker as well.
"""

from __future__ import annotations

import colorsys
import zlib
from weakref import WeakKeyDictionary

from inspector.components.encoder import IGNORED, NEGATIVE, POSITIVE
from inspector.datasets import Dataset
from inspector.visualization.overlay import Style, rgb

OUTCOME_COLORS = {
    "never trained": "#d9402b",
    "weakly trained": "#e69f00",
    "rarely trained": "#b569c9",
}
FATE_STYLES = {
    "trained": Style("#2f8fdd", marker="circle"),
    "candidate": Style("#56cfe9", dash=(10, 3), marker="diamond"),
    "ignored": Style("#9aa0a6", dash=(2, 4), marker="square"),
    "dropped": Style("#e69f00", dash=(6, 4), marker="x"),
    "over-capacity": Style("#d8c62e", dash=(10, 3, 2, 3), marker="square"),
    "corrupted": Style("#9a6bf0", width=3, dash=(3, 3), marker="diamond"),
    "displaced": Style("#cc79a7", dash=(12, 6), marker="triangle"),
    "unmatched": Style("#e5541b", width=3, dash=(2, 2), marker="cross"),
}
ANCHOR_STYLES = {
    POSITIVE: Style("#ffd23f", width=1.5, marker="circle"),
    NEGATIVE: Style("#3d9bff", width=1, dash=(5, 3), marker="x", radius=2.5),
    IGNORED: Style("#c4c8cf", width=1, dash=(1, 3), marker="square", radius=2),
}
SIDE_STYLES = {
    "left": Style("#35c4ff", marker="circle"),
    "right": Style("#ff9d2e", marker="square", radius=3),
    "": Style("#f2f2f2", width=1.5, marker="diamond", radius=3),
}
VOID_STYLE = Style("#9aa0a6", fill=0.55)

_FIRST_COLORS = (
    *("#3d9bff", "#ff8a3d", "#2ecc8f", "#f25c9b", "#a883ff", "#f2c230", "#22c7dd", "#f0524f"),
    *("#9bd13c", "#d96be8", "#c9925e", "#6f7dff", "#5fd6b8", "#ffa3a3", "#8fb7d9", "#b8b04a"),
)
_GOLDEN_TURN = 0.381966
_positions: WeakKeyDictionary[Dataset, dict[str, int]] = WeakKeyDictionary()


def class_color(data: Dataset, name: str) -> str:
    """A class's colour. It depends on the name, so merging classes recolours no other class."""
    if data not in _positions:
        _positions[data] = {known: at for at, known in enumerate(data.class_names)}
    return nth_color(_positions[data].get(name, zlib.crc32(name.encode(errors="replace"))))


def nth_color(number: int) -> str:
    """One of an endless series of colours. Neighbours differ, and all read on white and black."""
    if number < len(_FIRST_COLORS):
        return _FIRST_COLORS[number]
    shade = colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, (0.5, 0.6, 0.68)[number % 3], 0.72)
    return "#" + bytes(round(255 * channel) for channel in shade).hex()


def ink_on(color: str) -> str:
    """Black or white, whichever reads better on `color`."""
    red, green, blue = rgb(color)
    return "#000000" if 0.299 * red + 0.587 * green + 0.114 * blue > 125 else "#ffffff"

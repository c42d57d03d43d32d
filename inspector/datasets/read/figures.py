"""The outlines of figures that annotation tools store by their parameters."""

from __future__ import annotations

import numpy as np

from inspector.structures.arrays import Floats

_ANGLES = np.linspace(0, 2 * np.pi, 64, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_SQUARE = np.array([(-1.0, -1.0), (1, -1), (1, 1), (-1, 1)])


def ellipse(
    x: float, y: float, half_width: float, half_height: float, degrees: float = 0
) -> Floats:
    """(64, 2) points around the centre x, y, turned clockwise on screen."""
    return _placed(_CIRCLE, x, y, half_width, half_height, degrees)


def turned_box(x1: float, y1: float, x2: float, y2: float, degrees: float) -> Floats:
    """(4, 2) corners of a box that is turned clockwise on screen about its centre."""
    return _placed(_SQUARE, (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2, degrees)


def _placed(unit: Floats, x: float, y: float, rx: float, ry: float, degrees: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    with np.errstate(over="ignore", invalid="ignore"):  # the builder refuses what is not finite
        points: Floats = np.round(
            (unit * (rx, ry)) @ np.array([[cos, sin], [-sin, cos]]) + (x, y), 6
        )
    return points

"""Rotated rectangles as (N, 4, 2) corners in pixels, in order around each."""

from __future__ import annotations

from contextlib import suppress

import cv2
import numpy as np
import pyclipper

from inspector.structures.arrays import Array, Floats

_GRID = 2**28  # steps across a pair of rings


def around(points: Array) -> Floats:
    """(4, 2) the rectangle of least area around (P, 2) points, clockwise on screen."""
    origin = points[0]  # OpenCV works in float32, which is exact only near 0
    near = cv2.boxPoints(cv2.minAreaRect((points - origin).astype(np.float32)))
    corners: Floats = near.astype(np.float64) + origin
    return corners


def turned(centres: Floats, sides: Floats, angles: Floats) -> Floats:
    """(N, 4, 2) the corners of rectangles, whose `angles` (N,) are radians clockwise on screen."""
    spans = (sides[:, None] * [[-1, -1], [1, -1], [1, 1], [-1, 1]] / 2) @ [1, 1j]
    spans = spans * np.exp(1j * angles)[:, None]
    corners: Floats = np.stack([spans.real, spans.imag], axis=-1) + centres[:, None]
    return corners


def measure(corners: Floats) -> tuple[Floats, Floats]:
    """The long and short side (N, 2) and the angle (N,) of the least rectangle around each ring.

    The angle is the long side's, in degrees clockwise on screen from level: -90 up to 90.
    """
    # That rectangle lies along an edge of the hull, which joins two of the four corners.
    directions = corners[:, [1, 2, 3, 0, 2, 3]] - corners[:, [0, 1, 2, 3, 0, 1]]
    turns = np.arctan2(directions[..., 1], directions[..., 0])
    cos, sin = np.cos(turns)[..., None], np.sin(turns)[..., None]
    x, y = corners[:, None, :, 0], corners[:, None, :, 1]
    along, across = np.ptp(x * cos + y * sin, axis=2), np.ptp(y * cos - x * sin, axis=2)
    best = np.arange(len(corners)), np.round(along * across, 6).argmin(axis=1)
    along, across = along[best], across[best]
    degrees = np.degrees(turns[best]) + 90 * (across > along + 1e-6)
    sides = np.column_stack([np.maximum(along, across), np.minimum(along, across)])
    return sides, (degrees.round(6) + 90) % 180 - 90


def skews(corners: Floats) -> Floats:
    """(N,) how many degrees each ring's worst corner is from a right angle."""
    edges = np.roll(corners, -1, axis=1) - corners
    turns = np.degrees(np.arctan2(edges[..., 1], edges[..., 0]))
    worst: Floats = np.abs((np.roll(turns, -1, axis=1) - turns) % 180 - 90).max(axis=1)
    return worst


def iou(a: Floats, b: Floats) -> Floats:
    """(N,) intersection over union of each pair of rings.

    By Clipper, in whole numbers: OpenCV's intersection goes wrong where edges nearly coincide.
    """
    ious = np.zeros(len(a))
    for position, pair in enumerate(np.stack([a, b], axis=1) - a[:, None, :1]):
        if not 0 < (reach := np.abs(pair).max()) < np.inf:
            continue
        first, second = np.rint(pair * (_GRID / reach)).astype(np.int64).tolist()
        clipper = pyclipper.Pyclipper()
        with suppress(pyclipper.ClipperException):  # a ring without area
            clipper.AddPath(first, pyclipper.PT_SUBJECT)
            clipper.AddPath(second, pyclipper.PT_CLIP)
            shared = sum(map(pyclipper.Area, clipper.Execute(pyclipper.CT_INTERSECTION)))
            union = abs(pyclipper.Area(first)) + abs(pyclipper.Area(second)) - shared
            ious[position] = shared / max(union, shared, 1)
    return ious

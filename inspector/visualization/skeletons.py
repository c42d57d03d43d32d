"""Keypoints and the edges between them, with left and right told apart by colour and marker."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from inspector.structures.arrays import Floats
from inspector.structures.skeleton import COCO_PERSON, Mark, Side, Skeleton
from inspector.visualization.overlay import Points, Polyline, Shape, Style
from inspector.visualization.styles import SIDE_STYLES

LAYERS: dict[Side, str] = {"left": "Left keypoints", "right": "Right keypoints", "": "Keypoints"}


def skeleton_shapes(points: Floats, skeleton: Skeleton, row: int | None) -> Iterator[Shape]:
    """Draw (K, 3) points as x, y and mark. A hidden point is a cross, and its edges are dashed."""
    extra = Skeleton.numbered(len(points)).names[len(skeleton) :]
    names, sides = skeleton.names + extra, np.array([*skeleton.sides, *[""] * len(extra)])
    marks = np.append(points[:, 2], np.zeros(len(names) - len(points)))
    edges = np.array(_edges(skeleton), np.int64).reshape(-1, 2)
    edges = edges[(marks[edges] != Mark.UNLABELLED).all(axis=1)]
    first, second = sides[edges].T
    edge_sides = np.where(
        first == "", second, np.where((second == "") | (second == first), first, "")
    )
    for side, layer in LAYERS.items():
        for mark in Mark.VISIBLE, Mark.HIDDEN:
            style = _style(side, mark)
            of_side = edges[(edge_sides == side) & (marks[edges].min(axis=1) == mark)]
            if len(of_side):
                yield Polyline(layer, list(points[of_side, :2]), style, row, closed=False)
            if len(chosen := np.flatnonzero((sides == side) & (marks == mark))):
                hovers = [f"{names[point]} · {mark.name.lower()}" for point in chosen.tolist()]
                yield Points(layer, points[chosen, :2], style, row, hovers)


def _style(side: Side, mark: Mark) -> Style:
    style = SIDE_STYLES[side]
    return style if mark == Mark.VISIBLE else replace(style, dash=(4, 4), marker="x")


def _edges(skeleton: Skeleton) -> tuple[tuple[int, int], ...]:
    """A skeleton's edges. YOLO files list none, so COCO's person is recognised and gets COCO's."""
    is_person = skeleton.names == COCO_PERSON.names or skeleton.flip == COCO_PERSON.mirror
    return skeleton.edges or (COCO_PERSON.edges if is_person else ())

"""Checks of keypoints, and of the skeletons that name them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.checks.finding import Finding
from inspector.datasets import Dataset
from inspector.datasets.documents import passes
from inspector.structures import boxes
from inspector.structures.skeleton import Mark, Skeleton

# A box holds what is seen of an object, and a hidden limb may reach well beyond that.
REACH = 0.5  # of the box's longer side
LEAST_REACH = 4  # px


def keypoint_findings(data: Dataset) -> Iterator[Finding]:
    if not data.max_keypoints:
        return
    yield from _wrong_counts(data)
    yield from _strays(data)
    faults = {_flip_fault(skeleton): name for name, skeleton in reversed(data.skeletons.items())}
    for fault, name in faults.items():  # YOLO's classes share one
        if fault:
            yield Finding.on_dataset("bad-flip", f"the flip_idx of {name!r} {fault}")


def _wrong_counts(data: Dataset) -> Iterator[Finding]:
    """Find wrong numbers of keypoints. If no file names a class's points, the majority is right."""
    counts = data.keypoint_counts
    for number, name in enumerate(data.class_names):
        if name in data.skeletons and len(
            rows := np.flatnonzero((data.classes == number) & (counts > 0))
        ):
            usual = len(data.tables.skeletons.get(name, ())) or np.bincount(counts[rows]).argmax()
            for row in rows[counts[rows] != usual].tolist():
                cause = f"it has {counts[row]:,} keypoints, and a {name!r} has {usual:,}"
                yield Finding.on_object("bad-keypoints", data, row, cause)


def _strays(data: Dataset) -> Iterator[Finding]:
    for rows in passes(np.flatnonzero(data.keypoint_counts)):
        points, corners = data.keypoints_of(rows), data.boxes[rows, None]
        beyond = np.maximum(corners[..., :2] - points[..., :2], points[..., :2] - corners[..., 2:])
        gaps = np.hypot(*np.maximum(beyond, 0).T).T * (points[..., 2] != Mark.UNLABELLED)
        far = gaps > np.maximum(REACH * boxes.sides(corners).max(axis=2), LEAST_REACH)
        for at in np.flatnonzero(far.any(axis=1)).tolist():
            point, more = int(gaps[at].argmax()), np.count_nonzero(far[at]) - 1
            names = data.skeletons[data.class_names[data.classes[rows[at]]]].names
            name, (x, y, _) = names[point] if point < len(names) else point, points[at, point]
            cause = (
                f"keypoint {name} lies at ({x:.0f}, {y:.0f}),"
                f" {gaps[at, point]:,.0f} px outside its box"
            )
            cause += f", and {more:,} more lie far outside" if more else ""
            yield Finding.on_object("stray-keypoint", data, rows[at], cause)


def _flip_fault(skeleton: Skeleton) -> str:
    if skeleton.flip_fault:
        return f"is not used, as {skeleton.flip_fault}"
    by_name = Skeleton(skeleton.names).mirror
    for name, written, named in zip(
        skeleton.names, skeleton.flip or (), by_name or (), strict=False
    ):
        if written != named:
            return f"mirrors {name} as {skeleton.names[written]}, not as {skeleton.names[named]}"
    return ""

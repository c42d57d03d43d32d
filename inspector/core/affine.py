"""Stacks of affine maps, (S, 2, 3), on continuous pixel coordinates."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from inspector.core.arrays import Array, Floats


def scaling(factors: Array, shift: ArrayLike = 0.0) -> Floats:
    """p → factors · p + shift, from (S, 2) factors along x and y."""
    matrix = np.zeros((len(factors), 2, 3))
    matrix[:, 0, 0], matrix[:, 1, 1] = factors.T
    matrix[:, :, 2] = shift
    return matrix


def translation(shift: Array) -> Floats:
    return scaling(np.ones(shift.shape), shift)


def identity(count: int) -> Floats:
    return scaling(np.ones((count, 2)))


def about(linear: Floats, pivot: Array, destination: Array) -> Floats:
    """Apply `linear` (S, 2, 2) around `pivot` (S, 2), and put the pivot at `destination`."""
    shift = destination - linear[:, :, 0] * pivot[:, :1] - linear[:, :, 1] * pivot[:, 1:]
    return np.concatenate([linear, shift[:, :, None]], axis=2)


def turn(degrees: Floats) -> Floats:
    """(S, 2, 2) linear maps that turn anticlockwise on screen."""
    radians = np.radians(degrees)
    cos, sin = np.cos(radians), np.sin(radians)
    return np.stack([cos, sin, -sin, cos], axis=1).reshape(-1, 2, 2)


def compose(second: Floats, first: Floats) -> Floats:
    """`first`, then `second`. Written out, as a matrix product may round by stack size."""
    matrix = second[..., :1] * first[..., :1, :] + second[..., 1:2] * first[..., 1:, :]
    matrix[..., 2] += second[..., 2]
    return matrix


def invert(matrix: Floats) -> Floats:
    """The inverse of one (2, 3) map."""
    return np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]


def zoom_of(matrix: Floats) -> Floats:
    """(S,) the factor by which lengths grow, on average."""
    determinant = matrix[..., 0, 0] * matrix[..., 1, 1] - matrix[..., 0, 1] * matrix[..., 1, 0]
    zoom: Floats = np.sqrt(np.abs(determinant))
    return zoom


def move_points(matrix: Floats, points: Floats) -> Floats:
    """(P, 2) points, by one (2, 3) map or by a map each."""
    return matrix[..., 0] * points[:, :1] + matrix[..., 1] * points[:, 1:] + matrix[..., 2]


def move_boxes(matrix: Floats, boxes: Floats) -> Floats:
    """The extent of each box's four moved corners, by one (2, 3) map or by a map each.

    A box that is inside out stays so, so that a later filter or encoder can name it.
    """
    along_x, along_y = matrix[..., 0], matrix[..., 1]
    left, right = along_x * boxes[:, 0:1], along_x * boxes[:, 2:3]
    top, bottom = along_y * boxes[:, 1:2], along_y * boxes[:, 3:4]
    keeps_x, keeps_y = along_x >= 0, along_y >= 0
    low = np.where(keeps_x, left, right) + np.where(keeps_y, top, bottom) + matrix[..., 2]
    high = np.where(keeps_x, right, left) + np.where(keeps_y, bottom, top) + matrix[..., 2]
    return np.concatenate([low, high], axis=1)

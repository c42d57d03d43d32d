"""Stacks of maps on continuous pixel coordinates: affine (S, 2, 3), or perspective (S, 3, 3).

Every function that takes a map takes either kind, and affine maps are no slower for it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from inspector.structures.arrays import Array, Bools, Floats

_LEAST_DEPTH = 1e-3  # a point past the horizon goes far away, and not round to the other side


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


def perspective(size: Array, corners: Floats) -> Floats:
    """(S, 3, 3) maps that take images of `size` (S, 2) to convex `corners` (S, 4, 2) px.

    The corners go clockwise from the top left.
    """
    origin, right, far, down = corners.transpose(1, 0, 2)

    def cross(a: Floats, b: Floats) -> Floats:
        return a[:, :1] * b[:, 1:] - a[:, 1:] * b[:, :1]

    # Heckbert's map of the unit square, written out so that no image depends on the others.
    a, b, bend = right - far, down - far, origin - right + far - down
    along_x, along_y = cross(bend, b) / cross(a, b), cross(a, bend) / cross(a, b)
    columns = (
        np.hstack([right - origin + along_x * right, along_x]) / size[:, :1],
        np.hstack([down - origin + along_y * down, along_y]) / size[:, 1:],
        np.hstack([origin, np.ones_like(along_x)]),
    )
    return np.stack(columns, axis=2)


def is_perspective(matrix: Floats) -> bool:
    return bool(matrix.shape[-2] == 3)


def square(matrix: Floats) -> Floats:
    """The matrices as (..., 3, 3), whether they are affine or perspective ones."""
    if is_perspective(matrix):
        return matrix
    return np.concatenate([matrix, np.broadcast_to([0, 0, 1], (*matrix.shape[:-2], 1, 3))], -2)


def stack(matrices: Sequence[Floats]) -> Floats:
    """One stack of single maps of either kind."""
    return np.array([*map(square, matrices)] if any(map(is_perspective, matrices)) else matrices)


def compose(second: Floats, first: Floats) -> Floats:
    """The map that applies `first` and then `second`.

    The product is written out, since NumPy's may round differently with the size of the stack.
    """
    if is_perspective(first) or is_perspective(second):
        product: Floats = (square(second)[..., None] * square(first)[..., None, :, :]).sum(axis=-2)
        return product
    matrix = second[..., :1] * first[..., :1, :] + second[..., 1:2] * first[..., 1:, :]
    matrix[..., 2] += second[..., 2]
    return matrix


def invert(matrix: Floats) -> Floats:
    return np.linalg.inv(square(matrix))[..., : matrix.shape[-2], :]


def linear_part(matrix: Floats, near: Array | None = None) -> Floats:
    """(..., 2, 2) how a map changes small lengths. With perspective, that is at `near` px."""
    if not is_perspective(matrix):
        return matrix[..., :2]
    x, y = np.moveaxis(np.zeros(2) if near is None else near, -1, 0)[..., None]
    moved = (matrix[..., 0] * x + matrix[..., 1] * y + matrix[..., 2])[..., None]
    depth = np.maximum(moved[..., 2:, :], _LEAST_DEPTH)
    linear: Floats = (matrix[..., :2, :2] - moved[..., :2, :] / depth * matrix[..., 2:, :2]) / depth
    return linear


def zoom_of(matrix: Floats, near: Array | None = None) -> Floats:
    """(S,) the factor by which lengths grow, on average. `near` is as for `linear_part`."""
    linear = linear_part(matrix, near)
    determinant = linear[..., 0, 0] * linear[..., 1, 1] - linear[..., 0, 1] * linear[..., 1, 0]
    zoom: Floats = np.sqrt(np.abs(determinant))
    return zoom


def move_points(matrix: Floats, points: Floats) -> Floats:
    """(P, 2) points, by one map or by a map each."""
    moved = matrix[..., 0] * points[:, :1] + matrix[..., 1] * points[:, 1:] + matrix[..., 2]
    return (
        moved[:, :2] / np.maximum(moved[:, 2:], _LEAST_DEPTH) if is_perspective(matrix) else moved
    )


def move_rings(matrices: Floats, rings: Floats) -> Floats:
    """(N, V, 2) points, each row by its own map."""
    each = matrices.repeat(rings.shape[1], axis=0)
    return move_points(each, rings.reshape(-1, 2)).reshape(rings.shape)


def mirrors(matrices: Floats) -> Bools:
    """(S,) which maps give a mirror image."""
    mirrored: Bools = np.linalg.det(matrices[..., : matrices.shape[-2]]) < 0
    return mirrored


def move_boxes(matrix: Floats, boxes: Floats) -> Floats:
    """The extent of each box's four moved corners, by one map or by a map each.

    A box that is inside out stays so, so that a later filter or encoder can name it.
    """
    if is_perspective(matrix):
        corners = np.array([move_points(matrix, boxes[:, [x, y]]) for x in (0, 2) for y in (1, 3)])
        ends = np.hstack([corners.min(axis=0), corners.max(axis=0)])
        return np.where(np.tile(boxes[:, 2:] < boxes[:, :2], 2), np.roll(ends, 2, axis=1), ends)
    # Column by column, since NumPy is several times slower on rows of two.
    x1, y1, x2, y2 = boxes.T
    moved = np.empty(boxes.shape)
    for axis in range(2):
        along_x, along_y, shift = matrix[..., axis, :].T
        left, right, top, bottom = along_x * x1, along_x * x2, along_y * y1, along_y * y2
        if (mirrored := along_x < 0).any():
            left, right = np.where(mirrored, right, left), np.where(mirrored, left, right)
        if (mirrored := along_y < 0).any():
            top, bottom = np.where(mirrored, bottom, top), np.where(mirrored, top, bottom)
        moved[:, axis], moved[:, axis + 2] = left + top + shift, right + bottom + shift
    return moved

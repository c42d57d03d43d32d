"""Making a rough map exact by the pixels themselves, and finding where it holds.

The source is warped onto the picture, and the picture's corners are tracked into it. Both are
reduced to their mid frequencies first, which colour changes, noise and blur leave much as they are.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from inspector.registration.features import scaled, shrunk
from inspector.structures import affine
from inspector.structures.arrays import Array, Bools, Floats

_SIDE = 448  # px of the grid on which a picture is compared; the lengths below are on that grid
_WINDOW = 13
_REACH = 1.2  # by which an exact map may miss a corner
_LEAST_CORNERS = 10
_LEAST_SHOWN = 0.01  # of the picture
_ALIKE, _SAME = 0.75, 0.9  # correlations of two windows
_SQUARE = np.ones((7, 7), np.uint8)
_PATCH = np.mgrid[:_WINDOW, :_WINDOW].reshape(2, -1)[::-1].astype(np.float32) - _WINDOW // 2


@dataclass(frozen=True, eq=False)
class Alignment:
    matrix: Floats  # (3, 3) from the source's px to the picture's
    error: float  # px of the picture by which the map misses the corners, as a root mean square
    corners: int  # that bear it out
    likeness: float  # the summed correlation at all the picture's corners, to rank rivals by
    correlation: float  # its median where the source shows; near 1 unless something lies over it
    shown: Bools  # (h, w) over the whole picture: where the source is seen
    certain: Bools  # the same without its fringe, which may be padding or another image


class FixedImage:
    """A picture in which sources are sought. `grey` (h, w) stands for one of `size` (W, H) px."""

    def __init__(self, grey: Array, size: Array, side: int = _SIDE) -> None:
        self.size = np.asarray(size, float)
        self.grey = shrunk(grey, side)
        self.to_grid = np.diag([*(self.grey.shape[::-1] / self.size), 1])
        self.band = band_of(self.grey)
        self.power = _mean(self.band**2)
        self.levelled = _levelled(self.band, self.power)

    @cached_property
    def corners(self) -> Array:
        """(N, 2) on the grid, in OpenCV's coordinates, which are whole at a pixel's centre."""
        found = cv2.goodFeaturesToTrack(self.levelled, 500, 0.02, max(self.grey.shape) / 45)
        return np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2)

    @cached_property
    def even(self) -> Bools:
        """(h, w) the inside of every patch of one colour, such as padding."""
        even: Bools = cv2.morphologyEx(self.grey, cv2.MORPH_GRADIENT, _SQUARE) == 0
        return even

    @property
    def blank(self) -> Bools:
        """(h, w) those patches up to their edges."""
        return cv2.dilate(self.even.view(np.uint8), _SQUARE).view(bool)


def look_up(grid: Array, points: Floats, size: Array) -> Array:
    """The values of `grid` (h, w), which covers `size` (W, H), at (..., 2) px. Zero outside it."""
    inside = ((points >= 0) & (points <= size)).all(axis=-1)
    cells = np.array(grid.shape[::-1])
    at = (np.nan_to_num(points) * (cells / size)).clip(0, cells - 1).astype(np.intp)
    values: Array = grid[at[..., 1], at[..., 0]] * inside
    return values


def warped(source: Array, size: Array, matrix: Floats, shape: tuple[int, ...]) -> Array:
    """`source`, which stands for an image of `size` (W, H), moved onto a grid of `shape` (h, w)."""
    steps = np.linalg.norm(affine.linear_part(matrix, size / 2), axis=0)
    factors = np.minimum(steps * size / source.shape[1::-1], 1)
    if factors.min() < 0.7:
        source = scaled(source, *factors)
    half = affine.square(affine.translation(np.full((1, 2), 0.5))[0])
    centred = np.linalg.inv(half) @ matrix @ np.diag([*(size / source.shape[1::-1]), 1]) @ half
    return cv2.warpPerspective(source, centred, shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def align(target: FixedImage, source: Array, size: Array, matrix: Floats) -> Alignment | None:
    """Refine `matrix` into a map that lays the source on a part of the picture, or give None.

    `source` is grey (h, w), and stands for an image of `size` (W, H) px.
    """
    matrix, size = target.to_grid @ matrix, np.asarray(size, float)
    for attempt in range(5):
        if not _is_plausible(matrix, size):
            return None
        band = band_of(warped(source, size, matrix, target.grey.shape))
        power = _mean(band**2)
        at = target.corners[_covers(matrix, size, target.corners + 0.5)]
        if len(at) < _LEAST_CORNERS:
            return None
        tracked = _track(target.levelled, _levelled(band, power), at)
        alike = _correlations(target.band, at, band, tracked)
        good = alike > _ALIKE
        start = affine.move_points(np.linalg.inv(matrix), tracked + 0.5)
        fitted = _fit(start[good], at[good] + 0.5)
        if fitted is None:
            return None
        misses = np.linalg.norm(affine.move_points(fitted, start) - at - 0.5, axis=1)
        inliers = good & (misses < _REACH)
        if inliers.sum() < (_LEAST_CORNERS if attempt else _LEAST_CORNERS // 2):
            return None
        change = np.abs(affine.move_points(fitted, start) - tracked - 0.5).max()
        matrix = fitted
        if change < 0.7 and inliers.sum() >= _LEAST_CORNERS:
            break
    # Corners that are surely the same and yet lie elsewhere show a bent picture, or another shot.
    astray = (alike > _SAME) & (misses > 1.5 * _REACH)
    if astray.sum() > 0.15 * inliers.sum() + 2 or not _is_plausible(matrix, size):
        return None
    laid = warped(source, size, matrix, target.grey.shape)
    band = band_of(laid)
    footprint = _footprint(matrix, size, target.grey.shape)
    footprint &= ~_painted_over(target, laid, footprint)
    shown, certain = _shown(target, band, footprint, at[inliers])
    in_place = _correlations(target.band, at, band, at)
    seen = look_up(shown, at + 0.5, np.array(shown.shape[::-1]))
    if shown.mean() < _LEAST_SHOWN or (seen & inliers).sum() < _LEAST_CORNERS:
        return None
    correlation = float(np.median(in_place[seen]))
    if correlation < (_ALIKE if inliers.sum() >= 3 * _LEAST_CORNERS else _SAME):
        return None
    return Alignment(
        np.linalg.inv(target.to_grid) @ matrix,
        float(np.sqrt(np.mean(misses[inliers] ** 2)) / target.to_grid[0, 0]),
        int(inliers.sum()),
        float((in_place.clip(0) ** 2).sum()),
        correlation,
        shown,
        certain,
    )


def band_of(grey: Array) -> Floats:
    """The mid frequencies of (h, w)."""
    fine = cv2.GaussianBlur(grey.astype(np.float32), (7, 7), 1.2)
    band: Floats = fine - cv2.blur(fine, (9, 9))
    return band


def _mean(values: Array) -> Floats:
    return np.maximum(cv2.blur(values, (_WINDOW, _WINDOW)), 0)


def _levelled(band: Floats, power: Floats) -> Array:
    return cv2.convertScaleAbs(cv2.max(128 + 45 * band / (np.sqrt(power) + 0.7), 0))


def _track(one: Array, other: Array, points: Floats) -> Floats:
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.03
    moved: Array = cv2.calcOpticalFlowPyrLK(
        one, other, points, points.copy(), winSize=(16, 16), maxLevel=1, criteria=until
    )[0]
    return moved


def _correlations(one: Floats, here: Floats, other: Floats, there: Floats) -> Floats:
    """(N,) between the windows around (N, 2) points of two pictures."""
    a, b = (
        cv2.remap(band, at[:, :1] + _PATCH[0], at[:, 1:] + _PATCH[1], cv2.INTER_LINEAR)
        for band, at in ((one, here), (other, there))
    )
    values: Floats = (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1)
    return values


def _fit(start: Floats, end: Floats) -> Floats | None:
    """The plainest map that takes (N, 2) points to their places: a freer one extrapolates worse."""
    if len(start) < _LEAST_CORNERS // 2:
        return None
    start, end = start.astype(np.float32), end.astype(np.float32)
    flat, inside = cv2.estimateAffine2D(start, end, ransacReprojThreshold=_REACH, maxIters=300)
    if flat is None or inside.sum() < 3:
        return None
    chosen = inside.ravel() > 0
    upright = np.eye(3)
    for axis in range(2):
        terms = np.column_stack([start[chosen, axis], np.ones(chosen.sum())])
        upright[axis, [axis, 2]] = np.linalg.lstsq(terms, end[chosen, axis])[0]
    maps: list[tuple[Array, float]] = [(upright, 1), (np.vstack([flat, [0, 0, 1]]), 1.15)]
    if len(start) >= 2 * _LEAST_CORNERS:
        free = cv2.findHomography(start, end, cv2.RANSAC, _REACH, maxIters=300)[0]
        maps += [] if free is None else [(free, 1.4)]

    def cost(matrix: Floats, penalty: float) -> float:
        squares = ((affine.move_points(matrix, start) - end) ** 2).sum(axis=1)
        return float(np.minimum(squares, _REACH**2).mean() + 0.005) * penalty

    return min(maps, key=lambda candidate: cost(*candidate))[0]


def _is_plausible(matrix: Floats, size: Floats) -> bool:
    """Whether all of the source stays in front of the camera, and keeps some breadth."""
    depths = np.array([[0, 0, 1], [size[0], 0, 1], [0, size[1], 1], [*size, 1]]) @ matrix[2]
    if not np.isfinite(matrix).all() or depths.min() <= 0.1 * depths.max():
        return False
    most, least = np.linalg.svd(affine.linear_part(matrix, size / 2), compute_uv=False)
    return bool(most < 8 * least and most < 40 and least * size.max() > 2 * _WINDOW)


def _covers(matrix: Floats, size: Floats, points: Floats) -> Bools:
    back = affine.move_points(np.linalg.inv(matrix), points)
    return np.asarray(((back > 0) & (back < size)).all(axis=1))


def _footprint(matrix: Floats, size: Floats, shape: tuple[int, ...]) -> Bools:
    outline = affine.move_points(matrix, np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size)
    canvas = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(canvas, np.rint((outline - 0.5) * 16).astype(np.int32), (1,), shift=4)
    return canvas.view(bool)


def _painted_over(target: FixedImage, laid: Array, footprint: Bools) -> Bools:
    """The picture's patches of one colour where the source, however dull, has several."""
    count, patches = cv2.connectedComponents(target.even.view(np.uint8))
    patch_of, values = patches[footprint & target.even], laid[footprint & target.even].astype(float)
    sizes = np.maximum(np.bincount(patch_of, minlength=count), 1)
    mean, square = (np.bincount(patch_of, terms, count) / sizes for terms in (values, values**2))
    covered = ((square - mean**2 > 4) & (sizes > _WINDOW**2)).take(patches.astype(np.intp))
    return cv2.dilate(covered.view(np.uint8), _SQUARE).view(bool)


def _shown(
    target: FixedImage, band: Floats, footprint: Bools, anchors: Floats
) -> tuple[Bools, Bools]:
    """Where the two agree. A place with no detail in either goes with the nearest that has some."""
    columns, rows = np.rint(anchors).astype(int).T
    power = _mean(band**2)
    gain = np.median(target.power[rows, columns] / (power[rows, columns] + 1e-3))
    shared = cv2.blur(band * target.band, (_WINDOW, _WINDOW))
    correlation = shared / np.sqrt(power * target.power + 1e-4)
    noise = np.median((target.power * (1 - correlation**2))[rows, columns])
    louder = np.maximum(power * gain, target.power)
    balanced = np.minimum(power * gain, target.power) > 0.08 * louder
    agree = (correlation > 0.7) & balanced & footprint & (louder > 0.1)
    differ = ((correlation < 0.4) | ~balanced) & (louder > 4 * noise + 0.5)
    # The edge of the source is in the picture alone, and says nothing of what lies beside it.
    rim = np.ones((_WINDOW + 8, _WINDOW + 8), np.uint8)
    within = differ & cv2.erode(footprint.view(np.uint8), rim).view(bool)
    count, islands = cv2.connectedComponents(agree.view(np.uint8))
    anchored = np.bincount(islands[rows, columns], minlength=count) > 0
    large = np.bincount(islands.ravel()) > 3 * _WINDOW**2
    agree &= (anchored | large)[islands]
    to_agree, to_differ = (
        cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L1, 3) for known in (agree, within)
    )
    shown = (to_agree < to_differ) & footprint
    return shown, cv2.erode((shown & ~differ).view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)

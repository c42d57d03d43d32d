"""Refines a rough map by comparing pixels, and finds the part of the picture where it holds.

The source is warped onto the picture, and the picture's corners are tracked into it. Both are
reduced to their mid frequencies first, which colour changes, noise and blur hardly affect.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from inspector.registration.features import scaled, shrunk
from inspector.structures import affine
from inspector.structures.arrays import Array, Bools, Floats

_SIDE = 448  # the longer side of the grid on which a picture is compared, in px
_WINDOW = 13  # the side of the windows that are correlated, in px of that grid
_MAX_MISS = 1.2  # px by which an exact map may miss a corner
_MIN_CORNERS = 10  # fewer could agree by chance
_MIN_SHOWN = 0.01  # share of the picture that a source must cover
_ALIKE, _SAME = 0.75, 0.9  # correlations at which two windows look alike, or surely match
_SQUARE = np.ones((7, 7), np.uint8)
_PATCH = np.mgrid[:_WINDOW, :_WINDOW].reshape(2, -1)[::-1].astype(np.float32) - _WINDOW // 2
_MAX_ROUNDS = 5  # rounds of warping, tracking and fitting
_CONVERGED = 0.7  # px; when no corner moves further, another round would change nothing
_ALIASING_ZOOM = 0.7  # below this zoom, a source is shrunk by area first, or it would alias
_ASTRAY_MISS = 1.5 * _MAX_MISS  # px; a matching corner this far off contradicts the map
_FLAT_VARIANCE = 4  # grey levels squared; up to this, a patch is one colour with some noise
_MIN_POWER_RATIO = 0.08  # below this, one window has detail that the other lacks
_SILENT_POWER = 0.1  # a window with less power has no detail to correlate
_ABOVE_NOISE = 4  # times the noise's power that a window needs before it can differ
_MIN_ISLAND = 3 * _WINDOW**2  # px; a smaller patch with no supporting corner agrees by chance
# Repeated texture misleads a few corners. Allow this share of the supporting ones, and two more.
_ASTRAY_SHARE, _SPARE_ASTRAY = 0.15, 2
# A freer map always fits a little better, so its error is multiplied by these factors.
_AFFINE_PENALTY, _PERSPECTIVE_PENALTY = 1.15, 1.4
# A map that tilts, stretches or enlarges a photo more than this is no augmentation.
_MIN_DEPTH_RATIO, _MAX_STRETCH, _MAX_ZOOM = 0.1, 8, 40
# Two windows agree above the first correlation and differ below the second. Between them, the
# neighbours decide.
_AGREES, _DIFFERS = 0.7, 0.4


@dataclass(frozen=True, eq=False)
class Alignment:
    matrix: Floats  # (3, 3) maps the source's px to the picture's
    error: float  # the root mean square distance by which the map misses the corners, in px
    corners: int  # how many corners support the map
    likeness: float  # the sum of the squared correlations at the corners, which ranks rival sources
    correlation: float  # the median correlation where the source shows; near 1 if nothing covers it
    shown: Bools  # (h, w) where in the picture the source is seen
    certain: Bools  # (h, w) `shown` without its fringe, which may be padding or another image


class FixedImage:
    """A picture in which sources are sought.

    `grey` is (h, w), and may be a reduced copy of the picture, whose true `size` is (W, H) px.
    """

    def __init__(self, grey: Array, size: Array, side: int = _SIDE) -> None:
        self.size = np.asarray(size, float)
        self.grey = shrunk(grey, side)
        self.to_grid = np.diag([*(self.grey.shape[::-1] / self.size), 1])
        self.band = band_of(self.grey)
        self.power = _mean(self.band**2)
        self.levelled = _levelled(self.band, self.power)

    @cached_property
    def corners(self) -> Array:
        """(N, 2) corners to track, in OpenCV's coordinates, where a pixel's centre is whole."""
        found = cv2.goodFeaturesToTrack(self.levelled, 500, 0.02, max(self.grey.shape) / 45)
        return np.empty((0, 2), np.float32) if found is None else found.reshape(-1, 2)

    @cached_property
    def even(self) -> Bools:
        """(h, w) marks the inside of every patch of a single colour, such as padding."""
        even: Bools = cv2.morphologyEx(self.grey, cv2.MORPH_GRADIENT, _SQUARE) == 0
        return even

    @property
    def blank(self) -> Bools:
        """(h, w) marks the patches of a single colour, including their edges."""
        return cv2.dilate(self.even.view(np.uint8), _SQUARE).view(bool)


def look_up(grid: Array, points: Floats, size: Array) -> Array:
    """Read `grid` (h, w) at `points` (..., 2), which are in px of an image of `size` (W, H).

    A point outside the image gives zero.
    """
    inside = ((points >= 0) & (points <= size)).all(axis=-1)
    cells = np.array(grid.shape[::-1])
    at = (np.nan_to_num(points) * (cells / size)).clip(0, cells - 1).astype(np.intp)
    values: Array = grid[at[..., 1], at[..., 0]] * inside
    return values


def warped(source: Array, size: Array, matrix: Floats, shape: tuple[int, ...]) -> Array:
    """Warp `source` by `matrix` onto a grid of `shape` (h, w).

    `source` may be a reduced copy of the image, whose true `size` is (W, H) px.
    """
    steps = np.linalg.norm(affine.linear_part(matrix, size / 2), axis=0)
    factors = np.minimum(steps * size / source.shape[1::-1], 1)
    if factors.min() < _ALIASING_ZOOM:
        source = scaled(source, *factors)
    half = affine.square(affine.translation(np.full((1, 2), 0.5))[0])
    centred = np.linalg.inv(half) @ matrix @ np.diag([*(size / source.shape[1::-1]), 1]) @ half
    return cv2.warpPerspective(source, centred, shape[1::-1], borderMode=cv2.BORDER_REPLICATE)


def align(target: FixedImage, source: Array, size: Array, matrix: Floats) -> Alignment | None:
    """Refine the rough map `matrix` until it lays the source exactly on a part of the picture.

    `source` is grey (h, w), and may be a reduced copy of an image of `size` (W, H) px. Returns None
    if the pixels do not confirm the map.
    """
    matrix, size = target.to_grid @ matrix, np.asarray(size, float)
    for attempt in range(_MAX_ROUNDS):
        if not _is_plausible(matrix, size):
            return None
        band = band_of(warped(source, size, matrix, target.grey.shape))
        power = _mean(band**2)
        at = target.corners[_covers(matrix, size, target.corners + 0.5)]
        if len(at) < _MIN_CORNERS:
            return None
        tracked = _track(target.levelled, _levelled(band, power), at)
        alike = _correlations(target.band, at, band, tracked)
        good = alike > _ALIKE
        start = affine.move_points(np.linalg.inv(matrix), tracked + 0.5)
        fitted = _fit(start[good], at[good] + 0.5)
        if fitted is None:
            return None
        misses = np.linalg.norm(affine.move_points(fitted, start) - at - 0.5, axis=1)
        inliers = good & (misses < _MAX_MISS)
        if inliers.sum() < (_MIN_CORNERS if attempt else _MIN_CORNERS // 2):
            return None
        change = np.abs(affine.move_points(fitted, start) - tracked - 0.5).max()
        matrix = fitted
        if change < _CONVERGED and inliers.sum() >= _MIN_CORNERS:
            break
    # Corners that surely match, but lie elsewhere, mean a bent picture or another shot of the
    # scene.
    astray = (alike > _SAME) & (misses > _ASTRAY_MISS)
    if astray.sum() > _ASTRAY_SHARE * inliers.sum() + _SPARE_ASTRAY or not _is_plausible(
        matrix, size
    ):
        return None
    laid = warped(source, size, matrix, target.grey.shape)
    band = band_of(laid)
    footprint = _footprint(matrix, size, target.grey.shape)
    footprint &= ~_painted_over(target, laid, footprint)
    shown, certain = _shown(target, band, footprint, at[inliers])
    in_place = _correlations(target.band, at, band, at)
    seen = look_up(shown, at + 0.5, np.array(shown.shape[::-1]))
    if shown.mean() < _MIN_SHOWN or (seen & inliers).sum() < _MIN_CORNERS:
        return None
    correlation = float(np.median(in_place[seen]))
    if correlation < (_ALIKE if inliers.sum() >= 3 * _MIN_CORNERS else _SAME):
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
    """Keep the mid frequencies of a grey (h, w) picture."""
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
    """(N,) correlations of the windows around `here` in `one` and around `there` in `other`."""
    a, b = (
        cv2.remap(band, at[:, :1] + _PATCH[0], at[:, 1:] + _PATCH[1], cv2.INTER_LINEAR)
        for band, at in ((one, here), (other, there))
    )
    values: Floats = (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1)
    return values


def _fit(start: Floats, end: Floats) -> Floats | None:
    """Fit the simplest map that takes the (N, 2) points `start` to `end`.

    The candidates are a scale and shift, an affine map and a perspective one. A freer map
    extrapolates worse, so it has to fit clearly better to win.
    """
    if len(start) < _MIN_CORNERS // 2:
        return None
    start, end = start.astype(np.float32), end.astype(np.float32)
    flat, inside = cv2.estimateAffine2D(start, end, ransacReprojThreshold=_MAX_MISS, maxIters=300)
    if flat is None or inside.sum() < 3:
        return None
    chosen = inside.ravel() > 0
    upright = np.eye(3)
    for axis in range(2):
        terms = np.column_stack([start[chosen, axis], np.ones(chosen.sum())])
        upright[axis, [axis, 2]] = np.linalg.lstsq(terms, end[chosen, axis])[0]
    maps: list[tuple[Array, float]] = [
        (upright, 1),
        (np.vstack([flat, [0, 0, 1]]), _AFFINE_PENALTY),
    ]
    if len(start) >= 2 * _MIN_CORNERS:
        free = cv2.findHomography(start, end, cv2.RANSAC, _MAX_MISS, maxIters=300)[0]
        maps += [] if free is None else [(free, _PERSPECTIVE_PENALTY)]

    def cost(matrix: Floats, penalty: float) -> float:
        squares = ((affine.move_points(matrix, start) - end) ** 2).sum(axis=1)
        return float(np.minimum(squares, _MAX_MISS**2).mean() + 0.005) * penalty

    return min(maps, key=lambda candidate: cost(*candidate))[0]


def _is_plausible(matrix: Floats, size: Floats) -> bool:
    """Whether the map keeps the whole source in front of the camera, and does not flatten it."""
    depths = np.array([[0, 0, 1], [size[0], 0, 1], [0, size[1], 1], [*size, 1]]) @ matrix[2]
    if not np.isfinite(matrix).all() or depths.min() <= _MIN_DEPTH_RATIO * depths.max():
        return False
    most, least = np.linalg.svd(affine.linear_part(matrix, size / 2), compute_uv=False)
    return bool(
        most < _MAX_STRETCH * least and most < _MAX_ZOOM and least * size.max() > 2 * _WINDOW
    )


def _covers(matrix: Floats, size: Floats, points: Floats) -> Bools:
    back = affine.move_points(np.linalg.inv(matrix), points)
    return np.asarray(((back > 0) & (back < size)).all(axis=1))


def _footprint(matrix: Floats, size: Floats, shape: tuple[int, ...]) -> Bools:
    outline = affine.move_points(matrix, np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size)
    canvas = np.zeros(shape, np.uint8)
    cv2.fillConvexPoly(canvas, np.rint((outline - 0.5) * 16).astype(np.int32), (1,), shift=4)
    return canvas.view(bool)


def _painted_over(target: FixedImage, laid: Array, footprint: Bools) -> Bools:
    """(h, w) marks the patches that have one colour in the picture but several in the source."""
    count, patches = cv2.connectedComponents(target.even.view(np.uint8))
    patch_of, values = patches[footprint & target.even], laid[footprint & target.even].astype(float)
    sizes = np.maximum(np.bincount(patch_of, minlength=count), 1)
    mean, square = (np.bincount(patch_of, terms, count) / sizes for terms in (values, values**2))
    covered = ((square - mean**2 > _FLAT_VARIANCE) & (sizes > _WINDOW**2)).take(
        patches.astype(np.intp)
    )
    return cv2.dilate(covered.view(np.uint8), _SQUARE).view(bool)


def _shown(
    target: FixedImage, band: Floats, footprint: Bools, anchors: Floats
) -> tuple[Bools, Bools]:
    """Find where the picture shows the warped source, as `Alignment.shown` and `.certain`.

    A place with no detail in either image takes the answer of the nearest place that has some.
    """
    columns, rows = np.rint(anchors).astype(int).T
    power = _mean(band**2)
    gain = np.median(target.power[rows, columns] / (power[rows, columns] + 1e-3))
    shared = cv2.blur(band * target.band, (_WINDOW, _WINDOW))
    correlation = shared / np.sqrt(power * target.power + 1e-4)
    noise = np.median((target.power * (1 - correlation**2))[rows, columns])
    louder = np.maximum(power * gain, target.power)
    balanced = np.minimum(power * gain, target.power) > _MIN_POWER_RATIO * louder
    agree = (correlation > _AGREES) & balanced & footprint & (louder > _SILENT_POWER)
    differ = ((correlation < _DIFFERS) | ~balanced) & (louder > _ABOVE_NOISE * noise + 0.5)
    # The source's border makes an edge in the picture only, so a difference near it means nothing.
    rim = np.ones((_WINDOW + 8, _WINDOW + 8), np.uint8)
    within = differ & cv2.erode(footprint.view(np.uint8), rim).view(bool)
    count, islands = cv2.connectedComponents(agree.view(np.uint8))
    anchored = np.bincount(islands[rows, columns], minlength=count) > 0
    large = np.bincount(islands.ravel()) > _MIN_ISLAND
    agree &= (anchored | large)[islands]
    to_agree, to_differ = (
        cv2.distanceTransform((~known).view(np.uint8), cv2.DIST_L1, 3) for known in (agree, within)
    )
    shown = (to_agree < to_differ) & footprint
    return shown, cv2.erode((shown & ~differ).view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)

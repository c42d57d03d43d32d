"""Fusing a run of geometric and colour steps into one resampling and one colour transform."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np

from inspector.pipeline.stopwatch import timed
from inspector.structures import affine
from inspector.structures.arrays import Array, Floats
from inspector.structures.resampling import (
    TOLERANCE,
    Box,
    Size,
    extent,
    seen_from,
    shows_more,
    warp_array,
)
from inspector.structures.scenes import Recolorer
from inspector.structures.warp import Warp

_IDENTITY = np.eye(2, 3)
_NO_TINT = np.eye(3, 4)
_REACH = 3  # px; how far interpolation looks
_SAFE_STRIDE = 1.25  # source px for each px of the canvas
_PROBE_SIDE = 48  # px; enough for a mean colour


class FusedImage:
    """A picture whose warps and colour changes are put off, so that they can be done at once.

    The invariant is that the picture always equals this, but for rounding: take `_source`, change
    its colours by `_tint`, and warp it by `_matrix` onto a canvas of `_size`, with `_fill` wherever
    the source does not reach. A new step is folded into those fields if that keeps the invariant.
    Otherwise `_flush` first paints what is pending, and the result becomes the source.

    Two kinds of step cannot be folded in. One is a warp that shows more than the canvas now does,
    if pending work would then show through: a part that an earlier warp has cut off (`_cut`), a
    fill of another colour, or a tint, which must not reach the new fill. The other is a colour step
    that is not linear, and so has no matrix.

    The source is decoded only when a pixel is needed. By then `_matrix` says how much of it is
    wanted, so a JPEG can be decoded at a smaller size, and a mosaic assembled only where it shows.
    """

    def __init__(
        self,
        load: Callable[[int], Array],
        size: Size,
        assemble: Callable[[Sequence[int]], Array] | None = None,
    ) -> None:
        self._load = load  # takes the factor by which a JPEG may be decoded smaller
        self._assemble = assemble  # in its place for a mosaic; takes the part that is wanted
        self._source: Array | None = None
        self._shrink = 1  # how much smaller than `_matrix` expects `_source` is
        self._full_size = self._size = size
        self._reset()

    def _reset(self) -> None:
        self._matrix: Floats = _IDENTITY
        self._tint: Floats | None = None
        self._fill: Sequence[float] | None = None
        self._interpolation: int = cv2.INTER_LINEAR
        self._cut = False

    def warp(self, warp: Warp, position: int) -> None:
        matrix, size = warp.pixels_of(position), _pair(warp.size[position])
        if size == self._size and matrix.tolist() == _IDENTITY.tolist():
            return
        if warp.method == "affine" and shows_more(matrix, self._size, size):
            # What was cut must stay cut, and earlier fill and colour must not reach the new fill.
            if self._cut or self._tint is not None or self._fill not in (None, warp.fill):
                self._flush()
            self._fill = warp.fill
        self._matrix, self._size = affine.compose(matrix, self._matrix), size
        self._cut |= warp.crops
        if warp.interpolation is not None:
            self._interpolation = interpolation_of(warp, position)

    def recolor(self, step: Recolorer, drawn: dict[str, Any]) -> None:
        tint = step.tint(drawn, self._mean_color)
        if tint is None:
            with timed("pixels", "folded warp"):
                self._flush()
            self._source = on_color(self._decoded(), step.paint, drawn)
        elif not (tint == _NO_TINT).all():
            self._tint = (
                tint if self._tint is None else tint @ np.vstack([self._tint, [0, 0, 0, 1]])
            )

    def finish(self) -> Array:
        self._flush()
        return self._decoded()

    def _decoded(self) -> Array:
        if self._source is None and self._assemble:
            part = [0, 0, *self._full_size]
            if self._cut:
                part, self._matrix = _visible_part(self._full_size, self._matrix, self._size)
            self._source = self._assemble(part)
        elif self._source is None:
            stretch = _stretch(self._matrix, self._full_size).max() if self._smooths else 1
            shrink = next((factor for factor in (8, 4, 2) if stretch * factor <= 1), 1)
            self._source = self._load(shrink)
            if self._source.shape[1::-1] != self._full_size:
                self._shrink = shrink
        return self._source

    @property
    def _smooths(self) -> bool:
        return self._interpolation != cv2.INTER_NEAREST

    def _source_matrix(self) -> Floats:
        return self._matrix * (self._shrink, self._shrink, 1)

    def _mean_color(self) -> Floats:
        """The mean colour that the picture would have if it were painted now, from a
        sparse sample.
        """
        source, (width, height) = self._decoded(), self._size
        matrix = self._source_matrix()
        matrix[:2] *= [[_PROBE_SIDE / width], [_PROBE_SIDE / height]]
        probe = _warp(source, matrix, (_PROBE_SIDE,) * 2, cv2.INTER_NEAREST, self._fill)
        mean = np.array(cv2.mean(probe)[:3])
        return mean if self._tint is None else self._tint[:, :3] @ mean + self._tint[:, 3]

    def _flush(self) -> None:
        picture, fill, tint = self._decoded(), self._fill, self._tint
        if self._matrix is _IDENTITY and tint is None and self._shrink == 1:
            return
        part, matrix = _visible_part(picture.shape[1::-1], self._source_matrix(), self._size)
        picture = picture[part[1] : part[3], part[0] : part[2]]
        if fill and not shows_more(matrix, (picture.shape[1], picture.shape[0]), self._size):
            fill = None  # OpenCV warps a third faster without one
        if self._smooths:
            whole = picture
            picture, matrix = _halved(picture, matrix)
            if self._shrink > 1 or picture is not whole:
                picture = _softened(picture, matrix)
        if tint is not None and picture.shape[0] * picture.shape[1] < self._size[0] * self._size[1]:
            picture = on_color(picture, cv2.transform, tint)
            fill = fill and [*np.clip(tint @ [*fill[:3], 1], 0, 255), *fill[3:]]
            tint = None
        picture = _placed(picture, matrix, self._size, self._interpolation, fill)
        self._source = picture if tint is None else on_color(picture, cv2.transform, tint)
        self._shrink = 1
        self._reset()


def interpolation_of(warp: Warp, position: int) -> int:
    return cv2.INTER_LINEAR if warp.interpolation is None else int(warp.interpolation[position])


def with_alpha(fill: Sequence[float]) -> tuple[float, ...]:
    """New pixels are transparent, unless the fill has an alpha of its own."""
    return (*fill, 0)[:4]


def on_color(picture: Array, change: Callable[[Array, Any], Array], argument: Any) -> Array:
    """`change` on the red, green and blue channels, and not on alpha."""
    if picture.shape[2] == 3:
        return change(picture, argument)
    return np.dstack([change(np.ascontiguousarray(picture[..., :3]), argument), picture[..., 3]])


def _pair(values: Array) -> Size:
    first, second = values.tolist()
    return first, second


def _stretch(matrix: Floats, size: Sequence[int]) -> Floats:
    """(2,) the factors by which a picture of `size` grows along its x and y, at its centre."""
    stretch: Floats = np.hypot(*affine.linear_part(matrix, np.divide(size, 2)))
    return stretch


def _whole_within(box: Box, size: Size, margin: int = 0) -> list[int]:
    """Rounded, grown by `margin`, and cut to a picture of `size`."""
    sides = zip(box, (-margin, -margin, margin, margin), size * 2, strict=True)
    return [min(max(round(side) + extra, 0), limit) for side, extra, limit in sides]


def _same(box: Box, other: Sequence[float]) -> bool:
    return math.dist(box, other) <= TOLERANCE


def _visible_part(source: Sequence[int], matrix: Floats, size: Size) -> tuple[list[int], Floats]:
    """The box of a picture of size `source` that the canvas draws on, and the map from that box."""
    width, height = source
    if affine.is_perspective(matrix):
        return [0, 0, width, height], matrix
    seen = seen_from(matrix, size)
    reach = 0 if _same(seen, [*map(round, seen)]) else _REACH
    left, top, right, bottom = part = _whole_within(seen, (width, height), reach)
    if right <= left or bottom <= top:
        return [0, 0, width, height], matrix
    shifted = matrix.copy()
    shifted[:, 2] += matrix[:, 0] * left + matrix[:, 1] * top
    return part, shifted


def _halved(picture: Array, matrix: Floats) -> tuple[Array, Floats]:
    """Average pixels until the warp shrinks by less than 2, past which it skips whole lines."""
    while True:
        height, width = picture.shape[:2]
        along_x, along_y = _stretch(matrix, (width, height)).tolist()
        new_width = (width + 1) // 2 if along_x <= 0.5 else width
        new_height = (height + 1) // 2 if along_y <= 0.5 else height
        if (new_width, new_height) == (width, height):
            return picture, matrix
        # At a factor of two, linear is the mean of each pair, and it stays fast on odd sides.
        picture = cv2.resize(picture, (new_width, new_height), interpolation=cv2.INTER_LINEAR)
        matrix = matrix * (width / new_width, height / new_height, 1)


def _softened(picture: Array, matrix: Floats) -> Array:
    """Blur just enough that a thin line cannot fall between the warp's sampling points."""
    strides = (1 / _stretch(matrix, picture.shape[1::-1])).tolist()
    if max(strides) < _SAFE_STRIDE:
        return picture
    # Each neighbour's weight grows to ¼ at a stride of 2, where every pixel then counts alike.
    weights = (min(max(stride - 1, 1e-6), 1) / 4 for stride in strides)
    sigma_x, sigma_y = ((2 * math.log(1 / weight - 2)) ** -0.5 for weight in weights)
    return cv2.GaussianBlur(picture, (3, 3), sigma_x, sigmaY=sigma_y)


def _placed(
    picture: Array, matrix: Floats, size: Size, interpolation: int, fill: Sequence[float] | None
) -> Array:
    """Warp a picture, by the much faster `resize` if it lands upright on whole pixels."""
    if affine.is_perspective(matrix):
        return _warp(picture, matrix, size, interpolation, fill)
    height, width = picture.shape[:2]
    landed = extent(matrix.tolist(), (width, height))
    left, top, right, bottom = whole = _whole_within(landed, size)
    upright = matrix[0, 1] == 0 and matrix[1, 0] == 0
    if not upright or not _same(landed, whole) or right <= left or bottom <= top:
        return _warp(picture, matrix, size, interpolation, fill)

    flips = {(True, False): 1, (False, True): 0, (True, True): -1}
    flip = flips.get((bool(matrix[0, 0] < 0), bool(matrix[1, 1] < 0)))
    if flip is not None and width * height < (right - left) * (bottom - top):
        picture, flip = cv2.flip(picture, flip), None
    if (width, height) != (right - left, bottom - top):
        picture = cv2.resize(picture, (right - left, bottom - top), interpolation=interpolation)
    if flip is not None:
        picture = cv2.flip(picture, flip)
    if (right - left, bottom - top) == size:
        return picture
    margins = top, size[1] - bottom, left, size[0] - right
    value = with_alpha(fill or (0, 0, 0))
    return cv2.copyMakeBorder(
        picture, *margins, cv2.BORDER_CONSTANT | cv2.BORDER_ISOLATED, value=value
    )


def _warp(
    picture: Array, matrix: Floats, size: Size, interpolation: int, fill: Sequence[float] | None
) -> Array:
    interpolation = cv2.INTER_LINEAR if interpolation == cv2.INTER_AREA else interpolation
    return warp_array(picture, matrix, size, interpolation, fill and with_alpha(fill))

"""What steps have done to a chunk's pictures, recorded now and carried out on request."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from inspector.core.arrays import Arrays, Floats, Ints
from inspector.core.component import Color

if TYPE_CHECKING:
    from inspector.core.scenes import Scenes
    from inspector.core.step import PixelStep


@dataclass(frozen=True)
class Warp:
    """A move of each of S pictures onto a new canvas."""

    step: str  # the type that made it
    matrix: Floats  # (S, 2, 3) for labels
    size: Ints  # (S, 2) the new width and height
    pixels: Floats | None = None  # (S, 2, 3) for the picture, where an origin moves it otherwise
    # OpenCV's operation when steps are not folded: warpAffine, resize to a size, or by a factor.
    method: Literal["affine", "resize", "factor"] = "affine"
    interpolation: Ints | None = None  # (S,) OpenCV flags; linear if None
    fill: Color = (0, 0, 0)  # RGB, or RGBA
    crops: bool = False  # may cut the picture, so labels are cut with it
    inclusive: bool = False  # boxes scale as mx-rcnn's do: as pixel indices, in float32

    @property
    def pixel_matrix(self) -> Floats:
        return self.matrix if self.pixels is None else self.pixels


@dataclass(frozen=True)
class Retouch:
    """A change of pixel values that moves nothing."""

    step: PixelStep
    draws: Arrays


@dataclass(frozen=True)
class Layer:
    """One picture for each canvas of a collage."""

    scenes: Scenes
    position: Ints  # (S,) in `scenes`; −1 where a canvas does not have this layer
    corner: Ints  # (S, 2) of the picture on the canvas, where it must fit whole
    opacity: Floats | None = None  # (S,); None covers what lies below


@dataclass(frozen=True)
class Collage:
    """Pictures made of several. It is always the first effect: its layers hold their own past."""

    layers: tuple[Layer, ...]
    size: Ints  # (S, 2)
    fill: Color


Effect: TypeAlias = Warp | Retouch | Collage

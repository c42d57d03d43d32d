"""The last thing that happens to the pixels: the form in which the network takes them."""

from functools import cached_property
from typing import Annotated, ClassVar, Literal

import cv2
import numpy as np
from msgspec import Meta

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import Step
from inspector.structures.arrays import Array, Arrays
from inspector.structures.scenes import Scenes

_CHANNELS = Meta(min_length=3, max_length=4)
_Mean = Annotated[float, Meta(ge=0, le=255)]
_Deviation = Annotated[float, Meta(ge=0.001, le=255)]


@register("normalize")
class Normalize(Step, frozen=True, kw_only=True):
    """Normalise pixels to (value / scale − mean) / std, and set channel order and layout.

    Wherever it stands, it runs after all other steps and before a batch is padded. Without it,
    `image` is 8-bit RGB of shape (H, W, 3).
    """

    mean: Annotated[
        tuple[_Mean, ...],
        _CHANNELS,
        param("Mean of each output channel, after dividing by `scale`."),
    ] = (0.485, 0.456, 0.406)
    std: Annotated[
        tuple[_Deviation, ...],
        _CHANNELS,
        param("Standard deviation of each output channel, on the same scale."),
    ] = (0.229, 0.224, 0.225)
    scale: Annotated[
        float, param("Pixels are first divided by this: 255 gives 0 to 1.", 1, 255)
    ] = 255
    channel_order: Annotated[
        Literal["rgb", "bgr"], param("Order of the colour channels. Alpha, if any, stays last.")
    ] = "rgb"
    layout: Annotated[Literal["chw", "hwc"], param("Channels first (chw) or last (hwc).")] = "chw"
    dtype: Annotated[
        Literal["float32", "uint8"],
        param("Type of the output. With uint8, mean, std and scale are not applied."),
    ] = "float32"

    treats_objects_alone: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if len(self.mean) != len(self.std):
            raise ValueError("`mean` and `std` must be equally long")

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        return scenes

    def shape(self, height: int | None, width: int | None, channels: int) -> tuple[int | None, ...]:
        return (channels, height, width) if self.layout == "chw" else (height, width, channels)

    def write(self, picture: Array, out: Array) -> None:
        """Put an RGB(A) `picture` (H, W, C) at the top left of `out`, and zeros around it."""
        height, width, channels = picture.shape
        planes = out if self.layout == "chw" else out.transpose(2, 0, 1)
        order = self._order(channels)
        gains, offsets = self._gains_and_offsets
        is_uniform = len({*zip(self.mean, self.std, strict=True)}) == 1
        if self.dtype == "float32" and (self.layout == "chw" or not is_uniform):
            from inspector.structures.kernels import write_planes  # Numba is slow to import

            write_planes(picture, planes, tuple(order), gains, offsets)
            return
        planes[:, height:] = 0
        planes[:, :height, width:] = 0
        if self.layout == "chw":
            places = [out[channel, :height, :width] for channel in order]
            cv2.split(picture.astype(np.uint8, copy=False), places)
            return
        if self.channel_order == "bgr":
            code = cv2.COLOR_RGB2BGR if channels == 3 else cv2.COLOR_RGBA2BGRA
            picture = cv2.cvtColor(picture, code)
        if self.dtype == "uint8":
            out[:height, :width] = picture
        else:
            gain, offset = float(gains[0]), float(offsets[0])
            cv2.addWeighted(picture, gain, picture, 0, offset, out[:height, :width], cv2.CV_32F)

    def picture(self, image: Array) -> Array:
        """The inverse of `write`: what an `image` looks like, as 8-bit RGB(A)."""
        values = image.transpose(1, 2, 0) if self.layout == "chw" else image
        if self.dtype == "float32":
            values = np.rint((values * self.std + self.mean) * self.scale).clip(0, 255)
        return np.ascontiguousarray(values[..., self._order(values.shape[2])], np.uint8)

    @cached_property
    def _gains_and_offsets(self) -> tuple[Array, Array]:
        """float32 (C,) each: the numbers that turn a level into `level * gain + offset`."""
        mean, std = np.array(self.mean), np.array(self.std)
        return (1 / (self.scale * std)).astype(np.float32), (-mean / std).astype(np.float32)

    def _order(self, channels: int) -> list[int]:
        return ([2, 1, 0, 3] if self.channel_order == "bgr" else [0, 1, 2, 3])[:channels]

"""The last thing that happens to the pixels: the form in which the network takes them."""

from functools import cached_property
from typing import Annotated, Literal

import cv2
import msgspec
import numpy as np
from msgspec import Meta

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import Step
from inspector.structures.arrays import Array, Arrays
from inspector.structures.scenes import Scenes

_STRIP_PIXELS = 2**18  # split into planes at a time, so that they stay in the processor's cache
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
        planes[:, height:] = 0
        planes[:, :height, width:] = 0
        if self.layout == "chw" and self.dtype == picture.dtype == "uint8":
            cv2.split(picture, [out[channel, :height, :width] for channel in self._order(channels)])
        elif self.layout == "chw":
            rows = max(_STRIP_PIXELS // width, 1)
            for top in range(0, height, rows):
                strip = slice(top, min(top + rows, height))
                sources = cv2.split(picture[strip])
                for channel, source in enumerate(self._order(channels)):
                    self._scale(sources[source], channel, out[channel, strip, :width])
        elif self.dtype == "uint8" or len({*zip(self.mean, self.std, strict=True)}) == 1:
            if self.channel_order == "bgr":
                code = cv2.COLOR_RGB2BGR if channels == 3 else cv2.COLOR_RGBA2BGRA
                picture = cv2.cvtColor(picture, code)
            self._scale(picture, 0, out[:height, :width])
        else:
            scaled = np.empty((channels, height, width), np.float32)
            msgspec.structs.replace(self, layout="chw").write(picture, scaled)
            cv2.merge(list(scaled), dst=out[:height, :width])

    def picture(self, image: Array) -> Array:
        """The inverse of `write`: what an `image` looks like, as 8-bit RGB(A)."""
        values = image.transpose(1, 2, 0) if self.layout == "chw" else image
        if self.dtype == "float32":
            values = np.rint((values * self.std + self.mean) * self.scale).clip(0, 255)
        return np.ascontiguousarray(values[..., self._order(values.shape[2])], np.uint8)

    def _scale(self, values: Array, channel: int, out: Array) -> None:
        if self.dtype == "uint8":
            out[:] = values
            return
        gain, offset = self._gains_and_offsets[channel]
        cv2.addWeighted(values, gain, values, 0, offset, dst=out, dtype=cv2.CV_32F)

    @cached_property
    def _gains_and_offsets(self) -> list[list[float]]:
        """Each channel's gain and offset, rounded to float32.

        OpenCV does the ends of rows in float64, so unrounded values would differ there by a bit.
        """
        pairs = zip(self.mean, self.std, strict=True)
        exact = [(1 / (self.scale * std), -mean / std) for mean, std in pairs]
        return list(np.array(exact, np.float32).tolist())

    def _order(self, channels: int) -> list[int]:
        return ([2, 1, 0, 3] if self.channel_order == "bgr" else [0, 1, 2, 3])[:channels]

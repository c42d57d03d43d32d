"""The colour changes that albumentations and torchvision pipelines commonly use."""

from collections.abc import Callable
from typing import Annotated, Any

import cv2
import numpy as np
from msgspec import Meta

from inspector.components.component import Share, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import PixelStep
from inspector.steps import warps
from inspector.steps.color import ColorJitter, eight_bit
from inspector.structures.arrays import Array, Arrays, Floats
from inspector.structures.scenes import Scenes

_Signed = Annotated[float, Meta(ge=-1, le=1)]
_Levels = Annotated[float, Meta(ge=-255, le=255)]
_Shift = tuple[_Levels, _Levels]
_Gamma = Annotated[float, Meta(ge=0.01, le=10)]
_Gain = Annotated[float, Meta(ge=0, le=10)]
_Quality = Annotated[int, Meta(ge=1, le=100)]
_Limit = Annotated[float, Meta(ge=0, le=100)]
_Bits = Annotated[int, Meta(ge=0, le=8)]
_LEVELS = np.arange(256)


class RangedColorStep(PixelStep, frozen=True, kw_only=True):
    """Draws one uniform value for each parameter that is a range, under that parameter's name."""

    p: warps.Chance = 0.5

    def __post_init__(self) -> None:
        warps.require_ascending(**self._ranges())

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        drawn = {name: context.dice.uniform(name, *ends) for name, ends in self._ranges().items()}
        return {"applied": context.dice.chance("applied", self.p), **drawn}

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        tint = self.tint(drawn, lambda: np.array(cv2.mean(image)[:3]))
        assert tint is not None, "a step that has no tint must paint"
        return np.clip(cv2.transform(image, tint), 0, 255)

    def _ranges(self) -> dict[str, tuple[float, float]]:
        values = {name: getattr(self, name) for name in self.__struct_fields__ if name != "epochs"}
        return {name: value for name, value in values.items() if isinstance(value, tuple)}


@register("brightness_contrast")
class BrightnessContrast(RangedColorStep, frozen=True, kw_only=True):
    """Multiply every value and add a constant (`RandomBrightnessContrast`)."""

    brightness: Annotated[
        tuple[_Signed, _Signed], param("Range of the constant, as a share of 255.")
    ] = (-0.2, 0.2)
    contrast: Annotated[tuple[_Signed, _Signed], param("Range of the factor, less 1.")] = (
        -0.2,
        0.2,
    )

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats:
        offset = np.full(3, 255 * drawn["brightness"])
        return np.column_stack([np.eye(3) * (1 + drawn["contrast"]), offset])


@register("rgb_shift")
class RgbShift(RangedColorStep, frozen=True, kw_only=True):
    """Add a random constant to each channel."""

    red: Annotated[_Shift, param("Range for red, on the scale of 0 to 255.")] = (-20, 20)
    green: Annotated[_Shift, param("Range for green.")] = (-20, 20)
    blue: Annotated[_Shift, param("Range for blue.")] = (-20, 20)

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats:
        return np.column_stack([np.eye(3), [drawn["red"], drawn["green"], drawn["blue"]]])


@register("hsv_shift")
class HsvShift(RangedColorStep, frozen=True, kw_only=True):
    """Add random constants to hue, saturation and value (`HueSaturationValue`)."""

    hue: Annotated[_Shift, param("Range for the hue, of which 180 is a whole turn.")] = (-20, 20)
    saturation: Annotated[_Shift, param("Range for the saturation, out of 255.")] = (-30, 30)
    value: Annotated[_Shift, param("Range for the value, out of 255.")] = (-20, 20)

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        saturation = np.where(_LEVELS, _LEVELS + drawn["saturation"], 0)  # grey has no hue to show
        tables = np.stack([(_LEVELS + drawn["hue"]) % 180, saturation, _LEVELS + drawn["value"]], 1)
        hsv = cv2.cvtColor(eight_bit(image), cv2.COLOR_RGB2HSV)
        shifted = cv2.LUT(hsv, tables.clip(0, 255).astype(np.uint8)[None])
        return cv2.cvtColor(shifted, cv2.COLOR_HSV2RGB).astype(image.dtype, copy=False)


@register("gamma")
class Gamma(RangedColorStep, frozen=True, kw_only=True):
    """Raise values, taken from 0 to 1, to a random power."""

    gamma: Annotated[tuple[_Gamma, _Gamma], param("Range of the power. Over 1 darkens.")] = (
        0.8,
        1.2,
    )

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        table = (255 * (_LEVELS / 255) ** drawn["gamma"]).astype(np.uint8)
        return cv2.LUT(eight_bit(image), table).astype(image.dtype, copy=False)


@register("clahe")
class Clahe(RangedColorStep, frozen=True, kw_only=True):
    """Equalise the lightness in each of 8 × 8 tiles, with a limit on the contrast."""

    limit: Annotated[tuple[_Limit, _Limit], param("Range of OpenCV's clip limit.")] = (1, 4)

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        lab = cv2.cvtColor(eight_bit(image), cv2.COLOR_RGB2LAB)
        lab[..., 0] = cv2.createCLAHE(drawn["limit"]).apply(np.ascontiguousarray(lab[..., 0]))
        return cv2.cvtColor(lab, cv2.COLOR_LAB2RGB).astype(image.dtype, copy=False)


@register("posterize")
class Posterize(RangedColorStep, frozen=True, kw_only=True):
    """Keep only the highest bits of each value."""

    bits: Annotated[tuple[_Bits, _Bits], param("Fewest and most bits that are kept.")] = (4, 4)

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return super().draw(scenes, context) | {"bits": context.dice.integers("bits", *self.bits)}

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        kept: Array = eight_bit(image) & np.uint8(256 - 2 ** (8 - drawn["bits"]))
        return kept.astype(image.dtype, copy=False)


@register("sharpen")
class Sharpen(RangedColorStep, frozen=True, kw_only=True):
    """Blend the picture with a copy in which each pixel stands out from its eight neighbours."""

    strength: Annotated[tuple[Share, Share], param("Range of that copy's share.")] = (0.2, 0.5)
    lightness: Annotated[
        tuple[_Gain, _Gain], param("Range of that copy's brightness, as a factor.")
    ] = (0.5, 1)

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        kernel = np.full((3, 3), -drawn["strength"], np.float32)
        kernel[1, 1] = 1 + drawn["strength"] * (7 + drawn["lightness"])
        sharp: Array = np.clip(cv2.filter2D(image, -1, kernel), 0, 255)
        return sharp


@register("jpeg")
class Jpeg(RangedColorStep, frozen=True, kw_only=True):
    """Compress the picture as a JPEG of random quality."""

    quality: Annotated[tuple[_Quality, _Quality], param("Lowest and highest quality.")] = (50, 100)

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        bgr = cv2.cvtColor(eight_bit(image), cv2.COLOR_RGB2BGR)
        _, content = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, round(drawn["quality"])])
        return np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR_RGB), image.dtype)


@register("shuffle_channels")
class ShuffleChannels(RangedColorStep, frozen=True, kw_only=True):
    """Put red, green and blue in a random order."""

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        order = context.dice.bits("channels", count=3).argsort(axis=1)
        return super().draw(scenes, context) | {"channels": order}

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats:
        tint: Floats = np.eye(3, 4)[drawn["channels"]]
        return tint


@register("photometric_distort")
class PhotometricDistort(RangedColorStep, frozen=True, kw_only=True):
    """SSD's colour changes and a shuffle of the channels (`RandomPhotometricDistort`)."""

    p: Annotated[float, param("Probability of each of the five changes.", 0, 1)] = 0.5
    brightness: Annotated[tuple[_Gain, _Gain], param("Range of its factor.")] = (0.875, 1.125)
    contrast: Annotated[tuple[_Gain, _Gain], param("Range of its factor.")] = (0.5, 1.5)
    saturation: Annotated[tuple[_Gain, _Gain], param("Range of its factor.")] = (0.5, 1.5)
    hue: Annotated[tuple[_Signed, _Signed], param("Range of its shift, as a share of a turn.")] = (
        -0.05,
        0.05,
    )

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice, drawn = context.dice, {}
        for name, ends in self._ranges().items():
            change = dice.uniform(name, *ends) - (name != "hue")  # as `color_jitter` draws them
            drawn[name] = np.where(dice.chance(f"{name} applied", self.p), change, 0)
        shuffled = dice.bits("channels", count=3).argsort(axis=1)
        applied = dice.chance("channels applied", self.p)[:, None]
        return drawn | {"channels": np.where(applied, shuffled, np.arange(3))}

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats | None:
        order = {"order": ("brightness", "contrast", "saturation")}
        tint = ColorJitter().tint(drawn | order, mean_color)
        return None if tint is None else tint[drawn["channels"]]

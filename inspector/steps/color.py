"""Steps that change pixel values."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from msgspec import Meta

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import PixelStep
from inspector.steps import warps
from inspector.structures.arrays import Array, Arrays, Floats
from inspector.structures.scenes import Scenes

_LUMA = np.array([0.299, 0.587, 0.114])
_RGB_TO_YIQ = np.array([_LUMA, [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_YIQ_TO_RGB = np.linalg.inv(_RGB_TO_YIQ)
# A row a component: its direction in RGB, times its eigenvalue, as CenterNet has them for COCO.
_COMPONENTS = 255 * np.array(
    [
        np.multiply(0.2141788, [-0.56089297, -0.5832747, -0.58752847]),
        np.multiply(0.01817699, [0.71832671, 0.00994535, -0.69563484]),
        np.multiply(0.00341571, [0.41158938, -0.81221408, 0.41340352]),
    ]
)
_JITTERS = ("brightness", "contrast", "saturation")
_Spread = Annotated[float, param("Strength: 0.2 multiplies it by a factor from 0.8 to 1.2.", 0, 1)]
_Hue = Annotated[float, param("Largest hue shift, as a share of the colour wheel.", 0, 0.5)]


@register("color_jitter")
class ColorJitter(PixelStep, frozen=True, kw_only=True):
    """Randomly change brightness, contrast and saturation, in random order, then shift the hue.

    Each blends the image with a reference: black, its mean grey, and its grey version. What is
    drawn is the factor less 1, since LaneNet's rounding depends on that number's last bit.
    """

    brightness: _Spread = 0.2
    contrast: _Spread = 0.2
    saturation: _Spread = 0.2
    hue: _Hue = 0
    p: warps.Chance = 1
    skip_saturation: Annotated[bool, quirk("L4", "Never apply saturation.", "lanenet")] = False
    wrap_negatives: Annotated[
        bool, quirk("L5", "Let values below 0 wrap round to bright ones.", "lanenet")
    ] = False

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice = context.dice
        return {
            "applied": dice.chance("applied", self.p),
            **{name: getattr(self, name) * dice.uniform(name, -1, 1) for name in _JITTERS},
            "hue": dice.uniform("hue", -self.hue, self.hue),
            "order": np.array(_JITTERS)[dice.bits("order", count=len(_JITTERS)).argsort(axis=1)],
        }

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        for name, change in self._changes(drawn):
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
            reference: Any = {"brightness": 0.0, "contrast": grey.mean(), "saturation": grey}[name]
            blended = np.minimum(image * np.float64(1 + change) - change * reference, 255)
            if self.wrap_negatives:
                image = (np.trunc(blended) % 256).astype(image.dtype)
            else:
                image = np.maximum(blended, 0).astype(image.dtype)
        if not drawn["hue"]:
            return image
        return np.clip(cv2.transform(image, _hue_turn(drawn["hue"])), 0, 255)

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats | None:
        if self.wrap_negatives:
            return None
        tint = np.eye(3, 4)
        for name, change in self._changes(drawn):
            grey = -change * (_LUMA @ tint)
            tint *= 1 + change
            if name == "saturation":
                tint += grey
            elif name == "contrast":
                tint[:, 3] += grey[:3] @ mean_color() + grey[3]
        return _hue_turn(drawn["hue"]) @ tint if drawn["hue"] else tint

    def _changes(self, drawn: dict[str, Any]) -> list[tuple[str, float]]:
        skipped = "saturation" if self.skip_saturation else None
        return [(name, drawn[name]) for name in drawn["order"] if name != skipped and drawn[name]]


@register("hsv_jitter")
class HsvJitter(PixelStep, frozen=True, kw_only=True):
    """Randomly change hue, saturation and value. The default ranges are YOLOv5's and YOLOv8's."""

    hue: Annotated[float, param("Largest hue shift, as a share of the colour wheel.", 0, 1)] = 0.015
    saturation: _Spread = 0.7
    value: _Spread = 0.4
    hue_mode: Annotated[
        Literal["shift", "multiply"],
        param("Shift the hue, as YOLOv8 does, or multiply it by 1 ± `hue`, as YOLOv5 does."),
    ] = "shift"
    rounding: Annotated[
        Literal["nearest", "down"], param("How results become 8-bit. The YOLOs round down.")
    ] = "nearest"

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {
            "hue": context.dice.uniform("hue", -self.hue, self.hue),
            "saturation": 1 + context.dice.uniform("saturation", -self.saturation, self.saturation),
            "value": 1 + context.dice.uniform("value", -self.value, self.value),
        }

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        from inspector.structures.kernels import change_hsv  # Numba is slow to import

        shifts = self.hue_mode == "shift"
        gains = 1 if shifts else 1 + drawn["hue"], drawn["saturation"], drawn["value"]
        shift, round_down = drawn["hue"] if shifts else 0, self.rounding == "down"
        return change_hsv(eight_bit(image), shift, gains, round_down).astype(
            image.dtype, copy=False
        )


@register("lighting")
class Lighting(PixelStep, frozen=True, kw_only=True):
    """Add a random colour cast along the principal components of natural colours (AlexNet's)."""

    sigma: Annotated[
        float, param("Standard deviation of each component's weight. CenterNet uses 0.1.", 0, 2)
    ] = 0.1

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        weights = self.sigma * context.dice.normal("weights", count=3)
        return {"cast": (weights[..., None] * _COMPONENTS).sum(axis=1)}

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        return np.clip(cv2.transform(image, np.column_stack([np.eye(3), drawn["cast"]])), 0, 255)

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats:
        return np.column_stack([np.eye(3), drawn["cast"]])


@register("grey")
class Grey(PixelStep, frozen=True, kw_only=True):
    """Randomly convert the image to greyscale, keeping three channels."""

    p: warps.Chance = 0.25
    swapped_weights: Annotated[
        bool, quirk("D2", "Swap the weights of red and blue.", "mindspore")
    ] = False

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {"applied": context.dice.chance("applied", self.p)}

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        code = cv2.COLOR_BGR2GRAY if self.swapped_weights else cv2.COLOR_RGB2GRAY
        return cv2.cvtColor(cv2.cvtColor(image, code), cv2.COLOR_GRAY2RGB)

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats:
        return np.tile(np.append(_LUMA[::-1] if self.swapped_weights else _LUMA, 0), (3, 1))


@register("swap_channels")
class SwapChannels(PixelStep, frozen=True, kw_only=True):
    """Randomly swap red and blue, as Ultralytics' `bgr` does."""

    p: warps.Chance = 0.5

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {"applied": context.dice.chance("applied", self.p)}

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)

    def tint(self, drawn: dict[str, Any], mean_color: Callable[[], Floats]) -> Floats:
        return np.eye(3, 4)[::-1]


@register("blur")
class Blur(PixelStep, frozen=True, kw_only=True):
    """Randomly blur. A Gaussian blur has OpenCV's default sigma for the kernel size."""

    p: warps.Chance = 0.1
    kernels: Annotated[
        tuple[Literal[3, 5, 7, 9, 11, 13, 15], ...],
        Meta(min_length=1),
        param("Kernel sizes to pick from, in px. Repeat one to make it likelier."),
    ] = (3, 5, 5, 7, 7, 9, 9)
    kind: Annotated[
        Literal["gaussian", "box", "median", "motion"],
        param("The filter. A motion blur is a line at a random angle."),
    ] = "gaussian"
    rounded_chance: warps.RoundedChance = False

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        dice = context.dice
        return ({"angle": dice.uniform("angle", 0, 180)} if self.kind == "motion" else {}) | {
            "applied": dice.chance("applied", warps.chance(self.p, self.rounded_chance)),
            "kernel": np.array(self.kernels)[dice.integers("kernel", 0, len(self.kernels) - 1)],
        }

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        side = drawn["kernel"]
        if self.kind == "box":
            return cv2.blur(image, (side, side))
        if self.kind == "median":
            return cv2.medianBlur(eight_bit(image), side).astype(image.dtype, copy=False)
        if self.kind == "motion":
            line, middle = np.zeros((side, side), np.float32), side // 2
            line[middle] = 1
            turn = cv2.getRotationMatrix2D((middle, middle), drawn["angle"], 1)
            kernel = cv2.warpAffine(line, turn, (side, side))
            return cv2.filter2D(image, -1, kernel / kernel.sum())
        return cv2.GaussianBlur(image, (side, side), 0)


@register("noise")
class Noise(PixelStep, frozen=True, kw_only=True):
    """Add Gaussian noise to each channel of each pixel."""

    sigma: Annotated[
        float, param("Largest standard deviation, on the scale of 0 to 255.", 0, 128)
    ] = 10
    min_sigma: Annotated[float, param("Smallest standard deviation.", 0, 128)] = 0
    p: warps.Chance = 1

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        return {
            "applied": context.dice.chance("applied", self.p),
            "sigma": context.dice.uniform("sigma", min(self.min_sigma, self.sigma), self.sigma),
            "seed": context.dice.integers("seed", 0, 2**31 - 1),
        }

    def paint(self, image: Array, drawn: dict[str, Any]) -> Array:
        noisy = np.random.default_rng(drawn["seed"]).standard_normal(image.shape, np.float32)
        noisy *= drawn["sigma"]
        noisy += image
        np.clip(noisy, 0, 255, out=noisy)
        return np.rint(noisy).astype(np.uint8) if image.dtype == np.uint8 else noisy


def eight_bit(image: Array) -> Array:
    # Cubic and Lanczos resampling take a float image past 0..255, where a cast would wrap.
    return image if image.dtype == np.uint8 else np.rint(image).clip(0, 255).astype("u1")


def _hue_turn(share: float) -> Floats:
    """(3, 3) a turn of the chroma plane that keeps grey levels. Red turns towards yellow."""
    cos, sin = np.cos(2 * np.pi * share), np.sin(2 * np.pi * share)
    turn: Floats = _YIQ_TO_RGB @ np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]]) @ _RGB_TO_YIQ
    return turn

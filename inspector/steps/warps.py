"""The warps and parameter types that several steps are built from."""

from typing import Annotated, Any, Literal

import numpy as np

from inspector.components.component import MAX_SIDE, param, quirk
from inspector.components.context import Context
from inspector.components.step import Step
from inspector.structures import affine
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.color import Color
from inspector.structures.dice import Dice
from inspector.structures.resampling import INTERPOLATIONS
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

Interpolation = Annotated[
    Literal["linear", "nearest", "cubic", "area", "lanczos", "random"],
    param("How pixels are resampled. `random` picks one of the other five for each image."),
]
Fill = Annotated[Color, param("Colour of the padding: red, green, blue, and optionally alpha.")]
Chance = Annotated[float, param("Probability of applying this step.", 0, 1)]
RoundedChance = Annotated[
    bool, quirk("L3", "Round the probability up to 1/n, so that 0.6 means always.", "lanenet")
]
BoxSource = Annotated[
    Literal["corners", "polygon"],
    param("Fit the new box to the old box's corners (loose), or to the polygon, if any (tight)."),
]

FixedSize = tuple[int, int] | None  # width and height; None where they vary

BLACK: Color = (0, 0, 0)


def resizing(step: str, scenes: Scenes, size: Array, draws: Arrays) -> Warp:
    """Stretch each image to `size` (S, 2), at least one pixel a side."""
    size = np.maximum(size, 1).astype(np.int64)
    names = draws.get("interpolation")
    flags = None if names is None else np.array([INTERPOLATIONS[name] for name in names], int)
    return Warp(
        step, affine.scaling(size / scenes.size), size, method="resize", interpolation=flags
    )


def windowing(step: str, corner: Ints, size: Ints, fill: Color = BLACK) -> Warp:
    """Look at each image through a window at `corner` (S, 2), which may reach past its edges."""
    return Warp(step, affine.translation(-corner), size, fill=fill, crops=True)


def padding(step: str, corner: Array, size: Ints, fill: Color) -> Warp:
    """Put each image, whole, at `corner` (S, 2) of a larger canvas."""
    return Warp(step, affine.translation(corner), size, fill=fill)


def same_size(scenes: Scenes, width: int, height: int) -> Ints:
    return np.tile(np.array([width, height]), (len(scenes), 1))


def draw_interpolation(choice: str, scenes: Scenes, context: Context) -> Arrays:
    if choice == "linear":
        return {}
    if choice != "random":
        return {"interpolation": np.full(len(scenes), choice)}
    names = np.array(list(INTERPOLATIONS))
    each_image = Dice(scenes.keys, context.dice.owner)  # a batch step's own dice are shared
    return {"interpolation": names[each_image.integers("interpolation", 0, len(names) - 1)]}


def first_fitting(fits: Bools, attempts: Array, otherwise: Array) -> Array:
    """For each scene, the first of `attempts` (S, T, ...) that `fits` (S, T), or `otherwise`."""
    first = attempts[np.arange(len(fits)), fits.argmax(axis=1)]
    return np.where(fits.any(axis=1, keepdims=True), first, otherwise)


def scaled_sides(step: Step, factor: float, *names: str) -> dict[str, Any]:
    """Scale the named pixel sizes, for `rescaled`. A multiple of 32 stays one."""

    def scaled(side: Any) -> Any:
        if isinstance(side, tuple):
            return [scaled(part) for part in side]
        if side < 0:  # no limit
            return side
        multiple = 32 if side % 32 == 0 else 1
        return int(np.clip(round(side * factor / multiple) * multiple, multiple, MAX_SIDE))

    return {name: scaled(side) for name in names if (side := getattr(step, name))}


def require_ascending(**ranges: float | tuple[float, ...]) -> None:
    for name, bounds in ranges.items():
        if isinstance(bounds, tuple) and bounds[0] > bounds[1]:
            raise ValueError(f"`{name}` must give its lower end first")


def chance(p: float, rounded: bool) -> float:
    """The chance that is really used. PaddleSeg draws one of trunc(1 / p) equal outcomes."""
    return 1 / np.trunc(1 / p) if rounded and 0 < p < 1 else p


def round_half_up(values: Array) -> Floats:
    rounded: Floats = np.trunc(values + 0.5)
    return rounded

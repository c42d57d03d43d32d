"""Backgrounds: sky, hills, water and meadow, in the light of one time of day."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sample_data.draw.canvas import Canvas, mix, noise, rgb


@dataclass(frozen=True)
class Light:
    zenith: str
    haze: str
    cloud: str
    hill: str
    water: str
    grass: str


LIGHTS = (
    Light("#3d6fb0", "#ffe9c2", "#fff8ec", "#4e6c73", "#1f6b8a", "#86a561"),
    Light("#6f8fc4", "#fbdcd8", "#fff1ea", "#66739c", "#3d77a3", "#90b06a"),
    Light("#3aa0d8", "#eaf6ee", "#ffffff", "#47856b", "#0f8ba3", "#a7c45e"),
    Light("#4a5fae", "#ffd3a1", "#ffe2cf", "#584f82", "#2c5688", "#9aa552"),
    Light("#2f7fd1", "#cfe9f7", "#ffffff", "#3f7a78", "#136a9e", "#8fb954"),
)


def depth_below(canvas: Canvas, horizon: float) -> np.ndarray:
    """(H, 1) from 0 at the horizon to 1 at the bottom edge."""
    height = canvas.size[1]
    return ((np.arange(height)[:, None] - horizon) / (height - horizon)).clip(0, 1)


def under(skyline: np.ndarray, bottom: float) -> np.ndarray:
    """The polygon between `skyline`, a y for each column, and `bottom`."""
    top = np.column_stack([np.linspace(0, len(skyline), len(skyline)), skyline])
    return np.vstack([top, [[len(skyline), bottom], [0, bottom]]])


def paint_sky(canvas: Canvas, rng: np.random.Generator, light: Light, horizon: float) -> None:
    width, height = canvas.size
    y, x = np.mgrid[:height, :width]
    lowness = (y / horizon).clip(0, 1)
    sky = mix(rgb(light.zenith), rgb(light.haze), lowness**1.3)
    from_sun = np.hypot(x - rng.uniform(0, width), y - rng.uniform(0.4, 0.8) * horizon) / width
    sky = mix(sky, rgb("#fff6dc"), 0.7 * np.exp(-7 * from_sun))
    clouds = (noise(rng, canvas.size, (width / 3, width / 12)) - 0.15).clip(0, 0.6)
    canvas.pixels[:] = mix(sky, rgb(light.cloud), 1.3 * clouds * (1 - 0.5 * lowness))


def paint_hills(canvas: Canvas, rng: np.random.Generator, light: Light, horizon: float) -> None:
    width = canvas.size[0]
    for rise, nearness in ((0.3, 0.3), (0.2, 0.55), (0.11, 0.85)):
        ridge = noise(rng, (width, 1), (width / 2.5, 99))[0] + 0.5
        relief = nearness + 0.1 * noise(rng, canvas.size, (45, 28))
        texture = mix(rgb(light.haze), rgb(light.hill), relief)
        canvas.fill(under(horizon * (1 - rise * ridge.clip(0)), horizon + 1), texture)


def paint_water(canvas: Canvas, rng: np.random.Generator, light: Light, horizon: int) -> None:
    depth = depth_below(canvas, horizon)
    ripples = noise(rng, canvas.size, (60, 7))
    mirrored = (2 * horizon - np.arange(canvas.size[1])).clip(0, horizon - 1)
    water = mix(canvas.pixels[mirrored], rgb(light.water), 0.5 + 0.45 * depth**0.5 + 0.1 * ripples)
    water = mix(water, rgb(light.cloud), (ripples - 0.6).clip(0, 0.4))
    canvas.pixels[horizon:] = water[horizon:]


def paint_meadow(canvas: Canvas, rng: np.random.Generator, light: Light, edge: np.ndarray) -> None:
    """Grass from `edge`, a y for each column, to the bottom."""
    patches = noise(rng, canvas.size, (130, 26)) + 0.35 * noise(rng, canvas.size, (12, 8))
    grass = rgb(light.grass)
    texture = mix(grass, grass * 0.7, 0.2 + 0.3 * patches + 0.4 * depth_below(canvas, edge.min()))
    canvas.fill(under(edge, canvas.size[1]), texture)


def paint_beach(canvas: Canvas, rng: np.random.Generator, edge: np.ndarray) -> None:
    bottom = canvas.size[1]
    surf = 4 + 3 * noise(rng, (len(edge), 1), (40, 99))[0]
    canvas.fill(under(edge - 2.5 * surf, bottom), rgb("#8fe0d8"), opacity=0.35)
    canvas.fill(under(edge - surf, bottom), rgb("#ffffff"), opacity=0.75)
    sand = mix(rgb("#ecd9a8"), rgb("#d2b67f"), 0.4 + 0.4 * noise(rng, canvas.size, (40, 9)))
    canvas.fill(under(edge, bottom), sand)

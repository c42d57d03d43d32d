"""What each class looks like: coloured polygons, one unit in size, standing on the origin."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from sample_data.draw.canvas import Canvas, ellipse, rectangle, rgb, ribbon

Parts = list[tuple[np.ndarray, str]]


def polygon(*coordinates: float) -> np.ndarray:
    return np.reshape(coordinates, (-1, 2))


def sailboat(rng: np.random.Generator) -> Parts:
    along = np.linspace(0, 1, 9)
    leech = np.column_stack([-0.42 * along - 0.07 * np.sin(np.pi * along), 0.82 * along - 1])
    return [
        (np.vstack([leech, [0, -0.18]]), "#fffdf6"),
        (polygon(0, -0.9, 0.22, -0.58, 0.38, -0.18, 0, -0.18), "#e9e6dc"),
        (rectangle(-0.018, -1, 0.018, -0.1), "#5b4636"),
        (polygon(-0.45, -0.14, 0.48, -0.16, 0.32, 0, -0.38, 0), rng.choice(["#1d2f57", "#5d3122"])),
        (polygon(-0.45, -0.14, 0.48, -0.16, 0.45, -0.13, -0.44, -0.115), "#f3e9d2"),
    ]


def tree(rng: np.random.Generator) -> Parts:
    parts = [(polygon(-0.06, 0, -0.035, -0.5, 0.035, -0.5, 0.06, 0), "#5a3d28")]
    for colour, spread, lift in (
        ("#1c5a34", 0.2, 0),
        ("#2c7a3f", 0.14, 0.04),
        ("#4c9a4a", 0.08, 0.1),
    ):
        for turn in np.arange(6) + rng.uniform(0, 0.6, 6):
            x, y = spread * np.cos(turn) - lift / 2, spread * np.sin(turn) - 0.62 - lift
            radius = spread * rng.uniform(0.8, 1.05)
            parts.append((ellipse(x, y, radius, radius), colour))
    return parts


def bird(rng: np.random.Generator) -> Parts:
    x = np.linspace(-0.5, 0.5, 21)
    wings = np.column_stack([x, -0.1 - rng.uniform(0.2, 0.34) * np.sin(np.abs(x) * 4.2)])
    thickness = np.column_stack([0 * x, 0.11 - 0.17 * np.abs(x)])
    outline = np.vstack([wings - thickness, (wings + thickness)[::-1]])
    return [(outline, "#22252e"), (ellipse(0, -0.08, 0.08, 0.12), "#22252e")]


def balloon(rng: np.random.Generator) -> Parts:
    turn = np.linspace(0, 2.25, 20)
    x = np.append(0.37 * np.sin(turn), [0.17, 0.075])
    y = np.append(-0.65 - 0.35 * np.cos(turn), [-0.28, -0.17])
    colours = "#e23b3b", rng.choice(["#ffd23f", "#fff3dc", "#ff9f43"])
    gores = [
        (np.column_stack([np.append(x, -x[::-1]) * share, np.append(y, y[::-1])]), colours[n % 2])
        for n, share in enumerate((1, 0.82, 0.54, 0.19))
    ]
    return [
        (polygon(-0.075, -0.18, 0.075, -0.18, 0.05, -0.08, -0.05, -0.08), "#4a3a35"),
        (polygon(-0.065, -0.09, 0.065, -0.09, 0.05, 0, -0.05, 0), "#a9713a"),
        *gores,
    ]


def buoy(rng: np.random.Generator) -> Parts:
    orange = rng.choice(["#ff7a1a", "#ff8c1a"])
    return [
        (polygon(-0.26, -0.15, -0.09, -0.82, 0.09, -0.82, 0.26, -0.15), orange),
        (polygon(-0.19, -0.42, -0.15, -0.58, 0.15, -0.58, 0.19, -0.42), "#fff6e8"),
        (ellipse(0, -0.13, 0.38, 0.13), "#d9560b"),
        (ellipse(0, -0.87, 0.13, 0.13), "#ffe066"),
    ]


def house(rng: np.random.Generator) -> Parts:
    half = rng.uniform(0.5, 0.8)
    return [
        (rectangle(half - 0.38, -1, half - 0.24, -0.7), "#7d4a3c"),
        (rectangle(-half, -0.52, half, 0), rng.choice(["#fbeccb", "#f7dba7", "#f8e6dc"])),
        (
            polygon(-half - 0.1, -0.5, 0.14 - half, -0.9, half - 0.14, -0.9, half + 0.1, -0.5),
            "#b9502f",
        ),
        (rectangle(-half, -0.5, half, -0.46), "#b99f7c"),
        (rectangle(-0.09, -0.34, 0.09, 0), "#2f5d73"),
        *[
            (rectangle(x - 0.09, -0.37, x + 0.09, -0.17), "#4f7f9c")
            for x in (-half / 1.6, half / 1.6)
        ],
    ]


def kite(rng: np.random.Generator) -> Parts:
    y = np.linspace(-0.42, 0, 14)
    tail = np.column_stack([0.05 * np.sin((y + 0.42) * rng.uniform(12, 20)), y])
    return [
        (ribbon(tail, 0.02), "#e0479e"),
        (polygon(0, -1, 0.25, -0.78, 0, -0.38, -0.25, -0.78), "#7b2fbf"),
        (polygon(0, -1, 0.25, -0.78, 0, -0.78), "#f062c0"),
        (polygon(0, -0.38, -0.25, -0.78, 0, -0.78), "#f062c0"),
    ]


def pole(rng: np.random.Generator) -> Parts:
    half = rng.uniform(0.009, 0.016)
    return [
        (rectangle(-half, band / 8 - 1, half, band / 8 - 0.875), ("#ffd60a", "#26262b")[band % 2])
        for band in range(8)
    ]


def ship(rng: np.random.Generator) -> Parts:
    cargo = [
        (rectangle(x, -0.11 - 0.035 * tier, x + 0.085, -0.07 - 0.035 * tier), colour)
        for x in np.arange(-0.29, 0.33, 0.085)
        for tier, colour in enumerate(
            rng.choice(["#1f9e89", "#2d6cb5", "#c9a227", "#a8423a"], rng.integers(1, 4))
        )
    ]
    return [
        *cargo,
        (rectangle(-0.42, -0.26, -0.385, -0.2), "#30343c"),
        (rectangle(-0.45, -0.22, -0.33, -0.07), "#eef1f2"),
        *[(rectangle(-0.435, y, -0.345, y + 0.012), "#3d5a73") for y in (-0.2, -0.165, -0.13)],
        (polygon(-0.49, -0.08, 0.38, -0.08, 0.4, -0.1, 0.51, -0.1, 0.44, 0, -0.47, 0), "#2a303b"),
        (polygon(-0.475, -0.02, 0.454, -0.02, 0.44, 0, -0.47, 0), "#8f2d2d"),
    ]


def lighthouse(rng: np.random.Generator) -> Parts:
    bands = rng.choice([5, 7])
    y, half = np.linspace(0, -0.76, bands + 1), np.linspace(0.13, 0.07, bands + 1)
    tower = [
        (
            polygon(-half[n], y[n], -half[n + 1], y[n + 1], half[n + 1], y[n + 1], half[n], y[n]),
            ("#fafafa", "#c1272d")[n % 2],
        )
        for n in range(bands)
    ]
    return [
        *tower,
        (rectangle(-0.055, -0.9, 0.055, -0.77), "#ffe27a"),
        (rectangle(-0.1, -0.79, 0.1, -0.755), "#2b2f38"),
        (polygon(-0.085, -0.89, 0, -1, 0.085, -0.89), "#2b2f38"),
    ]


def whale(rng: np.random.Generator) -> Parts:
    x = np.linspace(-0.5, 0.3, 20)
    back = np.column_stack([x, -rng.uniform(0.2, 0.26) * np.sin(np.linspace(0, 1, 20) ** 0.6 * 3)])
    fluke = polygon(0.2, 0, 0.36, -0.17, 0.27, -0.3, 0.39, -0.25, 0.52, -0.29, 0.43, -0.16, 0.36, 0)
    return [
        (np.vstack([back, [0.3, 0]]), "#39415f"),
        (fluke, "#39415f"),
        (polygon(-0.5, 0, -0.48, -0.05, -0.25, -0.04, -0.1, 0), "#c9d3e0"),
        (ellipse(-0.34, -0.1, 0.013, 0.013), "#ffffff"),
    ]


FIGURES: dict[str, Callable[[np.random.Generator], Parts]] = {
    figure.__name__: figure
    for figure in (sailboat, tree, bird, balloon, buoy, house, kite, pole, ship, lighthouse, whale)
}
TILTS = {"bird": 0.35, "kite": 0.6, "buoy": 0.2, "sailboat": 0.08}  # radians either way
AIRBORNE = {"bird", "kite", "balloon"}


def paint_figure(
    canvas: Canvas,
    rng: np.random.Generator,
    name: str,
    foot: tuple[float, float],
    size: float,
    owner: int | None = None,
) -> None:
    """Stand one `name`, `size` pixels large, on the point `foot`."""
    tilt = rng.uniform(-1, 1) * TILTS.get(name, 0)
    turn = np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
    stretch = size * np.array([rng.choice([-1, 1]) * rng.uniform(0.9, 1.1), 1])
    parts = [(points * stretch @ turn + foot, rgb(colour)) for points, colour in FIGURES[name](rng)]
    if name not in AIRBORNE:
        half = np.ptp(np.vstack([points for points, _ in parts])[:, 0]) / 2
        shadow = ellipse(foot[0] + 0.1 * half, foot[1], 1.05 * half, 0.03 * size + 0.5)
        canvas.fill(shadow, rgb("#0b2233"), opacity=0.25)
    for points, colour in parts:
        canvas.fill(points, colour, owner=owner, shading=0.16)

"""Harbours from above, with a rotated box around each vessel and car, in YOLO-OBB's format."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from sample_data.draw.canvas import Canvas, mix, noise, rectangle, rgb
from sample_data.draw.poses import write_yolo

SIDE = 512
NAMES = ["boat", "ship", "car"]
LENGTHS = [(22, 44), (120, 210), (11, 14)]  # px, by class
SLIMNESS = [3, 6.5, 2.1]
PAINTS = ("#f4f4f0", "#d9453b", "#2b59a8", "#f2b632", "#e3e7ea")
HULL = np.array([(-1, -0.8), (-0.8, -1), (0.5, -1), (1, 0), (0.5, 1), (-0.8, 1), (-1, 0.8)])
UNIT = rectangle(-1, -1, 1, 1)


def turned(points: np.ndarray, angle: float) -> np.ndarray:
    return points @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def parts_of(rng: np.random.Generator, kind: int) -> list[tuple[np.ndarray, str]]:
    """Each from −1 to 1 along and across, with its colour."""
    if NAMES[kind] == "car":
        return [(UNIT, rng.choice(PAINTS)), (rectangle(-0.5, -0.8, 0.45, 0.8), "#22303d")]
    if NAMES[kind] == "boat":
        return [(HULL, "#f4f4f0"), (HULL * (0.45, 0.55) - (0.15, 0), rng.choice(PAINTS[1:4]))]
    cargo = [rectangle(x, -0.75, x + 0.13, 0.75) for x in np.arange(-0.55, 0.45, 0.15)]
    bridge = rectangle(-0.85, -0.8, -0.65, 0.8), "#f4f4f0"
    return [(HULL, "#5b3a34"), bridge, *((box, rng.choice(PAINTS)) for box in cargo)]


def draw_harbour(number: int) -> tuple[Canvas, list[str]]:
    """The picture and its label lines. The quay runs along the x axis before all is turned."""
    rng = np.random.default_rng([5, number])
    canvas, tilt, shore = Canvas(SIDE, SIDE), rng.uniform(0, 2 * np.pi), rng.uniform(90, 150)
    ripples = (
        0.5 + 0.3 * noise(rng, canvas.size, (170, 170)) + 0.1 * noise(rng, canvas.size, (16, 16))
    )
    canvas.pixels[:] = mix(rgb("#174f6b"), rgb("#2a7f96"), ripples)
    quay = mix(rgb("#9a9a94"), rgb("#7b7d7c"), 0.5 + 0.4 * noise(rng, canvas.size, (50, 50)))
    canvas.fill(turned(rectangle(-SIDE, shore, SIDE, SIDE), tilt) + SIDE / 2, quay)
    row = np.arange(-150, 150, 19.0)
    wanted = [
        (1, rng.uniform(-170, 170), rng.uniform(-200, 0), rng.uniform(0, 6.3)) for _ in range(3)
    ]
    wanted += [(0, x, shore - 25, -1.2) for x in row if rng.random() < 0.6]
    wanted += [(0, *rng.uniform(-220, 40, 2), rng.uniform(0, 6.3)) for _ in range(4)]
    wanted += [(2, x * 0.6, shore + 30, 1.57) for x in row if rng.random() < 0.4]
    placed, lines = [], []
    for kind, x, y, angle in wanted:
        half = rng.uniform(*LENGTHS[kind]) / 2 * np.array([1, 1 / SLIMNESS[kind]])
        centre = turned(np.array([x, y]), tilt) + SIDE / 2
        corners = (turned(UNIT * half, angle + tilt) + centre).astype(np.float32)
        is_afloat = NAMES[kind] == "car" or turned(corners - SIDE / 2, -tilt)[:, 1].max() < shore
        collides = any(cv2.intersectConvexConvex(corners, other)[0] for other in placed)
        if is_afloat and not collides and 0 < corners.min() < corners.max() < SIDE:
            placed.append(corners)
            for points, colour in parts_of(rng, kind):
                canvas.fill(turned(points * half, angle + tilt) + centre, rgb(colour))
            lines.append(f"{kind} {' '.join(f'{n:.5f}' for n in corners.ravel() / SIDE)}\n")
    return canvas, lines


def write(folder: Path) -> None:
    for number in range(12):
        write_yolo(folder, "harbour", number, *draw_harbour(number))
    names = ", ".join(NAMES)
    (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\nnames: [{names}]\n")

"""People exercising on a meadow, with 13 keypoints each, in YOLO's pose format."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import yaml

from sample_data.draw import scenery
from sample_data.draw.canvas import Canvas, ellipse, rgb, ribbon, save

WIDTH, HEIGHT = 512, 384
PARTS = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
NAMES = ["head", *(f"{side}_{part}" for part in PARTS for side in ("left", "right"))]
LIMBS = [(1, 3), (3, 5), (2, 4), (4, 6), (7, 9), (9, 11), (8, 10), (10, 12)]
TRUNK = [(0, 1), (0, 2), (1, 2), (1, 7), (2, 8), (7, 8)]
SHIRTS = ("#d9453b", "#f2b632", "#f4f4f0", "#7a4fc4", "#1f9e89")
SKINS = ("#f0c8a0", "#c98f62", "#8a5a3a")


def joints_of(rng: np.random.Generator) -> np.ndarray:
    """(13, 2) of a person 1 tall who faces us, so that their left is on the right."""
    joints = np.zeros((13, 2))
    joints[0] = 0, -0.9
    for side, outward in enumerate((1, -1)):
        for start, root, length, swing in (
            (1, (0.11, -0.77), 0.17, 2.6),
            (7, (0.06, -0.48), 0.24, 0.6),
        ):
            turns = np.cumsum([rng.uniform(0.1, swing), rng.uniform(-0.7, 0.7)])
            steps = length * np.column_stack([np.sin(turns), np.cos(turns)])
            joints[start + side : start + 6 : 2] = np.cumsum([root, *steps], axis=0) * (outward, 1)
    return joints


def paint_person(
    canvas: Canvas, rng: np.random.Generator, joints: np.ndarray, tall: float, owner: int
) -> None:
    shirt, skin = rgb(rng.choice(SHIRTS)), rgb(rng.choice(SKINS))
    for number, (start, end) in reversed(list(enumerate(LIMBS))):
        paint = rgb("#27364f") if number >= 4 else skin if number % 2 else shirt
        canvas.fill(ribbon(joints[[start, end]], 0.032 * tall), paint, owner=owner)
        for joint in start, end:
            canvas.fill(ellipse(*joints[joint], 0.033 * tall, 0.033 * tall), paint, owner=owner)
    middle = joints[[1, 2, 8, 7]].mean(axis=0)
    canvas.fill((joints[[1, 2, 8, 7]] - middle) * 1.2 + middle, shirt, owner=owner, shading=0.15)
    canvas.fill(ellipse(*joints[0], 0.065 * tall, 0.08 * tall), skin, owner=owner)
    # A red band on the left wrist shows which side is which, also in a mirrored image.
    canvas.fill(ellipse(*joints[5], 0.04 * tall, 0.04 * tall), rgb("#ff2d55"), owner=owner)


def draw_group(number: int) -> tuple[Canvas, list[str]]:
    """The picture and its label lines."""
    rng = np.random.default_rng([4, number])
    canvas, light = Canvas(WIDTH, HEIGHT), scenery.LIGHTS[number % len(scenery.LIGHTS)]
    horizon = int(rng.uniform(0.3, 0.4) * HEIGHT)
    scenery.paint_sky(canvas, rng, light, horizon)
    scenery.paint_hills(canvas, rng, light, horizon)
    scenery.paint_meadow(canvas, rng, light, np.full(WIDTH, horizon))
    people, count = [], rng.integers(2, 6)
    for place, foot in zip(
        rng.permutation(count), np.sort(rng.uniform(25, 290, count)), strict=True
    ):
        at = (place + rng.uniform(0.1, 0.9)) / count * WIDTH, horizon + foot
        people.append(joints_of(rng) * foot * 0.9 + at)
        paint_person(canvas, rng, people[-1], foot * 0.9, len(people))
    lines = []
    for owner, joints in enumerate(people, 1):
        if (mask := canvas.mask(owner)).sum() < 30:
            continue
        rows, columns = np.nonzero(mask)
        low, high = np.array([(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)])
        inside = ((joints >= 0) & (joints < canvas.size)).all(axis=1)
        x, y = (joints * inside[:, None]).astype(int).T
        box = np.array([(low + high) / 2, high - low]) / canvas.size
        points = zip(joints * inside[:, None] / canvas.size, inside * (1 + mask[y, x]), strict=True)
        numbers = [f"{value:.5f}" for value in box.ravel()]
        numbers += [f"{across:.5f} {down:.5f} {mark}" for (across, down), mark in points]
        lines.append(f"0 {' '.join(numbers)}\n")
    return canvas, lines


def write_yolo(folder: Path, name: str, number: int, canvas: Canvas, lines: list[str]) -> None:
    """Every fourth image is for validation."""
    split = "val" if number % 4 == 3 else "train"
    save(canvas.image(), folder / f"images/{split}/{name}_{number:02}.jpg", quality=62)
    (folder / "labels" / split).mkdir(parents=True, exist_ok=True)
    (folder / f"labels/{split}/{name}_{number:02}.txt").write_text("".join(lines))


def write(folder: Path) -> None:
    for number in range(12):
        write_yolo(folder, "group", number, *draw_group(number))
    settings = {
        "train": "images/train",
        "val": "images/val",
        "names": ["person"],
        "kpt_shape": [len(NAMES), 3],
        "flip_idx": [0, *(point + 1 if point % 2 else point - 1 for point in range(1, len(NAMES)))],
        "kpt_names": {0: NAMES},
        "skeleton": [[start + 1, end + 1] for start, end in TRUNK + LIMBS],
    }
    text = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None)
    (folder / "data.yaml").write_text(text)

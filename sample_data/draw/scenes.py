"""Coastal scenes in COCO format, with the objects that detectors find hard."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from sample_data.draw import scenery
from sample_data.draw.canvas import Canvas, noise, save
from sample_data.draw.figures import AIRBORNE, FIGURES, paint_figure

Record = dict[str, Any]

CATEGORY_IDS = {name: number for number, name in enumerate(FIGURES, 1)}
SIZES = ((640, 426), (640, 480), (480, 640), (720, 405), (512, 512), (500, 375), (800, 340))
AFLOAT = {"sailboat", "buoy", "ship", "whale"}
# The mean number in a scene, and the usual size as a share of the picture's shorter side.
CENSUS = {
    "sailboat": (2.6, 0.25),
    "tree": (1.9, 0.24),
    "bird": (1.3, 0.05),
    "balloon": (1.1, 0.22),
    "buoy": (0.8, 0.08),
    "house": (0.6, 0.15),
    "kite": (0.35, 0.17),
    "pole": (0.3, 0.36),
    "ship": (0.15, 0.8),
    "lighthouse": (0.1, 0.5),
    "whale": (0.03, 0.36),
}


@dataclass(frozen=True)
class Actor:
    """One annotation. With several feet it is a crowd."""

    name: str
    feet: list[tuple[float, float]]
    size: float


@dataclass(frozen=True)
class Stage:
    rng: np.random.Generator
    width: int
    height: int
    horizon: int
    shore: np.ndarray  # (W,) the y where the beach starts

    def place(self, name: str, scale: float = 1) -> Actor:
        """One `name` where it belongs, smaller when it is far away."""
        x, nearness = self.rng.uniform(0.05, 0.95) * self.width, self.rng.uniform(0.1, 0.95)
        size = CENSUS[name][1] * min(self.width, self.height) * scale * self.rng.lognormal(0, 0.2)
        shore = self.shore[int(x)]
        if name in AIRBORNE:
            size *= 1.4 - nearness
            top, bottom = min(0.9 * size, self.horizon), 0.9 * self.horizon
        elif name in AFLOAT:
            size *= 0.3 + nearness
            top, bottom = self.horizon, shore - 10
        else:
            size *= 0.65 + 0.6 * nearness
            top, bottom = shore + 0.04 * self.height, self.height
        return Actor(name, [(x, top + nearness * (bottom - top))], size)


def everyday(stage: Stage) -> Iterator[Actor]:
    for name, (mean, _) in CENSUS.items():
        for _ in range(stage.rng.poisson(mean)):
            yield stage.place(name)


def flock(stage: Stage) -> Iterator[Actor]:
    centre = stage.rng.uniform(0.25, 0.75) * stage.width, 0.4 * stage.horizon
    feet = stage.rng.normal(centre, (0.07 * stage.width, 0.11 * stage.horizon), (30, 2))
    yield Actor("bird", [(x, y) for x, y in feet], 13)


def fleet(stage: Stage) -> Iterator[Actor]:
    start = stage.rng.uniform(0.05, 0.6) * stage.width
    feet = stage.rng.uniform((start, 3), (start + 0.3 * stage.width, 10), (18, 2))
    yield Actor("sailboat", [(x, stage.horizon + y) for x, y in feet], 19)


def specks(stage: Stage) -> Iterator[Actor]:
    for x, y in stage.rng.uniform((10, 3), (stage.width - 10, 14), (4, 2)):
        yield Actor("buoy", [(x, stage.horizon + y)], stage.rng.uniform(5, 8))


def pair(stage: Stage) -> Iterator[Actor]:
    """Two of a size, so close that they ask for the same cell and anchor."""
    first = stage.place(stage.rng.choice(["balloon", "sailboat"]), 1.3)
    x, y = first.feet[0]
    yield first
    yield Actor(first.name, [(x + 0.08 * first.size, y + 0.01)], 0.9 * first.size)


def giant(stage: Stage) -> Iterator[Actor]:
    if stage.width > stage.height:
        y = (stage.horizon + 2 * stage.shore.min()) / 3
        yield Actor("ship", [(stage.width / 2, y)], 0.88 * stage.width)
    else:
        yield Actor("balloon", [(stage.width / 2, 0.85 * stage.height)], 0.82 * stage.height)


def regatta(stage: Stage) -> Iterator[Actor]:
    for name, count in (("sailboat", 34), ("balloon", 26), ("buoy", 8)):
        for _ in range(count):
            yield stage.place(name, 0.6)


def landmarks(stage: Stage) -> Iterator[Actor]:
    for name in ("lighthouse", "house", "balloon", "balloon", "sailboat", "pole", "kite"):
        yield stage.place(name)


def sighting(stage: Stage) -> Iterator[Actor]:
    yield stage.place("whale")


Cast = Callable[[Stage], Iterator[Actor]]


def casts_of(number: int) -> list[Cast]:
    special = {0: [everyday, landmarks, flock], 7: [regatta], 22: [], 37: [flock]}
    periods = {flock: 9, fleet: 11, specks: 6, pair: 4, giant: 13, sighting: 29}
    extras = [cast for cast, period in periods.items() if number % period == 2]
    return special.get(number, [everyday, *extras])


def set_stage(rng: np.random.Generator, size: tuple[int, int]) -> tuple[Canvas, Stage]:
    width, height = size
    canvas, light = Canvas(width, height), scenery.LIGHTS[rng.integers(len(scenery.LIGHTS))]
    horizon = int(height * rng.uniform(0.4, 0.54))
    bay = 0.04 * noise(rng, (width, 1), (width, 99))[0] + rng.uniform(-0.07, 0.07) * np.linspace(
        -1, 1, width
    )
    shore = height * (rng.uniform(0.76, 0.83) + bay)
    scenery.paint_sky(canvas, rng, light, horizon)
    scenery.paint_hills(canvas, rng, light, horizon)
    scenery.paint_water(canvas, rng, light, horizon)
    scenery.paint_beach(canvas, rng, shore)
    scenery.paint_meadow(canvas, rng, light, shore + 0.035 * height)
    return canvas, Stage(rng, width, height, horizon, shore)


def annotate(canvas: Canvas, actor: Actor, owner: int) -> Record | None:
    """What is still visible of `actor`, as a COCO annotation without ids."""
    crowd = len(actor.feet) > 1
    if not (rings := canvas.rings(owner)):
        return None
    if crowd:
        encoded = rle.encode(np.asfortranarray(canvas.mask(owner), np.uint8))
        segmentation = {"size": encoded["size"], "counts": encoded["counts"].decode()}
        box, area = rle.toBbox(encoded), rle.area(encoded)
    else:
        points = np.vstack(rings)
        segmentation = [ring.ravel().tolist() for ring in rings]
        box = np.append(points.min(0), np.ptp(points, axis=0))
        area = sum(cv2.contourArea(ring.astype(np.float32)) for ring in rings)
    return {
        "category_id": CATEGORY_IDS[actor.name],
        "bbox": box.round(2).tolist(),
        "area": round(float(area), 1),
        "iscrowd": int(crowd),
        "segmentation": segmentation,
    }


def draw_scene(seed: int, size: tuple[int, int], casts: list[Cast]) -> tuple[Canvas, list[Record]]:
    rng = np.random.default_rng(seed)
    canvas, stage = set_stage(rng, size)
    actors = sorted((actor for cast in casts for actor in cast(stage)), key=lambda a: a.feet[0][1])
    for owner, actor in enumerate(actors, 1):
        for foot in actor.feet:
            paint_figure(canvas, rng, actor.name, foot, actor.size, owner)
    annotations = (annotate(canvas, actor, owner) for owner, actor in enumerate(actors, 1))
    return canvas, [annotation for annotation in annotations if annotation]


class CocoFile:
    def __init__(self) -> None:
        self.images: list[Record] = []
        self.annotations: list[Record] = []
        self.categories = [{"id": number, "name": name} for name, number in CATEGORY_IDS.items()]

    def add(self, file_name: str, size: tuple[int, int], annotations: list[Record]) -> None:
        image_id = len(self.images) + 1
        self.images.append(
            {"id": image_id, "file_name": file_name, "width": size[0], "height": size[1]}
        )
        for annotation in annotations:
            ids = {"id": len(self.annotations) + 1, "image_id": image_id}
            self.annotations.append(ids | annotation)

    def save(self, path: Path) -> None:
        """One record a line, so that a change to the drawing gives a readable diff."""
        tables = (
            f'"{name}": [\n' + ",\n".join(json.dumps(r, separators=(",", ":")) for r in records)
            for name, records in vars(self).items()
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{" + "\n],\n".join(tables) + "\n]}\n")


def write(folder: Path, numbers: range = range(60)) -> None:
    coco = CocoFile()
    for number in numbers:
        size, name = SIZES[number % len(SIZES)], f"coast_{number:02}.jpg"
        canvas, annotations = draw_scene(number, size, casts_of(number))
        save(canvas.image(), folder / "images" / name)
        coco.add(name, size, annotations)
    coco.save(folder / "annotations.json")

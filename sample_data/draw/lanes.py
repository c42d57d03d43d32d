"""Roads in perspective with binary and instance masks, in `lanelist` format."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sample_data.draw import scenery
from sample_data.draw.canvas import Canvas, ellipse, mix, noise, rectangle, rgb, save
from sample_data.draw.figures import paint_figure

WIDTH, HEIGHT = 960, 540
LANE_WIDTH = 3.6  # metres
NEAR, FAR = 2.0, 400.0
FAINT_IMAGE = 4  # its masks are 1 px wide, so that they break up when shrunk


@dataclass(frozen=True)
class Camera:
    horizon: int
    bend: float  # the road's curvature, in 1/m
    shift: float  # metres from the road's left edge

    focal = 620
    elevation = 1.9

    def project(self, across: float, ahead: np.ndarray) -> np.ndarray:
        """(N, 2) pixels of the points `across` metres from the left edge and `ahead` metres on."""
        sideways = across - self.shift + self.bend * ahead * np.minimum(ahead, 110) / 2
        x = WIDTH / 2 + self.focal * sideways / ahead
        return np.column_stack([x, self.horizon + self.focal * self.elevation / ahead])

    def strip(self, left: float, right: float, near: float = NEAR, far: float = FAR) -> np.ndarray:
        ahead = np.geomspace(near, far, 60)
        return np.vstack([self.project(left, ahead), self.project(right, ahead)[::-1]])


def paint_road(canvas: Canvas, rng: np.random.Generator, camera: Camera, edges: np.ndarray) -> None:
    wear = 0.12 * noise(rng, canvas.size, (160, 30)) + 0.08 * noise(rng, canvas.size, (14, 8))
    depth = scenery.depth_below(canvas, camera.horizon) ** 0.4
    canvas.fill(camera.strip(-1.3, edges[-1] + 1.3), rgb("#b5a888"))
    asphalt = mix(rgb("#92979f"), rgb("#44484f"), depth + wear)
    canvas.fill(camera.strip(-0.7, edges[-1] + 0.7), asphalt)
    for edge, colour in ((edges[0], "#f2c744"), (edges[-1], "#f4f4f0")):
        canvas.fill(camera.strip(edge - 0.08, edge + 0.08), rgb(colour))
    for edge in edges[1:-1]:
        for start in np.arange(rng.uniform(NEAR, 5), 120, 7):
            canvas.fill(camera.strip(edge - 0.07, edge + 0.07, start, start + 3), rgb("#f4f4f0"))


def paint_car(canvas: Canvas, foot: np.ndarray, metre: float, colour: str) -> None:
    canvas.fill(ellipse(0, 0, 1.1, 0.12) * metre + foot, rgb("#000000"), opacity=0.45)
    cabin = np.array([[-0.8, -0.9], [-0.6, -1.45], [0.6, -1.45], [0.8, -0.9]])
    parts = [(rectangle(x - 0.14, -0.3, x + 0.14, 0), "#17181b") for x in (-0.7, 0.7)]
    parts += [(cabin, colour), (cabin * 0.84 - (0, 0.2), "#22303d")]
    parts += [(rectangle(-0.9, -0.92, 0.9, -0.22), colour)]
    parts += [(rectangle(x - 0.17, -0.8, x + 0.17, -0.66), "#e5383b") for x in (-0.66, 0.66)]
    parts += [(rectangle(-0.24, -0.55, 0.24, -0.42), "#f1f1e6")]
    for points, paint in parts:
        canvas.fill(points * metre + foot, rgb(paint), shading=0.15)


def draw_road(number: int) -> tuple[Canvas, np.ndarray]:
    """The picture and its uint8 instance map, in which lane n has the value 20 + 50 n."""
    rng = np.random.default_rng([2, number])
    edges = LANE_WIDTH * np.arange(rng.integers(3, 6))
    shift = rng.choice(edges[:-1]) + LANE_WIDTH / 2 + rng.uniform(-0.5, 0.5)
    camera = Camera(int(rng.uniform(0.38, 0.48) * HEIGHT), rng.uniform(-0.005, 0.005), shift)
    canvas, light = Canvas(WIDTH, HEIGHT), scenery.LIGHTS[number % len(scenery.LIGHTS)]
    scenery.paint_sky(canvas, rng, light, camera.horizon)
    scenery.paint_hills(canvas, rng, light, camera.horizon)
    scenery.paint_meadow(canvas, rng, light, np.full(WIDTH, camera.horizon))
    paint_road(canvas, rng, camera, edges)
    for ahead in np.geomspace(130, 12, 26)[:, None]:
        metre = camera.focal / ahead[0]
        across = rng.choice([-1, 1]) * (edges[-1] / 2 + rng.uniform(5, 20)) + edges[-1] / 2
        foot = tuple(camera.project(across, ahead)[0])
        paint_figure(canvas, rng, "tree", foot, metre * rng.uniform(4, 8))
        if ahead < 60 and rng.random() < 0.14:
            foot = camera.project(rng.choice(edges[:-1]) + LANE_WIDTH / 2, ahead)[0]
            paint_car(canvas, foot, metre, rng.choice(["#e8e8e8", "#2b59a8", "#a32430", "#d9a521"]))
    instances = np.zeros((HEIGHT, WIDTH), np.uint8)
    for lane, edge in enumerate(edges):
        line = camera.project(edge, np.geomspace(NEAR, 55, 80)).astype(np.int32)
        cv2.polylines(instances, [line], False, 20 + 50 * lane, 1 if number == FAINT_IMAGE else 5)
    return canvas, instances


def write(folder: Path) -> None:
    lines = []
    for number in range(12):
        canvas, instances = draw_road(number)
        files = {
            f"images/road_{number:02}.jpg": canvas.image(),
            f"binary/road_{number:02}.png": Image.fromarray(np.uint8(255) * (instances > 0)),
            f"instance/road_{number:02}.png": Image.fromarray(instances),
        }
        for name, image in files.items():
            save(image, folder / name, quality=80)
        lines.append(" ".join(files) + "\n")
    (folder / "train.txt").write_text("".join(lines))

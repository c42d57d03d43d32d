"""Countryside with a class for each pixel, as grey PNG masks."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image

from sample_data.draw import scenery
from sample_data.draw.canvas import Canvas, ellipse, mix, noise, rectangle, rgb, ribbon, save

WIDTH, HEIGHT = 512, 384
NAMES = ["background", "meadow", "road", "pond", "tree", "pole", "wire"]
MEADOW, ROAD, POND, TREE, POLE, WIRE = range(1, 7)
VOID = 255


def draw_land(number: int) -> tuple[Canvas, np.ndarray]:
    """The picture and its uint8 class map. The camera car's bonnet is void."""
    rng = np.random.default_rng([6, number])
    canvas, light = Canvas(WIDTH, HEIGHT), scenery.LIGHTS[number % len(scenery.LIGHTS)]
    horizon = int(rng.uniform(0.4, 0.5) * HEIGHT)
    scenery.paint_sky(canvas, rng, light, horizon)
    scenery.paint_hills(canvas, rng, light, horizon)
    scenery.paint_meadow(canvas, rng, light, np.full(WIDTH, horizon))
    canvas.fill(rectangle(0, horizon, WIDTH, HEIGHT), rgb("#000000"), owner=MEADOW, opacity=0)
    near, side = np.linspace(0, 1, 40), rng.choice([-1, 1])
    ys = horizon + near * (HEIGHT - horizon)
    xs = WIDTH / 2 + rng.uniform(-130, 130) * (1 - near) ** 2
    if number % 3:
        shore = ellipse(WIDTH / 2 - side * 190, horizon + 60, rng.uniform(50, 90), 20)
        canvas.fill(shore, mix(rgb(light.water), rgb(light.haze), 0.3), owner=POND)
    edges = [np.column_stack([xs + way * (3 + 130 * near), ys]) for way in (-1, 1)]
    asphalt = mix(rgb("#8a8f96"), rgb("#54585f"), 0.5 + 0.3 * noise(rng, canvas.size, (90, 20)))
    canvas.fill(np.vstack([edges[0], edges[1][::-1]]), asphalt, owner=ROAD)
    for depth in np.sort(rng.uniform(8, 70, rng.integers(3, 8))):
        x, y = WIDTH / 2 + rng.choice([-1, 1]) * rng.uniform(150, 250), horizon + depth / 2
        trunk = rectangle(x - depth / 14, y - depth, x + depth / 14, y)
        canvas.fill(trunk, rgb("#5b4332"), owner=TREE)
        crown = ellipse(x, y - depth * 1.2, depth * 0.5, depth * 0.65)
        canvas.fill(crown, rgb("#2f6b3c") * rng.uniform(0.85, 1.2), owner=TREE, shading=0.3)
    tops = []
    for at in 3, 7, 14, 28:
        x, tall = xs[at] + side * (12 + 190 * near[at]), 20 + 300 * near[at]
        half = 0.6 + 3 * near[at]
        canvas.fill(
            rectangle(x - half, ys[at] - tall, x + half, ys[at]), rgb("#4a3b30"), owner=POLE
        )
        tops.append((x, ys[at] - tall))
    canvas.fill(ribbon(np.array(tops), 0.8), rgb("#1b1d21"), owner=WIRE)
    canvas.fill(ellipse(WIDTH / 2, HEIGHT + 8, 210, 34), rgb("#8c1f2b"), owner=VOID, shading=0.2)
    return canvas, canvas.owners[2::4, 2::4]


def write(folder: Path) -> None:
    for number in range(12):
        canvas, classes = draw_land(number)
        name = f"{'val' if number % 4 == 3 else 'train'}/land_{number:02}"
        save(canvas.image(), folder / f"images/{name}.jpg", quality=62)
        save(Image.fromarray(classes), folder / f"masks/{name}.png")
    (folder / "classes.txt").write_text("".join(f"{name}\n" for name in NAMES))

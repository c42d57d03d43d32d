"""The one-stage encoders' speed: `python -m benchmarks.grids`.

The first table times assignment and dense arrays for one image, against only allocating and
filling arrays of those shapes. The second times coverage on one thread, steps included, for each
object that reaches the encoder.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.make_coco import write_coco
from benchmarks.timing import print_table, race
from inspector.datasets import Builder, Dataset, open_dataset
from inspector.pipeline import Pipeline, Recipe
from inspector.recipe_coverage.scan import coverage
from inspector.structures.arrays import Arrays

YOLO = {"type": "yolo_targets", "num_classes": 80, "max_boxes": 100}
CASES = *((YOLO, side, side) for side in (320, 416, 608)), ({"type": "point_targets"}, 800, 608)
REFERENCE = "tensorpack-fpn"
PRESETS = (
    *("torchvision-rpn", "torchvision-retinanet", "torchvision-fcos"),
    *("atss", "centernet", "yolov5", "yolov8"),
)
IMAGES = 8000


def curved_words(count: int, width: int, height: int) -> Dataset:
    """One image of arcs with 14 vertices each, as in CTW1500."""
    rng, builder = np.random.default_rng(count), Builder()
    image = builder.add_image("words.png", width, height)
    along = np.linspace(0, 1, 7)
    top = np.column_stack([along, 0.4 * (2 * along - 1) ** 2])
    arc = np.vstack([top, top[::-1] + np.array([0, 0.6])])
    for _ in range(count):
        size = np.exp(rng.uniform(np.log(12), np.log(300))) * np.array([1, rng.uniform(0.2, 1)])
        corner = rng.uniform(0, np.subtract((width, height), size))
        builder.add_object(image, "word", None, rings=[corner + arc * size])
    return Dataset(builder.tables())


def dense_row(settings: dict[str, Any], width: int, height: int, count: int) -> list[object]:
    recipe = Recipe({"targets": [settings]})
    chunk = Pipeline(curved_words(count, width, height), recipe).chunk([0])
    encoder, scenes, context = recipe.targets[0], chunk.survivors, chunk.context(settings["type"])

    def encode() -> Arrays:
        return encoder.encode(scenes, encoder.assign(scenes, context), 0, context)

    forms = [(array.shape, array.dtype) for array in encode().values()]
    times = race(
        {"fill": lambda: [np.full(shape, 0, dtype) for shape, dtype in forms], "ours": encode},
        rounds=500,
    )
    took = (f"{seconds * 1e6:.0f} µs" for seconds in times.values())
    ratio = times["ours"] / times["fill"]
    return [f"`{encoder.type}`", f"{width} x {height}", count, *took, f"{ratio:.1f}x"]


def coverage_rows(data: Dataset) -> Iterator[list[object]]:
    with ThreadPoolExecutor(1) as thread:
        scans = {
            name: partial(coverage, Pipeline(data, name), executor=thread)
            for name in (REFERENCE, *PRESETS)
        }
        assigned = {name: int((scan()["fate"] != "dropped").sum()) for name, scan in scans.items()}
        each = {name: seconds / assigned[name] for name, seconds in race(scans, rounds=3).items()}
    for name, seconds in each.items():
        ratio = seconds / each[REFERENCE]
        yield [f"`{name}`", f"{assigned[name]:,}", f"{seconds * 1e6:.1f} µs", f"{ratio:.2f}x"]


def main() -> None:
    print_table(
        ["Encoder", "Canvas", "Objects", "Filling alone", "Inspector", "Time (aim: 4x at most)"],
        (dense_row(*case, count) for case in CASES for count in (7, 100)),
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INSPECTOR_CACHE"] = folder
        write_coco(path := Path(folder, "instances.json"), IMAGES)
        print_table(
            ["Coverage with", "Objects assigned", "An object", "Time (aim: 5x at most)"],
            coverage_rows(open_dataset(path)),
        )


if __name__ == "__main__":
    main()

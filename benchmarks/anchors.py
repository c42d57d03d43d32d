"""Anchor targets against the full IoU matrix: `python -m benchmarks.anchors`.

Every time includes the dense arrays, and sampling where the encoder has it. The RetinaNet rows
need torchvision.
"""

from __future__ import annotations

import time
import tracemalloc
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks.baselines import DenseRpn, DenseSsd
from benchmarks.make_coco import TRAIN_IMAGES, sample_boxes
from benchmarks.timing import print_table, race
from inspector.datasets import Builder, Dataset
from inspector.pipeline import Pipeline, Recipe
from inspector.structures.arrays import Floats, Ints

BATCH = 8
SOURCE = np.array([640, 480])
RESIZED = {"type": "resize_short", "short": 800}
SQUARE = {"type": "resize", "width": 300, "height": 300}


def pipeline_of(counts: Ints, step: dict[str, Any], encoder: dict[str, Any]) -> Pipeline:
    """Images with these numbers of objects, sized as in COCO."""
    rng, builder = np.random.default_rng(0), Builder(class_names=["thing"])
    for number, count in enumerate(counts):
        image = builder.add_image(f"{number}.jpg", *SOURCE.tolist())
        for x, y, w, h in sample_boxes(rng, np.tile(SOURCE, (count, 1))).tolist():
            builder.add_object(image, "thing", [x, y, x + w, y + h])
    batch = [{"type": "pad", "pad_to_stride": 32}] if encoder["type"] == "retinanet" else []
    recipe = Recipe({"steps": [step], "batch": batch, "targets": [encoder]})
    return Pipeline(Dataset(builder.tables()), recipe)


class Batch:
    """Eight images that have been through the steps, together and each alone."""

    def __init__(self, objects: int, step: dict[str, Any], encoder: dict[str, Any]) -> None:
        pipeline = pipeline_of(np.full(BATCH, objects), step, encoder)
        ((name, self.encoder),) = pipeline.recipe.encoders.items()
        chunks = [pipeline.chunk(range(BATCH)), *(pipeline.chunk([at]) for at in range(BATCH))]
        self.whole, *self.singles = ((chunk.survivors, chunk.context(name)) for chunk in chunks)
        self.boxes = [scenes.objects.boxes for scenes, _ in self.singles]
        self.canvas = chunks[0].canvas(0)

    def together(self) -> None:
        scenes, context = self.whole
        assignment = self.encoder.assign(scenes, context)
        for position in range(BATCH):
            self.encoder.encode(scenes, assignment, position, context)

    def alone(self) -> None:
        for scenes, context in self.singles:
            self.encoder.encode(scenes, self.encoder.assign(scenes, context), 0, context)

    def against(self, baseline: Callable[[Floats], object], rounds: int) -> list[str]:
        """The baseline's time an image, then ours and its ratio, alone and in a batch."""

        def dense() -> None:
            for boxes in self.boxes:
                baseline(boxes)

        # Timed apart: the matrix flushes the caches, which a loader without it never sees.
        slow = race({"dense": dense}, rounds)["dense"]
        ours = race({"alone": self.alone, "together": self.together}, rounds=30).values()
        cells = [(f"{fast / BATCH * 1e3:.2f} ms", f"{slow / fast:.1f}x") for fast in ours]
        return [f"{slow / BATCH * 1e3:.1f} ms", *cells[0], *cells[1]]


def rpn_row(kind: str, objects: int) -> list[object]:
    batch = Batch(objects, RESIZED, {"type": kind})
    dense = DenseRpn(batch.encoder)
    times = batch.against(lambda boxes: dense(boxes, *batch.canvas), 1 + 30 // objects)
    return [kind, objects, "pycocotools", *times]


def ssd_row(objects: int) -> list[object]:
    batch = Batch(objects, SQUARE, {"type": "ssd_encode", "preset": "ssd300"})
    dense, classes = DenseSsd(batch.encoder), np.ones(objects, np.int32)
    return ["ssd300", objects, "NumPy", *batch.against(lambda b: dense(b / 300, classes), 10)]


def retinanet_row(objects: int) -> list[object]:
    import torch
    from torchvision.models.detection._utils import Matcher
    from torchvision.ops import box_iou

    torch.set_num_threads(1)
    batch = Batch(objects, RESIZED, {"type": "retinanet"})
    levels = batch.encoder.levels(batch.canvas)
    corners = [level.boxes_at(*np.indices(level.shape)).reshape(-1, 4) for level in levels]
    anchors = torch.tensor(np.concatenate(corners), dtype=torch.float32)
    matcher = Matcher(0.5, 0.4, allow_low_quality_matches=True)

    def dense(boxes: Floats) -> object:
        return matcher(box_iou(torch.tensor(boxes, dtype=torch.float32), anchors))

    return ["retinanet", objects, "torchvision", *batch.against(dense, 1 + 20 // objects)]


def assignment_memory(objects: int) -> str:
    batch, peaks = Batch(objects, RESIZED, {"type": "rpn_fpn"}), []
    for scenes, context in batch.singles:
        tracemalloc.start()
        assignment = batch.encoder.assign(scenes, context)
        peaks.append(tracemalloc.get_traced_memory()[1])
        arrays = batch.encoder.encode(scenes, assignment, 0, context)
        peaks.append(tracemalloc.get_traced_memory()[1] - sum(a.nbytes for a in arrays.values()))
        tracemalloc.stop()
    return f"{max(peaks) / 1e6:.1f} MB"


def scan_row(images: int = 4000) -> list[object]:
    """`assign` and `judge` on one large chunk, scaled up to train2017's number of images."""
    counts = np.random.default_rng(0).geometric(1 / 7.27, images)
    chunk = pipeline_of(counts, RESIZED, {"type": "rpn_fpn"}).chunk(range(images), batched=False)
    ((name, encoder),) = chunk.recipe.encoders.items()
    scenes, context, dense = chunk.survivors, chunk.context(name), DenseRpn(encoder)

    def scan() -> None:
        encoder.judge(scenes, encoder.assign(scenes, context), context)

    fast, start = race({"scan": scan})["scan"] / images, time.perf_counter()
    for position in range(100):
        dense(scenes.objects.boxes[scenes.span(position)], *chunk.canvas(position))
    slow = (time.perf_counter() - start) / 100
    return [f"{slow * TRAIN_IMAGES:,.0f} s", f"{fast * TRAIN_IMAGES:.1f} s", f"{slow / fast:,.0f}x"]


def rows() -> Iterator[list[object]]:
    for objects in (7, 100):
        yield rpn_row("rpn_fpn", objects)
        yield rpn_row("rpn_single", objects)
        yield ssd_row(objects)
        if find_spec("torchvision"):
            yield retinanet_row(objects)


def main() -> None:
    header = ["Encoder", "Objects", "Matrix by", "Dense", "Alone", "Ratio", "In a batch", "Ratio"]
    print_table(header, rows())
    print_table(
        ["Objects", "rpn_fpn's peak memory beside its arrays"], [[100, assignment_memory(100)]]
    )
    print_table(["train2017's size: dense", "assign and judge", "Ratio"], [scan_row()])


if __name__ == "__main__":
    main()

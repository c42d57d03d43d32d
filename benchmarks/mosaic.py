"""Mosaic batches at 640 px in CPU time, beside Ultralytics' own dataset.

    python -m benchmarks.mosaic [DATASET]

The dataset's photos, by default those of `coco-tiny` in $INSPECTOR_REAL, are copied into a YOLO set
of 3,000. It needs `pip install ultralytics`, which runs offline and without albumentations.
"""

from __future__ import annotations

import os
import random
import shutil
import tempfile
from collections.abc import Callable, Iterator
from itertools import chain, count, islice
from pathlib import Path

import cv2

import inspector
from benchmarks.loading import photos
from benchmarks.timing import cpu_race, print_table

PHOTOS, BATCH, BATCHES_A_TURN = 3000, 16, 12


def copies(data: inspector.Dataset, folder: Path) -> Path:
    inspector.export(data, folder / "few", "yolo")
    labels = {file.stem: file for file in (folder / "few" / "labels").rglob("*.txt")}
    photos = sorted((folder / "few" / "images").rglob("*.jpg"))
    for kind in "images", "labels":
        (folder / kind).mkdir()
    for number in range(PHOTOS):
        photo = photos[number % len(photos)]
        shutil.copy(photo, folder / "images" / f"{number}.jpg")
        if photo.stem in labels:
            shutil.copy(labels[photo.stem], folder / "labels" / f"{number}.txt")
    (folder / "data.yaml").write_text(f"train: images\nval: images\nnc: {data.num_classes}\n")
    return folder / "data.yaml"


def ultralytics(file: Path) -> Iterator[object]:
    os.environ |= {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "0", "YOLO_CONFIG_DIR": str(file.parent)}
    import torch
    from ultralytics import settings
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.data.utils import check_det_dataset

    settings.update({"sync": False})
    torch.set_num_threads(1)
    data = check_det_dataset(file)
    made = build_yolo_dataset(get_cfg(overrides={"augmentations": []}), data["train"], BATCH, data)
    while True:
        order = random.sample(range(PHOTOS), PHOTOS)
        for start in range(0, PHOTOS - BATCH, BATCH):
            yield made.collate_fn([made[index] for index in order[start : start + BATCH]])


def ours(data: inspector.Dataset, preset: str, ranks: int = 1) -> Iterator[object]:
    pipeline = inspector.Pipeline(data, preset)
    loader = inspector.Loader(pipeline, BATCH, workers=0, world_size=ranks)
    return chain.from_iterable(map(loader.epoch, count()))


def turn(batches: Iterator[object]) -> Callable[[], object]:
    return lambda: sum(1 for _ in islice(batches, BATCHES_A_TURN))


def main() -> None:
    cv2.setNumThreads(0)
    with tempfile.TemporaryDirectory() as folder:
        file = copies(photos(), Path(folder))
        data = inspector.open_dataset(file)
        entrants = {
            "Ultralytics": ultralytics(file),
            "yolo11": ours(data, "yolo11"),
            "yolo11, one of two ranks": ours(data, "yolo11", ranks=2),
            "yolov8, which serves float32": ours(data, "yolov8"),
            "yolov5, whose partners are any images": ours(data, "yolov5"),
        }
        times = cpu_race({name: turn(batches) for name, batches in entrants.items()}, rounds=5)
    rows = [
        (name, f"{1e3 * time / BATCH / BATCHES_A_TURN:.2f}", f"{times['Ultralytics'] / time:.2f}x")
        for name, time in times.items()
    ]
    print_table(["Loader", "CPU ms a sample", "Speed"], rows)


if __name__ == "__main__":
    main()

"""Does Ultralytics' trainer learn the same from Inspector's loader as from its own?

    python -m benchmarks.trainer [TASK ...]

For each task, YOLO11n is trained from scratch on generated shapes, by the stock trainer and by
`examples/train_ultralytics.py`, with three seeds each. It needs `pip install ultralytics`.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from benchmarks.timing import print_table

MODELS = {"detect": "", "segment": "-seg", "obb": "-obb", "pose": "-pose"}
SEEDS, IMAGES, SIZE = 3, {"train": 128, "val": 64}, (128, 96)
ARGUMENTS = {"imgsz": 64, "epochs": 20, "close_mosaic": 4, "batch": 16, "nbs": 16, "workers": 0}
COLOURS = (40, 40, 230), (230, 200, 40)  # one for each class


def label_row(task: str, number: int, corners: np.ndarray) -> str:
    """The YOLO row of a rectangle, whose (4, 2) corners are fractions of the image."""
    low, high = corners.min(axis=0), corners.max(axis=0)
    box = [*(low + high) / 2, *(high - low)]
    values = {"detect": box, "pose": [*box, *corners.mean(axis=0), 2]}.get(task, corners.ravel())
    return " ".join([str(number), *(f"{value:.5f}" for value in values)])


def write_shapes(folder: Path, task: str) -> Path:
    """Write a YOLO set of turned rectangles on noise, and give its YAML file."""
    generator = np.random.default_rng(0)
    for split, count in IMAGES.items():
        for kind in "images", "labels":
            (folder / kind / split).mkdir(parents=True)
        for image in range(count):
            picture, rows = generator.integers(60, 140, (*SIZE[::-1], 3), np.uint8), []
            for left in 32, 96:
                centre = left + generator.uniform(-6, 6), generator.uniform(26, 70)
                sides = generator.uniform(30, 42), generator.uniform(18, 28)
                corners = cv2.boxPoints((centre, sides, generator.uniform(0, 180)))
                number = int(generator.integers(len(COLOURS)))
                cv2.fillPoly(picture, [np.rint(corners - 0.5).astype(np.int32)], COLOURS[number])
                rows.append(label_row(task, number, corners / SIZE))
            cv2.imwrite(str(folder / "images" / split / f"{image}.png"), picture)
            (folder / "labels" / split / f"{image}.txt").write_text("\n".join(rows))
    points = "kpt_shape: [1, 3]\nflip_idx: [0]\n" if task == "pose" else ""
    names = "names: [red, blue]\n"
    (folder / "data.yaml").write_text(f"train: images/train\nval: images/val\n{names}{points}")
    return folder / "data.yaml"


def figures(run: Path) -> tuple[float, float, float]:
    """A run's training loss under the mosaic and after it, and its last mAP50-95."""
    log, closed = pd.read_csv(run / "results.csv"), ARGUMENTS["close_mosaic"]
    losses = log.filter(like="train/").sum(axis=1)
    score = log.filter(like="mAP50-95").iloc[-1, -1]  # the last such column is the task's own
    return losses[-2 * closed : -closed].mean(), losses[-closed:].mean(), score


def compare(task: str, folder: Path) -> list[list[str]]:
    from ultralytics import YOLO

    from examples.train_ultralytics import train

    model = f"yolo11n{MODELS[task]}.yaml"
    trainers = {
        "Stock": lambda **given: YOLO(model).train(**given),
        "Inspector": lambda **given: train(model, **given),
    }
    arguments = ARGUMENTS | {"data": str(write_shapes(folder, task)), "project": str(folder)}
    rows = []
    for name, trainer in trainers.items():
        for seed in range(SEEDS):
            trainer(**arguments, name=f"{name}{seed}", seed=seed, plots=False, val=False)
        runs = np.array([figures(folder / f"{name}{seed}") for seed in range(SEEDS)])
        rows.append([task, name, *(f"{min(each):.2f} to {max(each):.2f}" for each in runs.T)])
    return rows


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "0", "YOLO_CONFIG_DIR": folder}
        rows = (row for task in sys.argv[1:] or MODELS for row in compare(task, Path(folder, task)))
        print_table(["Task", "Loader", "Loss with mosaic", "Loss after it", "mAP50-95"], rows)


if __name__ == "__main__":
    main()

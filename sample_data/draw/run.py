"""An Ultralytics run on a YOLO copy of some scenes, with faults that it passes over in its log."""

from pathlib import Path

import numpy as np
from PIL import Image

import inspector
from sample_data.draw.canvas import save

IMAGES, VALIDATION = 24, 4
# A real args.yaml lists over a hundred more, which are at their defaults here.
ARGUMENTS = """\
task: detect
mode: train
model: yolo11n.pt
data: dataset/data.yaml
epochs: 60
patience: 100
batch: 8
imgsz: 320
close_mosaic: 10
degrees: 0.0
translate: 0.1
scale: 0.5
fliplr: 0.5
mosaic: 1.0
mixup: 0.0
"""


def write(folder: Path) -> None:
    scenes = inspector.open_dataset(Path(__file__).parents[1] / "scenes")
    data = scenes.select(np.arange(IMAGES), ~scenes.crowd)
    splits = np.where(np.arange(IMAGES) < IMAGES - VALIDATION, "train", "val")
    folder.mkdir()
    inspector.export(
        data.replace(images=data.images.assign(split=splits)), folder / "dataset", "yolo"
    )
    for name in ".inspector-export", "changes.log":
        (folder / "dataset" / name).unlink()
    for path in folder.rglob("*.jpg"):  # no larger than the run's input, to keep the samples small
        with Image.open(path) as image:
            image.thumbnail((320, 320))
            save(image, path, quality=70)
    (folder / "args.yaml").write_text(ARGUMENTS)
    with next(folder.rglob("coast_04.txt")).open("a") as labels:
        labels.write("# the last two are guesses\n")

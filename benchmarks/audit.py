"""The audit on sound loaders and planted bugs, on hard images, and on a large dataset.

    python -m benchmarks.audit REAL_FOLDER [loaders] [presets] [textures] [speed]

`loaders` needs torchvision, albumentations and Ultralytics. Times are CPU seconds on one thread.
"""

from __future__ import annotations

import argparse
import os
import random
import tempfile
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np

import inspector
from benchmarks.loaders import Case, by_hand
from benchmarks.shapes import scenes
from benchmarks.timing import print_table

LIBRARIES = {
    "OpenCV": "by_hand",
    "torchvision": "with_torchvision",
    "albumentations": "with_albumentations",
    "Ultralytics": "with_ultralytics",
}
TEXTURES = {
    "aerial": ["yolo-obb-dota8", "dota-devkit"],
    "text": ["icdar-2015", "totaltext-test"],
    "microscope": ["voc-bccd"],
    "video frames": ["yolo-roboflow", "boxlist-roboflow"],
}
PRESET_DATA = {"dbnet": "icdar-2015", "text": "icdar-2015", "lanenet": "lanelist-lanenet"}
PRESET_DATA |= {"obb": "yolo-obb-dota8", "pose": "coco-keypoints"}


def datasets(real: Path) -> dict[str, inspector.Dataset]:
    both = inspector.open_dataset(real / "coco-tiny")
    images = both.images.assign(split="train")
    poses = inspector.open_dataset(real / "coco-keypoints")
    return {"objects": both.replace(images=images), "splits": both, "poses": poses}


def run(case: Case, data: inspector.Dataset, count: int) -> tuple[bool, list[object]]:
    """Whether the audit was right, and a row for the table. A bug must get its code alone."""
    random.seed(0)
    np.random.seed(0)
    import_module("torch").manual_seed(0)
    result = inspector.audit(case.make(data), data, box_format=case.box_format, count=count)
    grave = result.findings[result.findings["severity"] != "info"]
    is_right = set(grave["code"]) == {case.code} - {""}
    is_right &= not case.code or case.word in "".join(grave["message"])
    said = ", ".join(grave["code"]) or result.verdict
    return is_right, [case.name, placed(result), said, "yes" if is_right else "NO", case.report]


def placed(result) -> str:
    found = result.samples.groupby("sample")["image"].count()
    return f"{(found > 0).sum()} of {len(found)}"


def loaders(real: Path, count: int) -> None:
    data, rows, tallies = datasets(real), [], {True: [], False: []}
    for library, module in LIBRARIES.items():
        for case in import_module(f"benchmarks.loaders.{module}").CASES:
            is_right, row = run(case, data[case.data], count)
            tallies[bool(case.code)].append(is_right)
            rows.append([library, *row])
    print_table(["Library", "Loader", "Placed", "The audit", "Right", "Reported in"], rows)
    print(f"Bugs named rightly: {sum(tallies[True])} of {len(tallies[True])}")
    print(f"Sound loaders with no warning: {sum(tallies[False])} of {len(tallies[False])}\n")


def presets(real: Path, count: int) -> None:
    rows = []
    for name in inspector.presets():
        folder = next((kind for word, kind in PRESET_DATA.items() if word in name), "coco-tiny")
        data = inspector.open_dataset(real / folder)
        case = Case(name, lambda data, name=name: inspector.Pipeline(data, name))
        rows.append(run(case, data, count)[1][:4])
    print_table(["Preset", "Placed", "The audit", "Right"], rows)


def textures(real: Path, count: int) -> None:
    """Sound crops and mosaics, and a flip that leaves the boxes, with no file name to go by."""
    flipped = [partial(by_hand.flip, only=()), by_hand.letterbox]
    rows = []
    for kind, folders in TEXTURES.items():
        for folder in folders:
            data = inspector.open_dataset(real / folder)
            data = data.replace(images=data.images.assign(split="train"))
            cells = []
            for steps in [by_hand.rotate, *by_hand.CROPPED], [by_hand.mosaic], flipped:
                result = inspector.audit(
                    epochs_of(by_hand.Handmade(data, steps)), data, count=count
                )
                grave = result.findings.query("severity != 'info'")["code"]
                cells.append(f"{placed(result)}: {', '.join(grave) or result.verdict}")
            rows.append([kind, folder, len(data), *cells])
    print_table(["Kind", "Dataset", "Images", "Rotated crops", "Mosaics", "Flip bug"], rows)


def epochs_of(loader: by_hand.Handmade):
    """Shuffled items without end."""
    for epoch in range(1000):
        loader.set_epoch(epoch)
        order = np.random.default_rng(epoch).permutation(len(loader))
        yield from (loader[index] for index in order)


def speed(real: Path, count: int, scratch: Path, large: int = 10_000) -> None:
    many = scenes(scratch, large)
    sets = {"photos": datasets(real)["objects"], "scenes": many.select(images=np.arange(100))}
    rows = []
    for name, data in [*sets.items(), ("scenes", many)]:
        with tempfile.TemporaryDirectory() as os.environ["INSPECTOR_CACHE"]:
            cells = []
            for steps in by_hand.CROPPED, by_hand.CROPPED, [by_hand.mosaic]:
                start = time.process_time()
                result = inspector.audit(
                    epochs_of(by_hand.Handmade(data, steps)), data, count=count
                )
                cells.append(f"{time.process_time() - start:.1f} s, {placed(result)} placed")
        rows.append([f"{len(data):,} {name}", *cells])
    print_table(["Images", "Crops, with indexing", "Crops, index cached", "Mosaics, cached"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("real", type=Path, help="the folder of real datasets")
    parser.add_argument("parts", nargs="*", default=["loaders", "presets", "textures", "speed"])
    parser.add_argument("--count", type=int, default=64)
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir()))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    parts = {"loaders": loaders, "presets": presets, "textures": textures}
    parts["speed"] = partial(speed, scratch=arguments.scratch)
    for part in arguments.parts:
        parts[part](arguments.real, arguments.count)


if __name__ == "__main__":
    main()

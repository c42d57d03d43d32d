"""The search for copies: what it finds among real photos, and how its time grows.

    python -m benchmarks.copies REAL_FOLDER [--sizes 1000 10000]

Times are CPU seconds, with OpenCV on one thread.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import inspector
from benchmarks.shapes import scenes
from benchmarks.timing import print_table
from inspector.curation.splitting.run import divide

DISTINCT = "coco-tiny", "voc-bccd", "icdar-2015", "totaltext-test", "yolo-obb-dota8", "cvat-voc2012"
CODES = "split-leak", "near-duplicate-image", "duplicate-image"


def with_copies(
    data: inspector.Dataset, count: int, folder: Path
) -> tuple[inspector.Dataset, dict]:
    """Zoomed by 1.1 to 1.35, turned by up to 15°, shifted, brightened, and half mirrored."""
    rng, rows, originals = np.random.default_rng(0), [], {}
    for image in rng.permutation(len(data))[:count].tolist():
        size = data.sizes[image]
        matrix = cv2.getRotationMatrix2D(size / 2, rng.uniform(-15, 15), rng.uniform(1.1, 1.35))
        matrix[:, 2] += rng.uniform(-0.05, 0.05, 2) * size
        copy = cv2.warpAffine(data.read_image(image)[..., ::-1], matrix, size.tolist())
        copy = cv2.convertScaleAbs(copy[:, :: rng.choice([-1, 1])], alpha=rng.uniform(0.75, 1.2))
        cv2.imwrite(path := str(folder / f"{len(rows)}.jpg"), copy, [cv2.IMWRITE_JPEG_QUALITY, 80])
        originals[len(data) + len(rows)] = image
        rows.append((path, *size, "val"))
    columns = ["path", "width", "height", "split"]
    tables = [data.images.assign(split="train")[columns], pd.DataFrame(rows, columns=columns)]
    return inspector.from_frames(pd.concat(tables, ignore_index=True), data.objects[:0]), originals


def search(data: inspector.Dataset, count: int) -> tuple[list[object], list[tuple[str, str]]]:
    """A row for the table, and the pairs that were found and not planted."""
    with tempfile.TemporaryDirectory() as folder:
        both, originals = with_copies(data, count, Path(folder))
        start = time.process_time()
        pairs = (
            inspector.check(both).query("code in @CODES")[["image", "other"]].to_numpy().tolist()
        )
        seconds = time.process_time() - start
    found = {image for image, _ in pairs if image in originals}
    pairs = [(originals.get(one, one), originals.get(other, other)) for one, other in pairs]
    others = sorted(
        {(data.path(min(pair)), data.path(max(pair))) for pair in pairs if len({*pair}) > 1}
    )
    each = f"{1000 * seconds / len(both):.1f}"
    return [f"{len(data):,}", f"{len(found)} of {len(originals)}", len(others), each], others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("real", type=Path, help="the folder of real datasets")
    parser.add_argument("--sizes", type=int, nargs="*", default=[1000, 10_000, 100_000])
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir()))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    header = ["Images", "Copies found", "Other pairs", "ms an image"]
    rows = []
    for name in DISTINCT:
        row, others = search(inspector.open_dataset(arguments.real / name), 100)
        rows.append([name, *row])
        for pair in others:
            print("Also found:", *(Path(path).name for path in pair))
    print_table(["Dataset", *header], rows)
    rows = []
    for size in arguments.sizes:
        data = scenes(arguments.scratch, size)
        start = time.process_time()
        divide(data, {"train": 0.8, "val": 0.1, "test": 0.1}, pixels=False)
        balancing = f"{time.process_time() - start:.1f}"
        rows.append([*search(data, 100)[0], balancing])
    print_table([*header, "s to split by names"], rows)


if __name__ == "__main__":
    main()

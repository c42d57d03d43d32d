"""Opening one set of boxes as COCO, a table, Label Studio's exports and Hugging Face's Parquet.

    python -m benchmarks.formats [--images 100000] [--rounds 3]

Each first open runs in a fresh process, with an empty cache. Every file declares its images' sizes.
"""

from __future__ import annotations

import argparse
import io
import json
import os
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from benchmarks.opening import OURS, in_fresh_process
from benchmarks.timing import print_table

WIDTH, HEIGHT, BOXES_AN_IMAGE = 640, 480, 7
CLASSES = [f"class {number}" for number in range(80)]
SIZE = {"width": WIDTH, "height": HEIGHT}
ORIGINAL_SIZE = {"original_width": WIDTH, "original_height": HEIGHT}


def write_all(folder: Path, count: int) -> dict[str, Path]:
    """Write the set in each format, beside one folder of images. Returns the label files."""
    rng = np.random.default_rng(0)
    boxes = (rng.random((count, BOXES_AN_IMAGE, 4)) * (400, 300, 200, 150) + 4).round(2).tolist()
    classes = rng.integers(len(CLASSES), size=(count, BOXES_AN_IMAGE)).tolist()
    names = [f"{number:012}.jpg" for number in range(count)]
    Image.new("RGB", (WIDTH, HEIGHT)).save(picture := io.BytesIO(), "JPEG")
    (folder / "images").mkdir()
    for number, name in enumerate(names):
        if number % 50_000:  # a file may have only so many links
            os.link(folder / "images" / names[number - 1], folder / "images" / name)
        else:
            (folder / "images" / name).write_bytes(picture.getvalue())
    files = {
        "COCO": folder / "coco.json",
        "Table": folder / "table.csv",
        "Parquet": folder / "train-00000-of-00001.parquet",
        "Label Studio, JSON": folder / "tasks.json",
        "Label Studio, JSON-MIN": folder / "flat.json",
    }
    files["COCO"].write_text(json.dumps(as_coco(names, boxes, classes)))
    as_table(names, boxes, classes).to_csv(files["Table"], index=False)
    table = as_parquet(names, boxes, classes, picture.getvalue())
    pq.write_table(table, files["Parquet"], row_group_size=100, use_dictionary=False)
    for name, is_flat in ("Label Studio, JSON", False), ("Label Studio, JSON-MIN", True):
        images = enumerate(zip(names, boxes, classes, strict=True))
        tasks = (json.dumps(as_task(number, *image, is_flat)) for number, image in images)
        files[name].write_text(f"[{','.join(tasks)}]")
    return files


def as_coco(names: list[str], boxes: list, classes: list) -> dict:
    annotations = [
        {"image_id": image, "category_id": number, "bbox": box, "area": box[2] * box[3]}
        for image in range(len(names))
        for box, number in zip(boxes[image], classes[image], strict=True)
    ]
    return {
        "images": [{"id": number, "file_name": name} | SIZE for number, name in enumerate(names)],
        "annotations": [{"id": n, "iscrowd": 0} | record for n, record in enumerate(annotations)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES)],
    }


def as_table(names: list[str], boxes: list, classes: list) -> pd.DataFrame:
    x, y, width, height = np.reshape(boxes, (-1, 4)).T
    return pd.DataFrame(
        {"filename": np.repeat(names, BOXES_AN_IMAGE), **SIZE}
        | {"class": np.take(CLASSES, np.ravel(classes)), "xmin": x, "ymin": y}
        | {"xmax": (x + width).round(2), "ymax": (y + height).round(2)}
    )


def as_parquet(names: list[str], boxes: list, classes: list, picture: bytes) -> pa.Table:
    ids = np.arange(len(names) * BOXES_AN_IMAGE).reshape(len(names), -1).tolist()
    rows = [
        {"image_id": number, "image": {"bytes": picture, "path": name}, **SIZE}
        | {"objects": {"id": ids[number], "bbox": boxes[number], "category": classes[number]}}
        for number, name in enumerate(names)
    ]
    return pa.Table.from_pylist(rows)


def as_task(number: int, name: str, boxes: list, classes: list, is_flat: bool) -> dict:
    values = [
        {"x": x / 6.4, "y": y / 4.8, "width": width / 6.4, "height": height / 4.8}
        | {"rotation": 0, "rectanglelabels": [CLASSES[label]]}
        for (x, y, width, height), label in zip(boxes, classes, strict=True)
    ]
    data = {"image": f"/data/local-files/?d=images/{name}"}
    times = {"created_at": "2025-01-01T10:00:00Z", "lead_time": 7.5}
    if is_flat:
        regions = [value | ORIGINAL_SIZE for value in values]
        return data | {"id": number, "label": regions, "annotator": 1, "annotation_id": 1} | times
    control = {"from_name": "label", "to_name": "image", "type": "rectanglelabels"}
    results = [
        ORIGINAL_SIZE | control | {"id": f"r{number}-{place}", "value": value, "origin": "manual"}
        for place, value in enumerate(values)
    ]
    annotation = {"id": number, "completed_by": 1, "result": results, "was_cancelled": False}
    return {"id": number, "annotations": [annotation | times], "predictions": [], "data": data}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = write_all(Path(folder), options.images)
        runs: dict[str, list[tuple[float, float, int]]] = {name: [] for name in files}
        for _ in range(options.rounds):
            for name, path in files.items():
                with tempfile.TemporaryDirectory() as cache:
                    runs[name].append(in_fresh_process(OURS, path, cache))
        seconds = {name: median(run[1] for run in measured) for name, measured in runs.items()}
        print_table(
            ["Format", "File", "CPU time", "Against COCO", "Peak memory"],
            (
                [
                    name,
                    f"{path.stat().st_size / 1e6:,.0f} MB",
                    f"{seconds[name]:.2f} s",
                    f"{seconds[name] / seconds['COCO']:.1f} ×",
                    f"{median(run[2] for run in runs[name]):,} MB",
                ]
                for name, path in files.items()
            ),
        )


if __name__ == "__main__":
    main()

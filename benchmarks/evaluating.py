"""Evaluating 500,000 predictions on 5,000 images, against pycocotools, in CPU time.

    python -m benchmarks.evaluating [--times N]

Both start from the two files. pycocotools gives the metrics alone; ours also gives every status and
the suspect labels. `--times 10` takes ten times as many of each, and leaves pycocotools out.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import inspector
from benchmarks.make_coco import write_coco
from benchmarks.timing import peak_megabytes, print_table
from inspector.extend import boxes

IMAGES, AN_IMAGE = 5000, 100


def write_results(path: Path, data: inspector.Dataset) -> None:
    """Each is a label, moved by some noise. The more noise, the lower its score."""
    random = np.random.default_rng(0)
    rows = np.sort(random.integers(0, len(data.boxes), len(data) * AN_IMAGE))
    noise, sides = random.random(len(rows)), boxes.sides(data.boxes[rows])
    corners = data.boxes[rows, :2] + random.normal(0, 1, sides.shape) * sides * noise[:, None]
    classes = np.where(
        noise < 0.4, data.classes[rows], random.integers(0, data.num_classes, len(rows))
    )
    columns = (
        data.images["id"].to_numpy(int)[data.image_of[rows]],
        np.array([int(data.tables.class_ids[name]) for name in data.class_names])[classes],
        np.hstack([corners, sides]).round(2),
        ((1 - noise) ** 8).round(5),
    )
    keys, records = (
        ("image_id", "category_id", "bbox", "score"),
        zip(*(c.tolist() for c in columns), strict=True),
    )
    with path.open("w") as file:
        for number, record in enumerate(records):
            file.write(",["[not number] + json.dumps(dict(zip(keys, record, strict=True))))
        file.write("]")


def ours(labels: Path, results: Path) -> float:
    data = inspector.open_dataset(labels)
    result = inspector.evaluate(data, inspector.open_predictions(results, data))
    assert len(result.objects) and len(result.predictions) and len(result.suspects)
    return result.metrics["AP"]


def theirs(labels: Path, results: Path) -> float:
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(labels)
        run = COCOeval(truth, truth.loadRes(str(results)), "bbox")
        run.evaluate(), run.accumulate(), run.summarize()
    return float(run.stats[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--times", type=int, default=1)
    times, rows = parser.parse_args().times, []
    with tempfile.TemporaryDirectory() as folder:
        labels, results = Path(folder, "labels.json"), Path(folder, "results.json")
        os.environ["INSPECTOR_CACHE"] = f"{folder}/used"
        write_coco(labels, IMAGES * times)
        write_results(results, inspector.open_dataset(labels))
        os.environ["INSPECTOR_CACHE"] = f"{folder}/empty"
        for name, run in [("Inspector", ours), *[("pycocotools", theirs)] * (times == 1)]:
            start = time.process_time()
            ap = run(labels, results)
            rows.append(
                (name, f"{time.process_time() - start:.1f}", f"{ap:.9f}", f"{peak_megabytes():,}")
            )
    print_table(["", "CPU seconds", "AP", "Peak MB so far"], rows)


if __name__ == "__main__":
    main()

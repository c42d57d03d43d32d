"""Whether a planted slice comes first, and whether misses at random give none.

    python -m benchmarks.slices DATASET [--trials 20] [--seed 0]

The labels are given back as predictions, less some. Outside the slice 10% are missed, and inside it
55%. The slice is a fifth of the objects, by one trait in turn. Half of the sets without a slice
lose 20% of their objects at random, and in the others each image has a rate of its own.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import inspector
from benchmarks.timing import print_table
from inspector.extend import boxes
from inspector.structures.arrays import Bools, Floats

USUAL_MISSES, SLICE_MISSES, RANDOM_MISSES = 0.1, 0.55, 0.2
SHARE = 0.2  # of the objects


def plants(data: inspector.Dataset) -> Iterator[tuple[str, Bools]]:
    """Each trait with its slice. The traits are measured here, apart from the product's code."""
    sides, images = boxes.sides(data.boxes).clip(1), data.image_of
    overlaps, looks = np.zeros(len(images)), np.zeros((len(data), 2))
    for image in np.unique(images):
        corners = data.boxes[images == image]
        ious = boxes.iou(corners[:, None], corners) - np.eye(len(corners))
        overlaps[images == image] = ious.max(axis=1)
        grey = cv2.cvtColor(data.read_image(image), cv2.COLOR_RGB2GRAY)
        looks[image] = grey.mean(), cv2.Laplacian(grey, cv2.CV_64F).var() / grey.var()
    margins = np.hstack([data.boxes[:, :2], data.sizes[images] - data.boxes[:, 2:]]).min(axis=1)
    lowest = {
        "size": sides.prod(axis=1),
        "aspect": sides[:, 0] / sides[:, 1],
        "crowding": -np.bincount(images)[images],
        "overlap": -overlaps,
        "edge": margins,
        "brightness": looks[images, 0],
        "sharpness": looks[images, 1],
    }
    for trait, values in lowest.items():
        yield trait, values <= np.quantile(values, SHARE)
    yield "class", data.classes == np.abs(np.bincount(data.classes) / len(images) - SHARE).argmin()
    yield "source", (data.images["source"] == "second").to_numpy()[images]


def slices(data: inspector.Dataset, misses: Floats, random: np.random.Generator) -> pd.DataFrame:
    """The slices that are found when each object is missed with its own chance."""
    scores = np.where(random.random(len(misses)) < misses, 0.01, 0.9)
    predictions = inspector.open_predictions(data.objects.assign(score=scores), data)
    return inspector.evaluate(data, predictions).slices()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    data, random = inspector.open_dataset(options.dataset), np.random.default_rng(options.seed)
    sources = np.where(random.random(len(data)) < SHARE, "second", "first")
    data = data.replace(images=data.images.assign(source=sources))
    rows = []
    for trait, members in islice(cycle(plants(data)), options.trials):
        found = slices(data, np.where(members, SLICE_MISSES, USUAL_MISSES), random)
        first = found["title"][0] if len(found) else ""
        rows.append((trait, first, len(found), "yes" if [*found["trait"][:1]] == [trait] else "NO"))
    print_table(["Planted", "First slice", "Slices", "Right"], rows)
    false = 0
    for trial in range(options.trials):
        by_image = random.beta(2 * RANDOM_MISSES, 2 - 2 * RANDOM_MISSES, len(data))[data.image_of]
        misses = by_image if trial % 2 else np.full(len(data.boxes), RANDOM_MISSES)
        false += len(slices(data, misses, random)) > 0
    print(f"Planted slices that come first: {sum(row[-1] == 'yes' for row in rows)} of {len(rows)}")
    print(f"Sets with random misses that get a slice: {false} of {options.trials}")


if __name__ == "__main__":
    main()

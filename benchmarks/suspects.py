"""How well suspect labels rank images with planted errors, against cleanlab and a short rule.

    python -m benchmarks.suspects LABELS.json PREDICTIONS.json

In a share of the images, one label is removed, given another class, or shifted. The figure is the
average precision of each method's ranking of the images, as a mean over the seeds.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from cleanlab.object_detection.rank import get_label_quality_scores

import inspector
from benchmarks.timing import print_table
from inspector.evaluation import Predictions
from inspector.extend import boxes
from inspector.structures.arrays import Bools, Floats

CORNERS = ["x1", "y1", "x2", "y2"]
FAULTS = "removed", "relabelled", "shifted"
SHARE = 0.2  # of the images


def planted(
    data: inspector.Dataset, faults: tuple[str, ...], seed: int
) -> tuple[inspector.Dataset, Bools]:
    """The spoilt dataset, and which of its images are."""
    random, objects = np.random.default_rng(seed), data.objects.copy()
    sound = objects[~objects["crowd"]]
    images = random.choice(sound["image"].unique(), round(SHARE * len(data)), replace=False)
    for number, image in enumerate(images):
        row, fault = (
            random.choice(sound.index[sound["image"] == image]),
            faults[number % len(faults)],
        )
        if fault == "removed":
            objects = objects.drop(row)
        elif fault == "relabelled":
            others = sorted(set(sound["label"]) - {sound["label"][row]})
            objects.loc[row, "label"] = random.choice(others)
        else:
            turn, reach = random.uniform(0, 2 * np.pi), random.uniform(0.3, 0.5)
            shift = reach * boxes.sides(data.boxes[row]) * [np.cos(turn), np.sin(turn)]
            objects.loc[row, CORNERS] = data.boxes[row] + np.tile(shift, 2)
    return data.replace(objects=objects), np.isin(np.arange(len(data)), images)


def ours(data: inspector.Dataset, predictions: Predictions) -> Floats:
    highest = inspector.evaluate(data, predictions).suspects.groupby("image")["score"].max()
    return highest.reindex(range(len(data)), fill_value=0).to_numpy()


def cleanlab(data: inspector.Dataset, predictions: Predictions) -> Floats:
    labels, found = [], []
    scored = np.column_stack([predictions.boxes, predictions.score])
    for image in range(len(data)):
        labelled, here = (data.image_of == image) & ~data.crowd, predictions.image_of == image
        labels.append({"bboxes": data.boxes[labelled], "labels": data.classes[labelled]})
        found.append(np.empty(data.num_classes, object))
        for number in range(data.num_classes):
            found[-1][number] = scored[here & (predictions.classes == number)]
    return 1 - get_label_quality_scores(labels, found, verbose=False)


def short_rule(data: inspector.Dataset, predictions: Predictions) -> Floats:
    """The surest prediction that no label of its class overlaps, discounted when it is tiny."""
    same = predictions.image_of[:, None] == data.image_of
    same &= predictions.classes[:, None] == data.classes
    alone = (boxes.iou(predictions.boxes[:, None], data.boxes) * same).max(axis=1) < 0.5
    weight = predictions.score * np.minimum(np.sqrt(boxes.areas(predictions.boxes)) / 32, 1)
    highest = np.zeros(len(data))
    np.maximum.at(highest, predictions.image_of, weight * alone)
    return highest


def average_precision(suspicion: Floats, spoilt: Bools) -> float:
    above = suspicion[spoilt, None] <= suspicion
    return float(((above & spoilt).sum(axis=1) / above.sum(axis=1)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    data = inspector.open_dataset(options.labels)
    predictions, rows = inspector.open_predictions(options.predictions, data), []
    for faults in FAULTS, *((fault,) for fault in FAULTS):
        trials = [planted(data, faults, seed) for seed in range(options.seeds)]
        means = [
            np.mean(
                [average_precision(rank(labels, predictions), spoilt) for labels, spoilt in trials]
            )
            for rank in (ours, cleanlab, short_rule)
        ]
        rows.append(
            (", ".join(faults), *(f"{mean:.2f}" for mean in means), f"{means[0] / means[1]:.2f}×")
        )
    print_table(["Errors", "Inspector", "cleanlab", "The short rule", "Against cleanlab"], rows)


if __name__ == "__main__":
    main()

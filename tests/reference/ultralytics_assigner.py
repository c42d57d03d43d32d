"""Ultralytics' own task-aligned assigner, beside ours. `make ultralytics` runs it.

    python -m tests.reference.ultralytics_assigner               # records it on made-up predictions
    python -m tests.reference.ultralytics_assigner RUN MODEL     # compares it on a real model's

It stays offline, with usage reporting off.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).with_suffix(".npz")
SIZE, STRIDES, CLASSES, SCENES = (96, 64), (8, 16, 32), 3, 12


def centers(size):
    """(A, 2) of all levels' cells."""
    grids = (
        np.mgrid[: size[1] // stride, : size[0] // stride].reshape(2, -1).T[:, ::-1]
        for stride in STRIDES
    )
    return np.vstack([(grid + 0.5) * stride for grid, stride in zip(grids, STRIDES, strict=True)])


def made_up(seed):
    """Crowded boxes with their classes, and a model that is the surer the higher the seed."""
    random, points = np.random.default_rng(seed), centers(SIZE)
    middle, sides = random.uniform(0.15, 0.85, (14, 2)) * SIZE, random.lognormal(2.6, 0.8, (14, 2))
    boxes = np.hstack([middle - sides / 2, middle + sides / 2]).clip(0, np.tile(SIZE, 2)).round(1)
    nearest = np.linalg.norm(points[:, None] - middle, axis=2).argmin(axis=1)
    guessed = np.tile(points, 2) + random.uniform(1, 30, (len(points), 4)) * [-1, -1, 1, 1]
    predicted = guessed + (boxes[nearest] - guessed) * seed / SCENES
    return boxes, random.integers(0, CLASSES, 14), predicted, random.random((len(points), CLASSES))


def theirs(boxes, classes, predicted, scores, size):
    """(A,) the object that each point trains, or −1."""
    import torch
    from ultralytics.utils.tal import TaskAlignedAssigner

    assigner = TaskAlignedAssigner(10, scores.shape[1], alpha=0.5, beta=6.0, stride=list(STRIDES))
    given = scores[None], predicted[None], centers(size), classes[None, :, None], boxes[None]
    tensors = [torch.tensor(array, dtype=torch.float32) for array in given]
    _, _, weights, positive, owner = assigner(*tensors, torch.ones(1, len(boxes), 1))
    return np.where(positive[0], owner[0], -1), weights[0].sum(dim=1).numpy()


def ours(trace):
    (name, matches), *_ = trace.assignment.items()
    owners = [np.full(level.shape[:2], -1) for level in trace.levels(name)]
    for at, level, row, column in zip(
        matches.object, matches.level, matches.row, matches.column, strict=True
    ):
        owners[level][row, column] = at
    return np.concatenate([level_owners.ravel() for level_owners in owners])


def compare(run, model):
    import inspector

    pipeline = inspector.Pipeline(inspector.open_dataset(run), run).with_model(model)
    positives = differing = weighty = 0
    for index in pipeline.subset.images:
        trace = pipeline.trace(index)
        if len(kept := np.flatnonzero(trace.objects.kept)):
            labels = trace.objects.boxes[kept], trace.objects.classes[kept]
            owner, weight = theirs(*labels, *pipeline.model.run(trace.picture()), trace.canvas)
            differs = ours(trace) != np.where(owner >= 0, kept[owner], -1)
            positives, differing = positives + (owner >= 0).sum(), differing + differs.sum()
            weighty += (differs & ((weight > 0) | (owner < 0))).sum()
    print(
        f"{positives:,} positives; {differing:,} points differ, {weighty:,} of them with any weight"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "0", "YOLO_CONFIG_DIR": scratch}
        if sys.argv[1:]:
            compare(*sys.argv[1:])
        else:
            found = [theirs(*made_up(seed), SIZE) for seed in range(SCENES)]
            owners, weights = map(np.array, zip(*found, strict=True))
            np.savez_compressed(RECORDED, owners=owners.astype(np.int8), weighty=weights > 0)

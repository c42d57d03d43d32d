"""Where things like the labelled ones are: a small head on frozen patch features.

The head knows no classes. For each patch it says how near the centre of an object is, and gives
that object's box. Each picture is searched by a head that was fitted on the other folds.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import cv2
import numpy as np

from inspector.common.parallel import Progress
from inspector.datasets import Dataset
from inspector.embeddings.features import Features
from inspector.embeddings.folds import folds_of
from inspector.embeddings.vectors import Basis, sample_of
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints

_FOLDS = 3
_MOST_PICTURES = 900  # to fit on, which bounds the memory at about 400 MB
_CHANNELS, _NEIGHBOUR_CHANNELS = 128, 32  # principal components of a patch, and of each around it
_WIDTH = 192
_STEPS, _BATCH, _LEARNING_RATE = 900, 384, 8e-3
_SPREAD = 1 / 6  # of a box's side: the deviation of the heat around its centre
_LEAST_SPREAD = 0.5  # patches
_NEAR = 0.1  # the heat from which a patch learns its object's box
_LEAST_CONFIDENCE = 0.08
_SAME_OBJECT_IOU = 0.4
_MOST_A_PICTURE = 300  # boxes that are weighed against each other


class Detections(NamedTuple):
    image_of: Ints  # (P,)
    boxes: Floats  # (P, 4) px
    confidence: Floats  # (P,) from 0 to 1


def detect(
    features: Features, images: Ints, objects: Bools, groups: Ints, progress: Progress | None
) -> Detections:
    """Search `images` for things like `objects`, an (N,) mask. Other objects teach nothing.

    `groups` (I,) gives copies of one picture the same number. There must be two groups or more.
    """
    data, folds = features.data, folds_of(groups[images], _FOLDS)
    patches = [_flat(features.grid(image))[::3] for image in sample_of(images, 100)]
    basis = Basis.fit(np.concatenate(patches), _CHANNELS, whitening=0.7)
    basis = basis._replace(axes=basis.axes / basis.project(patches[0]).std().clip(1e-6))
    studied = sample_of(np.arange(len(images)), _MOST_PICTURES)
    grids = [_padded(basis.project(features.grid(image))) for image in images[studied]]
    targets = np.concatenate(
        [
            _flat(_targets(data, image, objects, grid))
            for image, grid in zip(images[studied], grids, strict=True)
        ]
    )
    counts = [grid.shape[0] * grid.shape[1] for grid in grids]
    row_lengths = np.repeat([grid.shape[1] for grid in grids], counts)
    table = np.concatenate([_flat(grid) for grid in grids])
    del grids
    found = []
    for fold in np.unique(folds):
        is_taught = (np.repeat(folds[studied], counts) != fold) & (targets[:, 0] >= 0)
        head = _fitted_head(table, row_lengths, targets, np.flatnonzero(is_taught))
        for image in images[folds == fold]:
            grid = _padded(basis.project(features.grid(image)))
            corners, confidence = _search(head, grid, data.sizes[image])
            found.append((np.full(len(corners), image), corners, confidence))
            if progress:
                progress(len(found), len(images))
    return Detections(*map(np.concatenate, zip(*found, strict=True)))


def _flat(grid: Floats) -> Floats:
    return grid.reshape(-1, grid.shape[-1])


def _padded(grid: Floats) -> Floats:
    """A grid within a rim of zeros, so that each of its patches has eight neighbours."""
    return np.pad(grid.astype(np.float16), ((1, 1), (1, 1), (0, 0)))


def _centres(columns: int, rows: int) -> Floats:
    """(rows × columns, 2) the x and y of each patch's centre, in patches."""
    return _flat(np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), axis=-1) + 0.5)


def _targets(data: Dataset, image: int, objects: Bools, grid: Floats) -> Floats:
    """(rows, columns, 5) for a padded grid: heat, the way to the centre, and the log sides.

    The heat is −1 where a patch teaches nothing: in the rim, and on objects that do not count.
    """
    shape = np.array(grid.shape[1::-1]) - 2
    centres, rows = _centres(*shape), data.rows_of(np.array([image]))[0]
    size = data.sizes[image]
    corners = boxes.clip(data.boxes[rows], size) * np.tile(shape / size, 2)
    targets = np.zeros((len(centres), 5), np.float32)
    if len(counted := corners[objects[rows]]):
        sides, offsets = boxes.sides(counted), boxes.centers(counted) - centres[:, None]
        distances = ((offsets / np.maximum(sides * _SPREAD, _LEAST_SPREAD)) ** 2).sum(axis=2)
        heat = np.exp((distances.min(axis=0) - distances) / 2)  # 1 at each object's nearest patch
        nearest = heat.argmax(axis=1)
        targets[:, 0] = heat.max(axis=1)
        targets[:, 1:3] = offsets[np.arange(len(centres)), nearest] / sides[nearest].clip(1)
        targets[:, 3:] = np.log(sides[nearest])
    regions = corners[~objects[rows]]
    inside = (regions[:, :2] <= centres[:, None]) & (centres[:, None] <= regions[:, 2:])
    targets[inside.all(axis=2).any(axis=1) & (targets[:, 0] < _NEAR), 0] = -1
    unpadded = targets.reshape(shape[1], shape[0], 5)
    return np.pad(unpadded, ((1, 1), (1, 1), (0, 0)), constant_values=-1)


def _inputs(table: Any, patches: Ints, row_lengths: Ints | int) -> Any:
    """A tensor with a row for each of `patches`: its features, and the first of its neighbours'."""
    import torch

    down, across = np.delete(np.mgrid[-1:2, -1:2].reshape(2, 9), 4, axis=1)
    around = patches[:, None] + np.reshape(row_lengths, (-1, 1)) * down + across
    neighbours = table[around, :_NEIGHBOUR_CHANNELS].reshape(len(patches), -1)
    return torch.from_numpy(np.hstack([table[patches], neighbours])).float()


def _fitted_head(table: Floats, row_lengths: Ints, targets: Floats, taught: Ints) -> Any:
    """Fit a head to the `taught` rows of `table` (patches, channels) and `targets` (patches, 5)."""
    import torch
    from torch import nn

    rng = np.random.default_rng(0)
    # Most patches are plain background, so a third of each batch is drawn from near the centres.
    near = taught[targets[taught, 0] >= _NEAR]
    near = near if len(near) else taught
    channels = table.shape[1] + 8 * min(table.shape[1], _NEIGHBOUR_CHANNELS)
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        head = nn.Sequential(
            *(nn.Linear(channels, _WIDTH), nn.GELU()),
            *(nn.Linear(_WIDTH, _WIDTH // 2), nn.GELU()),
            nn.Linear(_WIDTH // 2, 5),
        )
        optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.3, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, _STEPS)
        for _ in range(_STEPS):
            patches = np.r_[rng.choice(near, _BATCH // 3), rng.choice(taught, _BATCH * 2 // 3)]
            wanted = torch.from_numpy(targets[patches])
            output, heat = head(_inputs(table, patches, row_lengths[patches])), wanted[:, 0]
            misfit = (output[:, 1:] - wanted[:, 1:]).abs().sum(dim=1)
            loss = nn.functional.binary_cross_entropy_with_logits(output[:, 0], heat)
            loss = loss + (misfit * heat * (heat >= _NEAR)).mean()
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
            optimizer.step()
            schedule.step()
    return head.requires_grad_(False)


def _search(head: Any, grid: Floats, size: Ints) -> tuple[Floats, Floats]:
    """(P, 4) boxes in the pixels of a picture of `size` (W, H), and (P,) their confidence."""
    shape = np.array(grid.shape[1::-1]) - 2
    patches = np.arange(grid.shape[0] * grid.shape[1]).reshape(grid.shape[:2])[1:-1, 1:-1].ravel()
    output = head(_inputs(_flat(grid), patches, grid.shape[1]))
    heat, output = output[:, 0].sigmoid().numpy().astype(float), output.numpy().astype(float)
    warm = np.argsort(-heat)[: min((heat >= _LEAST_CONFIDENCE).sum(), _MOST_A_PICTURE)]
    sides = np.exp(output[warm, 3:].clip(-4, 6))
    centres = _centres(*shape)[warm] + output[warm, 1:3] * sides.clip(1)
    corners = boxes.clip(boxes.from_centers(centres, sides) * np.tile(size / shape, 2), size)
    heat, rectangles = heat[warm], np.hstack([corners[:, :2], boxes.sides(corners)])
    kept = np.array(cv2.dnn.NMSBoxes(rectangles.tolist(), heat.tolist(), 0, _SAME_OBJECT_IOU), int)
    kept = kept[boxes.sides(corners[kept]).min(axis=1) >= 1]
    # The patches that agree on an object place its box better together than the warmest alone.
    votes = (boxes.iou(corners[kept, None], corners) > 0.5) * heat**2
    return votes @ corners / votes.sum(axis=1, keepdims=True), heat[kept]

"""How well the shapes that a sample's targets decode to agree with its labels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from inspector.components.encoder import Shapes
from inspector.components.labelmaps import object_mask
from inspector.pipeline.chunk import Chunk
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats
from inspector.structures.keypoints import Keypoints
from inspector.structures.polygons import Polygons
from inspector.structures.rotated import corners_of
from inspector.targets.keypoints import in_view
from inspector.targets.text_polygons import full_outlines, ring_iou

_SAME = 0.95  # IoU
_SAME_POLYGON = 0.7  # a text detector's polygon only ever approximates the label


@dataclass(frozen=True, kw_only=True)
class Decoded(Shapes):
    """K decoded shapes, beside the N objects that reached the encoder.

    Masks are compared with masks, polygons with polygons and boxes with boxes. A rotation enlarges
    a label's box, so the overlap of boxes would say nothing about a mask.
    """

    ious: Floats  # (N, K)
    same: Bools  # (N, K) whether the shape gives that object's outline back


def compared(chunk: Chunk, position: int, name: str, shapes: Shapes) -> Decoded:
    """`shapes`, decoded by the encoder `name`, beside the objects of the sample at `position`."""
    scenes, span = chunk.survivors, chunk.survivors.span(position)
    objects, corners = scenes.objects.take(np.arange(span.start, span.stop)), shapes.boxes
    ious = boxes.iou(objects.boxes[:, None], corners.astype(np.float64))
    if shapes.keypoints is not None and objects.keypoints is not None:
        ious = _shared_points(in_view(scenes, np.arange(span.start, span.stop)), shapes.keypoints)
        same = ious == 1
    elif shapes.masks is not None:
        ious = _mask_ious(chunk, position, name, shapes)
        same = ious >= _SAME
    elif shapes.polygons is not None:
        label, shape = ious.nonzero()
        if chunk.recipe.encoders[name].needs_corners and objects.rotated is not None:
            labels = Polygons.of_rings(corners_of(objects.rotated.rectangles()))
        else:
            labels = full_outlines(objects)
        rings = labels.take(label), Polygons.of_rings(shapes.polygons[shape])
        ious[label, shape] = np.nan_to_num(ring_iou(*rings, scenes.size[objects.scene[label]]))
        same = ious >= _SAME_POLYGON
    else:
        same = (ious >= _SAME) | (np.abs(objects.boxes[:, None] - corners).max(axis=2) <= 1)
    return Decoded(**vars(shapes), ious=ious, same=same)


def _shared_points(labels: Keypoints, decoded: Floats) -> Floats:
    """(N, K) the share of the keypoints, of either side, that agree to within a pixel."""
    ious = np.zeros((len(labels.marks), len(decoded)))
    for row, points, labelled in zip(ious, labels.points, labels.labelled, strict=True):
        near = np.abs(decoded[..., :2] - points).max(axis=2, initial=0) <= 1
        found = decoded[..., 2] > 0
        row[:] = (near & found & labelled).sum(axis=1) / (found | labelled).sum(axis=1)
    return ious


def _mask_ious(chunk: Chunk, position: int, name: str, shapes: Shapes) -> Floats:
    assert shapes.masks is not None
    scenes, span = chunk.survivors, chunk.survivors.span(position)
    labels = chunk.recipe.encoders[name].label_masks(scenes, position, chunk.context(name))
    if labels is None:
        labels = (object_mask(scenes, at, chunk.data) for at in range(span.start, span.stop))
    areas = np.array([np.count_nonzero(mask) for mask in shapes.masks])
    ious = np.zeros((span.stop - span.start, len(areas)))
    for row, label in zip(ious, labels, strict=True):
        ys, xs = label.nonzero()
        inside = (ys < shapes.masks.shape[1]) & (xs < shapes.masks.shape[2])
        shared = np.count_nonzero(shapes.masks[:, ys[inside], xs[inside]], axis=1)
        row[:] = shared / np.maximum(len(ys) + areas - shared, 1)
    return ious

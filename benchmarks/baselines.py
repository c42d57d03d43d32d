"""Anchor targets the way the origins make them: cached anchors and a full IoU matrix."""

from __future__ import annotations

import numpy as np
from pycocotools import mask as coco

from inspector.components.encoder import Size
from inspector.structures import boxes as geometry
from inspector.structures.arrays import Array, Arrays, Floats
from inspector.targets.detectors.ssd import SsdEncode
from inspector.targets.detectors.tensorpack_rpn import RpnFpn, RpnSingle


class DenseRpn:
    """tensorpack's method, with its C routine for the matrix. `dense(boxes, width, height)`."""

    def __init__(self, encoder: RpnFpn | RpnSingle) -> None:
        levels = encoder.levels(Size(1, 1))
        corners = [level.boxes_at(*np.indices(level.shape)).reshape(-1, 4) for level in levels]
        self.anchors = np.concatenate(corners).astype(np.float32)
        self.encoder, self.rng = encoder, np.random.default_rng(0)

    def __call__(self, boxes: Floats, width: int, height: int) -> tuple[Array, Array]:
        """The labels (D,) and the matched boxes (D, 4) of all levels' anchors."""
        encoder, boxes = self.encoder, boxes.astype(np.float32)
        x1, y1, x2, y2 = self.anchors.T
        inside = np.flatnonzero((x1 >= 0) & (y1 >= 0) & (x2 <= width) & (y2 <= height))
        labels = np.zeros(len(inside), np.int32)
        matched = np.zeros((len(inside), 4), np.float32)
        if len(boxes):
            iou = self.matrix(self.anchors[inside], boxes)
            owner = iou.argmax(axis=1)
            highest, top = iou[np.arange(len(iou)), owner], iou.max(axis=0)
            labels[highest >= encoder.neg_thresh] = -1
            labels[highest >= encoder.pos_thresh] = 1
            labels[np.nonzero(iou == np.where(top > 0, top, -1))[0]] = 1
            if encoder.sampling:
                self._thin(labels, 1, int(encoder.quota * encoder.fg_fraction))
            positive = np.flatnonzero(labels == 1)
            matched[positive] = boxes[owner[positive]]
        if encoder.sampling:
            self._thin(labels, 0, encoder.quota - np.count_nonzero(labels == 1))

        all_labels = np.full(len(self.anchors), -1, np.int32)
        all_boxes = np.zeros(self.anchors.shape, np.float32)
        all_labels[inside], all_boxes[inside] = labels, matched
        return all_labels, all_boxes

    @staticmethod
    def matrix(anchors: Floats, boxes: Floats) -> Floats:
        xywh = (np.hstack([b[:, :2], geometry.sides(b)]).astype(float) for b in (anchors, boxes))
        return coco.iou(*xywh, np.zeros(len(boxes), np.uint8)).astype(np.float32)

    def _thin(self, labels: Array, label: int, most: int) -> None:
        having = np.flatnonzero(labels == label)
        if len(having) > most:
            labels[self.rng.choice(having, len(having) - most, replace=False)] = -1


class DenseSsd:
    """The corrected SSD rule on the full matrix. `dense(boxes, classes)`, with boxes in 0..1."""

    def __init__(self, encoder: SsdEncode) -> None:
        self.sized, self.corners = encoder.default_boxes
        self.threshold = encoder.match_thresh

    def __call__(self, boxes: Floats, classes: Array) -> Arrays:
        boxes = boxes.astype(np.float32)
        iou = geometry.iou(boxes[:, None], self.corners)
        owner = np.where(iou.max(axis=0) > self.threshold, iou.argmax(axis=0), -1)
        best = iou.argmax(axis=1)
        top = iou[np.arange(len(iou)), best]
        while top[first := top.argmax()] > 0:
            taken = best[first]
            owner[taken], iou[:, taken], top[first], best[first] = first, 0, 0, -1
            for other in np.flatnonzero(best == taken):
                best[other] = iou[other].argmax()
                top[other] = iou[other, best[other]]

        positive = np.flatnonzero(owner >= 0)
        matched, default = boxes[owner[positive]], self.sized[positive]
        loc, label = np.zeros(self.sized.shape, np.float32), np.zeros(len(owner), np.int32)
        loc[positive, :2] = (geometry.centers(matched) - default[:, :2]) / (0.1 * default[:, 2:])
        loc[positive, 2:] = np.log(geometry.sides(matched) / default[:, 2:]) / 0.2
        label[positive] = classes[owner[positive]]
        return {"loc": loc, "label": label, "num_match": np.array([len(positive)], np.int32)}

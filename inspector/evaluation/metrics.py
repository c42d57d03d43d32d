"""Computes COCO's metrics and precision-recall curves with hotcoco, a Rust port of pycocotools."""

from __future__ import annotations

import json
from typing import Any, NamedTuple

import hotcoco
import numpy as np

from inspector.components.trainer import trainers
from inspector.datasets import Dataset
from inspector.evaluation.predictions import PredictionError
from inspector.evaluation.scope import Scope, Side
from inspector.structures import boxes, rectangles
from inspector.structures.arrays import Array, Floats, Ints
from inspector.structures.masks import encode_rle
from inspector.structures.polygons import ShapeKind

_DIGITS = 9  # rounding to this restores a side as written, which x2 − x1 misses slightly
_REGIONS = ShapeKind.POLYGON, ShapeKind.MASK


class KeypointRule(NamedTuple):
    """The constants of object keypoint similarity (OKS)."""

    sigmas: list[float]  # each keypoint's tolerance
    areas: Floats  # (N,) each labelled object's area in px²


class Measured(NamedTuple):
    metrics: dict[str, float]  # −1 where no object is of that size, as in pycocotools
    # The remaining fields are for boxes, and hold −1 for a class without objects.
    class_ap: Floats  # (classes,) the mean over the IoUs from 0.5 to 0.95
    precision: Floats  # (101, classes) at an IoU of 0.5 and 101 recalls
    scores: Floats  # (101, classes) the threshold that gives that recall


def _has_masks(scope: Scope) -> bool:
    has_sizes = bool(scope.labels.source.sizes[scope.images].all())
    sides = scope.labels, scope.found
    return has_sizes and all(np.isin(side.source.kinds, _REGIONS).any() for side in sides)


def has_keypoints(scope: Scope) -> bool:
    return bool(scope.labels.source.max_keypoints and scope.found.source.keypoint_counts.any())


def measure(scope: Scope, keypoint_rule: KeypointRule) -> Measured:
    """Compute COCO's metrics. Those for masks and keypoints have a prefix, as in `mask_AP`."""
    main = _evaluated(scope, "obb" if scope.rotated else "bbox")
    metrics = _results(main)
    if _has_masks(scope):
        metrics |= _results(_evaluated(scope, "segm"), "mask_")
    if has_keypoints(scope):
        metrics |= _results(_evaluated(scope, "keypoints", keypoint_rule), "keypoint_")
    curves = main.eval
    assert curves is not None
    precision, scores = (curves[key][..., 0, -1] for key in ("precision", "scores"))
    return Measured(metrics, precision.mean(axis=(0, 1)), precision[0], scores[0])


def _run_lengths(source: Dataset, rows: Ints, data: Dataset) -> list[dict[str, Any]]:
    """Run-length encode the masks at `rows` of `source`, which is `data` or its predictions."""
    masks = []
    for row, text in zip(rows.tolist(), source.shape_texts(rows), strict=True):
        # Predicted masks were validated when they were read, so only those can be passed on
        # unchanged.
        is_checked = source is not data and source.kinds[row] == ShapeKind.MASK
        rle = json.loads(text) if is_checked else {}
        if rle.get("size") != data.sizes[source.image_of[row], ::-1].tolist():
            rle = encode_rle(source.mask(row))
        masks.append(rle)
    return masks


def poses(source: Dataset, rows: Ints, data: Dataset) -> Floats:
    """(len(rows), K, 3) the keypoints at `rows` of `source`, padded to the K of `data`."""
    if (counts := source.keypoint_counts[rows]).max(initial=0) > data.max_keypoints:
        raise PredictionError(
            f"a prediction has {counts.max()} keypoints, and the labels have {data.max_keypoints}"
        )
    points = source.keypoints_of(rows)[:, : data.max_keypoints]
    return np.pad(points, ((0, 0), (0, data.max_keypoints - points.shape[1]), (0, 0)))


def _evaluated(scope: Scope, kind: str, rule: KeypointRule | None = None) -> hotcoco.COCOeval:
    """Run COCO's evaluation. `kind` is its type of IoU, and keypoints also need a `rule`."""
    labels, found, data = scope.labels, scope.found, scope.labels.source
    # COCO breaks ties between scores by image id, so the new ids must keep the order of the old.
    ranks = data.images["id"].take(scope.images).rank().to_numpy()
    images = scope.images[np.argsort(ranks, kind="stable")]
    ids = np.full(len(data), -1)
    ids[images] = np.arange(len(images))
    label_rows, found_rows = np.flatnonzero(labels.counted), np.flatnonzero(found.counted)
    if kind == "segm":  # a class of lines or points has no pixels to compare
        outlined = labels.classes[np.isin(data.kinds, _REGIONS)]
        label_rows = label_rows[np.isin(labels.classes[label_rows], outlined)]
    if rule:
        found_rows = found_rows[poses(found.source, found_rows, data)[..., 2].any(axis=1)]
    header = {
        "images": [
            {"id": number, "width": width, "height": height}
            for number, (width, height) in enumerate(data.sizes[images].tolist())
        ],
        "categories": [
            {"id": number, "name": str(number)} for number in range(len(scope.class_names))
        ],
    }

    def as_coco(side: Side, rows: Ints, **columns: Array) -> hotcoco.COCO:
        columns |= {
            "id": np.arange(len(rows)) + 1,
            "image_id": ids[side.image_of[rows]],
            "category_id": side.classes[rows],
            "bbox": _xywh(side.boxes[rows]),
        }
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        records = [dict(zip(columns, row, strict=True)) for row in values]
        if kind != "bbox":
            for record, shape in zip(records, _shapes(kind, side, rows, data), strict=True):
                record.update(shape)
        return hotcoco.COCO(header | {"annotations": records})

    areas, is_crowd = rule.areas if rule else data.area, (data.crowd | data.ignore).astype(int)
    truth = as_coco(labels, label_rows, area=areas[label_rows], iscrowd=is_crowd[label_rows])
    owners, classes = ids[found.image_of[found_rows]], found.classes[found_rows]
    scores = found.source.score[found_rows]
    if kind == "bbox":  # there may be millions, and one array is far quicker than their records
        boxes_found = _xywh(found.boxes[found_rows])
        results = truth.load_res(np.column_stack([owners, boxes_found, scores, classes]))
    else:
        areas = found.source.area[found_rows].round(_DIGITS)
        results = as_coco(found, found_rows, area=areas, score=scores)
    evaluation = hotcoco.COCOeval(truth, results, kind)
    if rule:
        evaluation.params.kpt_oks_sigmas = rule.sigmas
    # COCO caps the predictions per class and image. Raise the cap, so that dense images count in
    # full.
    *lesser, cap = evaluation.params.max_dets
    counts = np.unique(owners * len(scope.class_names) + classes, return_counts=True)[1]
    evaluation.params.max_dets = [*lesser, max(cap, int(counts.max(initial=0)))]
    evaluation.evaluate()
    return evaluation


def _results(evaluation: hotcoco.COCOeval, prefix: str = "") -> dict[str, float]:
    evaluation.accumulate()
    evaluation.summary_lines()  # `summarize` would print them
    at_cap = f"AR{evaluation.params.max_dets[-1]}"  # is reported under COCO's name, AR100
    return {
        prefix + ("AR100" if name == at_cap else name): value
        for name, value in evaluation.get_results().items()
    }


def _xywh(corners: Floats) -> Floats:
    return np.hstack([corners[:, :2], boxes.sides(corners).round(_DIGITS)])


def _shapes(kind: str, side: Side, rows: Ints, data: Dataset) -> list[dict[str, Any]]:
    """The keys that COCO's records need beyond their boxes, for that type of IoU."""
    if kind == "segm":
        return [{"segmentation": rle} for rle in _run_lengths(side.source, rows, data)]
    if kind == "keypoints":
        return [
            {"keypoints": pose.ravel().tolist(), "num_keypoints": np.count_nonzero(pose[:, 2])}
            for pose in poses(side.source, rows, data)
        ]
    corners = side.source.corners_of(rows)
    sides, degrees = rectangles.measure(corners)
    numbers = np.column_stack([corners.mean(axis=1), sides, np.radians(degrees)])
    return [{"obb": box} for box in numbers.tolist()]


def keypoint_rule(data: Dataset) -> KeypointRule:
    """The constants of OKS: a trainer's if the dataset is in its format, and otherwise COCO's."""
    rules = (trainer.keypoint_rule(data) for trainer in trainers())
    return next(filter(None, rules), KeypointRule(usual_sigmas(data.max_keypoints), data.area))


def usual_sigmas(count: int) -> list[float]:
    """COCO's tolerances for a skeleton of 17 points, and equal ones for any other."""
    of_coco = list(hotcoco.Params("keypoints").kpt_oks_sigmas)
    return of_coco if count == len(of_coco) else [1 / max(count, 1)] * count

"""Loaders with albumentations."""

from __future__ import annotations

from functools import partial

import albumentations as A
import cv2
import numpy as np

from benchmarks.loaders import Case, record_of
from benchmarks.loaders.by_hand import as_xywh


class Composed:
    """`stale` names what is taken from before the transform, and not from its result."""

    def __init__(
        self, data, steps, *, kind="", format="pascal_voc", given=np.copy, stale=(), **rules
    ):
        self.data, self.kind, self.given, self.stale = data, kind, given, stale
        points = A.KeypointParams("xy", remove_invisible=False) if kind == "poses" else None
        boxes = A.BboxParams(format, ["labels"], clip=True, filter_invalid_bboxes=True, **rules)
        self.transform = A.Compose(steps, bbox_params=boxes, keypoint_params=points, seed=0)

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        record = record_of(self.data, index, self.kind == "map", self.kind == "poses")
        record["bboxes"] = self.given(record.pop("boxes"))
        if self.kind == "map":
            classes = record.pop("masks") * (record["labels"][:, None, None] + 1)
            record["mask"] = classes.max(axis=0, initial=0).astype(np.uint8)
        if self.kind == "poses":
            record["keypoints"] = record["keypoints"][..., :2].reshape(-1, 2)
        return self.transform(**record) | {key: record[key] for key in self.stale}


def case(name, steps, *expected, box_format="xyxy", **options):
    data = "poses" if options.get("kind") == "poses" else "objects"
    make = partial(Composed, steps=steps, **options)
    return Case(name, make, *expected, data=data, box_format=box_format)


FLIP = A.HorizontalFlip()
BOXED = [A.LongestMaxSize(448), A.PadIfNeeded(448, 448)]
CROP = [A.RandomResizedCrop((416, 416), scale=(0.3, 1)), FLIP]
COLOURS = [A.RandomBrightnessContrast(), A.HueSaturationValue(), A.CLAHE(), A.ToGray(p=0.1)]
HARSH = [A.GaussNoise((0.02, 0.08)), A.MotionBlur(7), A.ImageCompression(quality_range=(30, 70))]
REFLECTED = A.Affine((0.7, 1.2), 0.1, rotate=(-30, 30), border_mode=cv2.BORDER_REFLECT_101, p=1)
# fmt: off
CASES = [
    case("crop and colours, half visible", [*CROP, *COLOURS, A.Normalize()],
         min_visibility=0.5, min_area=256),
    case("reflected borders", [*BOXED, REFLECTED], min_visibility=0.2),
    case("noise, blur and holes, COCO's format", [*BOXED, *HARSH, A.CoarseDropout((2, 6))],
         format="coco", given=as_xywh, box_format="xywh"),
    case("quarter turns and a class map", [*BOXED, A.D4()], kind="map"),
    case("rotation by ellipses, perspective",
         [A.Rotate(40, rotate_method="ellipse", p=1), A.Perspective(), *BOXED]),
    case("elastic and grid warps", [*BOXED, A.ElasticTransform(120, 12), A.GridDistortion()]),
    case("keypoints", [*BOXED, A.Affine((0.8, 1.2), rotate=(-20, 20), p=1)], kind="poses"),
    case("COCO's boxes as pascal_voc", [FLIP, *BOXED], "wrong-box-format", "xywh",
         "YonghaoHe/LFD-A-Light-and-Fast-Detector#46", given=as_xywh),
    case("min_area far too large", [FLIP, *BOXED], "missing-object", "area", min_area=900),
    case("Normalize after ToFloat", [*BOXED, A.ToFloat(), A.Normalize()], "wrong-pixel-range"),
    case("boxes from before the transform", CROP, "misaligned-boxes", "",
         stale=["bboxes", "labels"]),
    case("labels from before the transform", CROP, "wrong-class", "labels",
         "albumentations-team/albumentations#1999", stale=["labels"]),
    case("mask from before the transform", [A.D4()], "misaligned-masks", "", kind="map",
         stale=["mask"]),
    case("HorizontalFlip on poses", [*BOXED, FLIP], "unswapped-keypoints", "left",
         "luxonis/luxonis-ml#312", kind="poses"),
]
# fmt: on

"""Loaders in plain OpenCV and NumPy. A step takes a record and a generator, and gives a record."""

from __future__ import annotations

from functools import partial

import cv2
import numpy as np

from benchmarks.loaders import Case, record_of

SIDE = 416
COCO_MIRROR = [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
PER_OBJECT = "boxes", "labels", "masks", "keypoints"


class Handmade:
    def __init__(self, data, steps, *, masks=False, poses=False, labels_from=0, reseeds=False):
        self.data, self.steps, self.labels_from, self.reseeds = data, steps, labels_from, reseeds
        self.read = partial(record_of, data, masks=masks, poses=poses)
        self.epoch = 0

    def __len__(self):
        return len(self.data)

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __getitem__(self, index):
        rng = np.random.default_rng([index, 0 if self.reseeds else self.epoch])
        record = self.read(index)
        if self.labels_from:
            record = self.read((index + self.labels_from) % len(self)) | {"image": record["image"]}
        for step in self.steps:
            record = step(record | {"loader": self}, rng)
        return {key: value for key, value in record.items() if key != "loader"}


class Stored:
    """A loader that keeps each image's boxes, and whose `step` changes them where they are kept."""

    def __init__(self, data, step):
        self.data, self.step, self.rng = data, step, np.random.default_rng(0)
        self.boxes = [record_of(data, index)["boxes"] for index in range(len(data))]

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        record = self.step(record_of(self.data, index) | {"boxes": self.boxes[index]}, self.rng)
        self.boxes[index][:] = record["boxes"]
        return record


def size_of(record):
    return np.array(record["image"].shape[1::-1])


def moved(record, matrix, size, *, only=PER_OBJECT, labels_by=None, corners=4):
    """Move a record by a (2, 3) map. `labels_by` is another map for the labels, of which `only`
    some move.
    """
    size, label_map = tuple(map(int, size)), matrix if labels_by is None else labels_by

    def warp(pixels, by, method):
        shift = by[:, :2] @ [0.5, 0.5] - 0.5
        return cv2.warpAffine(pixels, by + np.c_[np.zeros((2, 2)), shift], size, flags=method)

    def points(values):
        return values @ label_map[:, :2].T + label_map[:, 2]

    record = record | {"image": warp(record["image"], matrix, cv2.INTER_LINEAR)}
    if "boxes" in only:
        ends = points(record["boxes"][:, [[0, 1], [2, 3], [2, 1], [0, 3]][:corners]])
        record["boxes"] = np.hstack([ends.min(axis=1), ends.max(axis=1)])
    if "masks" in record:
        by = label_map if "masks" in only else np.eye(2, 3)
        masks = [warp(mask, by, cv2.INTER_NEAREST) for mask in record["masks"]]
        record["masks"] = np.array(masks, np.uint8).reshape(-1, *size[::-1])
    if "keypoints" in record and "keypoints" in only:
        poses = record["keypoints"]
        record["keypoints"] = np.dstack([points(poses[..., :2]), poses[..., 2]])
    return record


def scaling(factors, shift=(0, 0)):
    return np.c_[np.diag(np.broadcast_to(factors, 2)), shift].astype(float)


def stretch(record, rng, swap=False, **options):
    factors = SIDE / size_of(record)
    by = scaling(factors[::-1]) if swap else None
    return moved(record, scaling(factors), (SIDE, SIDE), labels_by=by, **options)


def letterbox(record, rng, padding=1):
    zoom = SIDE / size_of(record).max()
    pad = (SIDE - size_of(record) * zoom) // 2
    return moved(record, scaling(zoom, pad), (SIDE, SIDE), labels_by=scaling(zoom, pad * padding))


def flip(record, rng, axis=0, pairs=COCO_MIRROR, then=lambda record: record, **options):
    if rng.random() < 0.5:
        return record
    size, along = size_of(record), np.arange(2) == axis
    record = moved(record, scaling(1 - 2 * along, size * along), size, **options)
    if "keypoints" in record and pairs:
        record["keypoints"] = record["keypoints"][:, pairs]
    return then(record)


def rotate(record, rng, sign=1, **options):
    size, angle = size_of(record), rng.uniform(-35, 35)
    matrix, label_map = (
        cv2.getRotationMatrix2D(tuple(size / 2), a, 1) for a in (angle, sign * angle)
    )
    return moved(record, matrix, size, labels_by=label_map, **options)


def crop(record, rng, share=0.65, **options):
    size = size_of(record)
    kept = (size * share).astype(int)
    return moved(record, scaling(1, -rng.integers(size - kept + 1)), kept, **options)


def clip(record, rng):
    return record | {"boxes": record["boxes"].clip(0, np.tile(size_of(record), 2))}


def push_back(record, rng, side=4):
    """Every box gets a least size inside the picture, even if its object is gone."""
    size = size_of(record)
    first = record["boxes"][:, :2].clip(0, size - side)
    return record | {"boxes": np.hstack([first, record["boxes"][:, 2:].clip(first + side, size)])}


def slide_in(record, rng):
    boxes = record["boxes"]
    by = (-boxes[:, :2]).clip(0) - (boxes[:, 2:] - size_of(record)).clip(0)
    return record | {"boxes": boxes + np.tile(by, 2)}


def keep(record, chosen, only=PER_OBJECT):
    return record | {key: record[key][chosen] for key in only if key in record}


def tidy(record, rng, side=2, **options):
    record = clip(record, rng)
    sides = record["boxes"][:, 2:] - record["boxes"][:, :2]
    return keep(record, sides.min(axis=1) >= side, **options)


def mosaic(record, rng, forgets=False):
    """Four images at half size. A loader that `forgets` leaves the fourth's labels unmoved."""
    loader, half = record["loader"], SIDE // 2
    others = [loader.read(index) for index in rng.integers(len(loader), size=3)]
    tiles = []
    for place, part in zip([(0, 0), (1, 0), (0, 1), (1, 1)], [record, *others], strict=True):
        factors, shift = half / size_of(part), np.array(place) * half
        by = scaling(factors) if forgets and all(place) else None
        tiles.append(moved(part, scaling(factors, shift), (SIDE, SIDE), labels_by=by))
    joined = {key: np.concatenate([tile[key] for tile in tiles]) for key in ("boxes", "labels")}
    return joined | {"image": np.max([tile["image"] for tile in tiles], axis=0)}


def mixup(record, rng):
    other = stretch(record["loader"].read(rng.integers(len(record["loader"]))), rng)
    share = rng.beta(0.5, 0.5)
    joined = {key: np.concatenate([record[key], other[key]]) for key in ("boxes", "labels")}
    return joined | {"image": cv2.addWeighted(record["image"], share, other["image"], 1 - share, 0)}


def as_label_map(record, rng, method=cv2.INTER_NEAREST):
    classes = (record["masks"] * (record["labels"][:, None, None] + 1)).max(axis=0, initial=0)
    return {
        "image": cv2.resize(record["image"], (SIDE, SIDE)),
        "mask": cv2.resize(classes.astype(np.uint8), (SIDE, SIDE), interpolation=method),
    }


def normalize(record, rng):
    image = (record["image"] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return record | {"image": image.transpose(2, 0, 1).astype(np.float32)}


def change(key, how):
    """A step that rewrites one array."""
    return lambda record, rng=None: record | {key: how(record[key])}


def reshaped(image):
    return image.reshape(3, *image.shape[:2])


def as_yolo_rows(record, rng):
    """The class, and then the centre and the sides as fractions."""
    first, last = np.split(record["boxes"] / np.tile(size_of(record), 2), 2, axis=1)
    return {
        "image": record["image"],
        "boxes": np.c_[record["labels"], (first + last) / 2, last - first],
    }


def as_xywh(boxes):
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def as_xyxy(boxes):
    return np.hstack([boxes[:, :2], boxes[:, 2:] + boxes[:, :2]])


def case(name, steps, *expected, data="objects", box_format="xyxy", **options):
    make = partial(Handmade, steps=steps, poses=data == "poses", **options)
    return Case(name, make, *expected, data=data, box_format=box_format)


BOXES, MASKS, POSES = "misaligned-boxes", "misaligned-masks", "misaligned-keypoints"
USUAL = [flip, letterbox]
CROPPED = [flip, crop, tidy, letterbox]
# fmt: off
CASES = [
    case("letterbox and flip", [*USUAL, normalize]),
    case("rotation, crop, whole pixels, classes from 1",
         [rotate, *CROPPED, change("boxes", np.floor), change("labels", lambda ids: ids + 1)]),
    case("two rotations", [rotate, rotate, tidy, letterbox]),
    case("BGR, xywh",
         [*USUAL, change("image", lambda image: image[..., ::-1]), change("boxes", as_xywh)],
         box_format="xywh"),
    case("mosaic", [mosaic, flip]),
    case("mixup", [stretch, mixup]),
    case("masks", CROPPED, masks=True),
    case("class map", [flip, as_label_map], masks=True),
    case("poses", CROPPED, data="poses"),
    case("YOLO's rows, with the class first", [*CROPPED, as_yolo_rows]),
    Case("stored boxes scaled in place", partial(Stored, step=stretch), BOXES, "in place",
         "open-mmlab/mmdetection#1229"),
    Case("stored boxes flipped in place", partial(Stored, step=flip), BOXES, "in place"),
    case("divided by 255 twice", [*USUAL, change("image", lambda image: image / 255), normalize],
         "wrong-pixel-range", "twice"),
    case("never divided by 255", [*USUAL, change("image", lambda image: image * 255.0), normalize],
         "wrong-pixel-range", "first", "toandaominh1997/EfficientDet.Pytorch#137"),
    case("normalized twice", [*USUAL, normalize, change("image", lambda x: (x - 0.45) / 0.225)],
         "wrong-pixel-range", "twice"),
    case("reshape for permute", [*USUAL, change("image", reshaped)], "scrambled-pixels", "permute"),
    case("cropped boxes pushed back", [flip, crop, push_back, letterbox],
         "phantom-object", "pushed back"),
    case("boxes slid into the crop", [flip, crop, slide_in], BOXES, "pushed back"),
    case("picture flipped alone", [partial(flip, only=()), letterbox],
         BOXES, "mirrored", "KaihuaTang/Scene-Graph-Benchmark.pytorch#92"),
    case("picture flipped vertically alone",
         [partial(flip, axis=1, only=()), crop, tidy, letterbox],
         BOXES, "top to bottom", "allenai/rslearn#47"),
    case("edges not swapped after a flip",
         [letterbox, partial(flip, then=change("boxes", lambda boxes: boxes[:, [2, 1, 0, 3]]))],
         BOXES, "inside out", "suyukun666/S2CNet#12"),
    case("padding forgotten", [flip, partial(letterbox, padding=0)],
         BOXES, "padding", "pyronear/pyro-engine#179"),
    case("padding added twice", [flip, partial(letterbox, padding=2)],
         BOXES, "padding", "roflcoopter/viseron#379"),
    case("boxes not resized", [partial(stretch, only=())], BOXES, "scaled"),
    case("width and height swapped", [partial(stretch, swap=True)], BOXES, "width and height"),
    case("boxes not cropped", [flip, partial(crop, only=()), tidy, letterbox], BOXES, "crop"),
    case("boxes not rotated", [partial(rotate, sign=0), tidy, letterbox],
         BOXES, "rotated", "keras-team/keras-cv#304"),
    case("boxes rotated the other way", [partial(rotate, sign=-1), tidy, letterbox],
         BOXES, "other way"),
    case("two corners rotated", [partial(rotate, corners=2), tidy, letterbox],
         BOXES, "two corners", "FluxML/DataAugmentation.jl#95"),
    case("rows and columns for x and y",
         [*USUAL, change("boxes", lambda boxes: boxes[:, [1, 0, 3, 2]])],
         BOXES, "swapped"),
    case("unsorted file lists", USUAL, BOXES, "another image", "HasnainRaz/SemSegPipeline#9",
         labels_from=1),
    case("one mosaic tile's offset forgotten", [partial(mosaic, forgets=True)], BOXES, "shifted"),
    case("xywh served as xyxy", [*USUAL, change("boxes", as_xywh)],
         "wrong-box-format", "xywh", "pytorch/vision#7225"),
    case("xyxy read as xywh", [change("boxes", as_xyxy), flip, letterbox],
         "wrong-box-format", "xywh", "weecology/DeepForest#1215"),
    case("fractions served as pixels", [*USUAL, change("boxes", lambda boxes: boxes / SIDE)],
         "wrong-box-format", "xyxyn"),
    case("cropped boxes kept", [flip, crop, clip, letterbox],
         "phantom-object", "cropped", "roboflow/rf-detr#825"),
    case("labels not filtered with boxes",
         [flip, crop, partial(tidy, only=["boxes"]), letterbox],
         "wrong-class", "labels", "albumentations-team/albumentations#1999"),
    case("boxes sorted without labels",
         [*USUAL, change("boxes", lambda boxes: boxes[np.argsort(boxes[:, 0])])], "wrong-class"),
    case("class 0 dropped as background",
         [*USUAL, lambda record, rng: keep(record, record["labels"] > 0)],
         "missing-object", "background"),
    case("last object skipped", [*USUAL, lambda record, rng: keep(record, slice(-1))],
         "missing-object", "last"),
    case("at most five boxes", [*USUAL, lambda record, rng: keep(record, slice(5))],
         "missing-object", "5 boxes"),
    case("masks not flipped", [partial(flip, only=["boxes"]), letterbox],
         MASKS, "mirrored", masks=True),
    case("masks not filtered with boxes",
         [flip, crop, partial(tidy, only=["boxes", "labels"]), letterbox],
         MASKS, "row by row", masks=True),
    case("class map resized bilinearly", [flip, partial(as_label_map, method=cv2.INTER_LINEAR)],
         MASKS, "nearest", "shekkizh/FCN.tensorflow#4", masks=True),
    case("keypoints not cropped", [flip, partial(crop, only=["boxes"]), tidy, letterbox],
         POSES, "shifted", data="poses"),
    case("left and right not swapped", [partial(flip, pairs=None), letterbox],
         "unswapped-keypoints", "left", "robertklee/COCO-Human-Pose#29", data="poses"),
    case("seeded by the index", CROPPED,
         "repeated-augmentation", "epoch", "xingyizhou/CenterNet#233", reseeds=True),
    case("validation images trained on", USUAL, "wrong-split", "val", data="splits"),
]
# fmt: on

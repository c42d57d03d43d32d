"""Loaders with torchvision's v2 transforms."""

from __future__ import annotations

from functools import partial

import torch
from torch.utils.data import DataLoader, Dataset
from torchvision import tv_tensors
from torchvision.transforms import v2

from benchmarks.loaders import Case, record_of


class Wrapped(Dataset):
    """`bare` names the targets that stay plain tensors, which the transforms then pass over."""

    def __init__(self, data, steps, *, masks=False, bare=(), declared="XYXY", first=1):
        self.data, self.transform = data, v2.Compose(steps)
        self.masks, self.bare, self.declared, self.first = masks, bare, declared, first

    def __len__(self):
        return len(self.data)

    def __getitem__(self, index):
        record = record_of(self.data, index, self.masks)
        image = tv_tensors.Image(torch.from_numpy(record.pop("image")).permute(2, 0, 1))
        target = {key: torch.from_numpy(value) for key, value in record.items()}
        target["labels"] += self.first
        wrap_boxes = partial(tv_tensors.BoundingBoxes, format=self.declared, dtype=torch.float32)
        wrappers = {
            "boxes": partial(wrap_boxes, canvas_size=image.shape[1:]),
            "masks": tv_tensors.Mask,
        }
        for key in target.keys() & wrappers.keys() - set(self.bare):
            target[key] = wrappers[key](target[key])
        return self.transform(image, target)


def zipped(items):
    return tuple(zip(*items, strict=True))


def batched(data, steps, **options):
    return DataLoader(Wrapped(data, steps), 4, shuffle=True, collate_fn=zipped, **options)


def reseed(worker):
    torch.manual_seed(7)


def case(name, steps, *expected, **options):
    return Case(name, partial(Wrapped, steps=steps, **options), *expected)


FLIP, TIDY = v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes()
FLOATS = [v2.ToDtype(torch.float32, scale=True), v2.Normalize([0.49, 0.46, 0.41], [0.23] * 3)]
SSD = [v2.RandomPhotometricDistort(), v2.RandomZoomOut(side_range=(1, 3)), v2.RandomIoUCrop(), FLIP]
JITTER = [v2.ScaleJitter((512, 512), (0.4, 2)), v2.RandomCrop(512, pad_if_needed=True), FLIP]
CROP = [v2.RandomResizedCrop(384, scale=(0.3, 1)), FLIP, TIDY]
WARPS = [v2.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), 5), v2.RandomPerspective(0.3), TIDY]
# fmt: off
CASES = [
    Case("SSD's augmentation, shuffled batches", partial(batched, steps=[*SSD, TIDY, *FLOATS])),
    case("large-scale jitter with masks", [*JITTER, TIDY], masks=True),
    case("affine and perspective", WARPS),
    case("erasing and blur, cxcywh",
         [*CROP, v2.GaussianBlur(5), v2.ConvertBoundingBoxFormat("CXCYWH"),
          *FLOATS, v2.RandomErasing(1)]),
    case("evaluation", [v2.Resize(400), v2.CenterCrop(384), TIDY]),
    Case("two workers", partial(batched, steps=CROP, num_workers=2)),
    case("boxes left as a plain tensor", [FLIP], "misaligned-boxes", "mirrored", bare=["boxes"]),
    case("masks left as a plain tensor", [FLIP], "misaligned-masks", "mirrored",
         masks=True, bare=["masks"]),
    case("classes from 0", [FLIP], "background-class", "background", first=0),
    case("corners declared as XYWH", [FLIP, v2.Resize(400), v2.ConvertBoundingBoxFormat("XYXY")],
         "wrong-box-format", "xywh", "weecology/DeepForest#1215", declared="XYWH"),
    case("no SanitizeBoundingBoxes", SSD, "phantom-object", "cropped", "pytorch/vision#7268"),
    case("min_size far too large", [FLIP, v2.SanitizeBoundingBoxes(min_size=64)], "missing-object"),
    Case("one seed for all workers",
         partial(batched, steps=CROP, num_workers=2, worker_init_fn=reseed),
         "repeated-augmentation", "worker", "pytorch/pytorch#5059"),
    Case("one seed for all epochs",
         partial(batched, steps=CROP, num_workers=1, worker_init_fn=reseed),
         "repeated-augmentation", "epoch", "Lightning-AI/pytorch-lightning#20412"),
]
# fmt: on

"""Ultralytics' own datasets, on an export of the data, and subclasses with a slip in them."""

from __future__ import annotations

import tempfile
from functools import cache, partial
from pathlib import Path

import yaml
from torch.utils.data import DataLoader
from ultralytics.cfg import get_cfg
from ultralytics.data.dataset import YOLODataset

import inspector
from benchmarks.loaders import Case

SCRATCH = tempfile.TemporaryDirectory()


@cache
def exported(data, to):
    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name)) / "export"
    inspector.export(data, folder, to)
    return folder


def dataset(data, task="detect", *, kind=YOLODataset, augment=True, settings=None, **arguments):
    folder = exported(data, {"segment": "yolo-seg", "pose": "yolo-pose"}.get(task, "yolo"))
    described = yaml.safe_load((folder / "data.yaml").read_text()) | {"channels": 3}
    return kind(
        img_path=str(folder / "images"),
        data=described | (settings or {}),
        task=task,
        augment=augment,
        rect=not augment,
        batch_size=8,
        hyp=get_cfg(overrides=arguments),
    )


def batched(data, *arguments, **options):
    samples = dataset(data, *arguments, **options)
    return DataLoader(samples, 8, shuffle=samples.augment, collate_fn=samples.collate_fn)


class FlipsThePicture(YOLODataset):
    def get_image_and_label(self, index):
        label = super().get_image_and_label(index)
        return label | {"img": label["img"][:, ::-1].copy()} if index % 2 else label


class CropsThePicture(YOLODataset):
    def load_image(self, *arguments, **options):
        image, original, _ = super().load_image(*arguments, **options)
        image = image[len(image) // 5 :]
        return image, original, image.shape[:2]


# fmt: off
CASES = [
    Case("the defaults", batched),
    Case("segments", partial(batched, task="segment")),
    Case("rotation, shear, mixup, cutmix and copy-paste",
         partial(dataset, task="segment", degrees=15, shear=3, perspective=0.0003, flipud=0.3,
                 mixup=0.2, cutmix=0.2, copy_paste=0.3)),
    Case("validation", partial(batched, task="segment", augment=False, overlap_mask=False)),
    Case("poses", partial(batched, task="pose"), data="poses"),
    Case("a flip_idx that swaps nothing",
         partial(batched, task="pose", settings={"flip_idx": list(range(17))}),
         "unswapped-keypoints", "left", "DeepLabCut/DeepLabCut#1805", "poses"),
    Case("a subclass flips the picture alone", partial(batched, kind=FlipsThePicture),
         "misaligned-boxes", "mirrored", "KaihuaTang/Scene-Graph-Benchmark.pytorch#92"),
    Case("a subclass crops the picture alone", partial(batched, kind=CropsThePicture, mosaic=0.0),
         "misaligned-boxes", "crop"),
]
# fmt: on

"""RF-DETR's settings, and the recipe that they stand for."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from inspector.components.component import Side
from inspector.components.trainer import Document
from inspector.components.translation import Choice, Node, Translation, reading, step
from inspector.trainers.albumentations.reading import NAME, steps_of
from inspector.trainers.detr import READ_LABELS

KEY = "rf_detr"

_Count = Annotated[int, Meta(ge=1)]
_LONGEST = 1333  # px; the limit on the long side where pictures keep their aspect ratio


class Config(msgspec.Struct, frozen=True, omit_defaults=True):
    """The settings of `training_config.json` that bear on the samples. The model is Small."""

    model: Annotated[str, Meta(pattern=r"^RFDETR[A-Za-z0-9]*\Z")] = "RFDETRSmall"
    resolution: Side = 512
    patch_size: _Count = 16
    num_windows: _Count = 2
    num_queries: _Count = 300
    num_classes: int | None = None
    segmentation_head: bool = False
    use_grouppose_keypoints: bool = False
    dataset_dir: str | None = None
    dataset_file: str = "roboflow"
    epochs: _Count = 100
    batch_size: _Count | Literal["auto"] = 4
    multi_scale: bool | Literal["per-batch", "per-sample", "off"] = "per-batch"
    do_random_resize_via_padding: bool = False  # how older files say per-sample
    expanded_scales: bool = True
    square_resize_div_64: bool = True
    scale_jitter: bool = True
    aug_config: dict[str, Any] | list[dict[str, Any]] | None = None
    augmentation_backend: str = "cpu"
    keypoint_flip_pairs: list[int] = []
    pad_targets_to: _Count | None = None

    @property
    def unit(self) -> int:
        """The pixels of which every input's side is a multiple."""
        return self.patch_size * self.num_windows

    @property
    def sizes(self) -> list[int]:
        """The sides that training draws from, in px."""
        if self.multi_scale in (False, "off"):
            return [self.resolution]
        steps = range(-5, 6) if self.expanded_scales else range(-3, 5)
        units = (self.resolution // self.unit + number for number in steps)
        return [count * self.unit for count in units if count >= 2]

    @property
    def is_per_sample(self) -> bool:
        return self.multi_scale == "per-sample" or self.do_random_resize_via_padding


def document_of(config: Config) -> Document:
    into = Translation(
        normalize={
            "mean": [0.485, 0.456, 0.406],
            "std": [0.229, 0.224, 0.225],
            "scale": 255,
            "layout": "chw",
        }
    )
    if not config.square_resize_div_64:
        into.batch.append(step("pad", pad_to_stride=config.unit))
    if len(config.sizes) > 1 and not config.is_per_sample:
        into.batch = [step("random_size", sizes=config.sizes, interpolation="linear")]
        if not config.square_resize_div_64:
            into.notes.append(
                "RF-DETR pads a batch before it resizes it, and here it is not padded."
            )
    document = into.document([*READ_LABELS, *resizing(config), *_augmentation(config, into)])
    targets = [
        {
            "type": "queries",
            "queries": min(config.num_queries, config.pad_targets_to or config.num_queries),
        }
    ]
    targets += [{"type": "packed_masks", "crowds": False}] * config.segmentation_head
    return document | {
        "description": f"What {config.model} is trained on at a resolution of {config.resolution}.",
        "epochs": config.epochs,
        "fuse": False,  # so that a picture shows the detail that was lost on its way
        "targets": targets,
        "order": {"batch_size": 4 if config.batch_size == "auto" else config.batch_size},
        KEY: {"model": config.model} | msgspec.to_builtins(config),
    }


def resizing(config: Config) -> list[Node]:
    """The steps from the picture as it is read to the size of a sample."""
    sizes = config.sizes if config.is_per_sample else config.sizes[-1:]
    square = {"type": "resize"} | (
        {"choices": sizes} if len(sizes) > 1 else dict.fromkeys(("width", "height"), sizes[0])
    )
    # With an `aug_config`, albumentations does the resizing too.
    rule = "albumentations" if config.aug_config else "rf-detr"
    crop: list[Node] = [
        step("resize_short", choices=[400, 500, 600], max_size=0, rule=rule),
        step("side_crop", within_image=not config.aug_config),
    ]
    if config.square_resize_div_64:
        return [Choice([(0.5, crop)]), square] if config.scale_jitter else [square]
    whole: list[Node] = [step("resize_short", choices=sizes, max_size=_LONGEST, rule=rule)]
    return [Choice([(0.5, whole), (0.5, [*crop, square])])] if config.scale_jitter else whole


def _augmentation(config: Config, into: Translation) -> list[Node]:
    if config.use_grouppose_keypoints:
        into.notes.append("Only the boxes of this keypoint model are followed.")
    if config.pad_targets_to:
        into.notes.append(
            "pad_targets_to keeps an image's first objects, and here random ones stay."
        )
    if config.aug_config is None:
        is_unpaired = config.use_grouppose_keypoints and not config.keypoint_flip_pairs
        return [] if is_unpaired else [step("flip")]
    if config.augmentation_backend not in ("cpu", "albumentations", "torchvision"):
        into.notes.append(
            "Kornia may run aug_config on the GPU. It is followed as albumentations runs it."
        )
    with reading("aug_config"):
        return [node for saved in _saved(config.aug_config) for node in steps_of(saved, into)]


def _saved(entries: Any) -> list[dict[str, Any]]:
    """The transforms of an `aug_config`, in the form in which albumentations saves them."""
    found = []
    for entry in entries if isinstance(entries, list) else [entries]:
        for name, given in entry.items():
            arguments = {"transforms": given} if isinstance(given, list) else given
            if "transforms" in arguments:
                arguments = {"p": 1} | arguments | {"transforms": _saved(arguments["transforms"])}
            found.append({NAME: name, **arguments})
    return found

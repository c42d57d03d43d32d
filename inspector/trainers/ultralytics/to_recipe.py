"""From Ultralytics' arguments to a recipe's plain data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from inspector.common.errors import RecipeError
from inspector.trainers.ultralytics.arguments import (
    CARRIED,
    REMARKS,
    SIZED_LEVELS,
    Arguments,
    StockModel,
)

Entry = dict[str, Any]

NO_MOSAIC = "There is no mosaic at all"
# By name: a run's arguments, and the changes to them.
PRESETS: dict[str, tuple[Entry, Entry]] = {
    f"{name}{end}": ({"model": model}, changes)
    for name, model in {
        "yolo11": "yolo11n.pt",
        "yolo11-obb": "yolo11n-obb.pt",
        "yolo11-pose": "yolo11n-pose.pt",
        "yolo11-seg": "yolo11n-seg.pt",
        "yolo26": "yolo26n.pt",
    }.items()
    for end, changes in (("", {}), ("-eval", {"mode": "val"}))
}
_YOLOV8 = {"model": "yolov8n.pt", "plain_layout": True}
PRESETS["yolov8"] = _YOLOV8, {}
PRESETS["yolov8-eval"] = _YOLOV8, {"mode": "val", "rect": False, "batch": 8}

# What a recipe's steps cannot tell, and so its `ultralytics` key has to keep.
_KEPT = "model", "data", "device", "cache", "compile", "version", "strides", "reg_max", "stopped"
_USUAL_BATCH = 16
_TASKS = {"segment": " instance segmentation", "obb": " rotated boxes", "pose": " pose"}


def validation_of(given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with which a training run validates after each epoch."""
    own = Arguments.parse(given)
    batch = _batch_size(own) * (1 if own.task == "obb" else 2)
    share = [*own.fraction, 1][1]
    return {**given, "mode": "val", "rect": True, "batch": batch, "device": None, "fraction": share}


def translated(given: Mapping[str, Any], notes: list[str] | None = None) -> dict[str, Any]:
    """`notes` say what was assumed in finding these arguments."""
    own, defaults = Arguments.parse(given), Arguments()
    if own.time and own.mode == "train":
        raise RecipeError(
            "`time` lets the trainer choose the number of epochs, and no results.csv tells it;"
            " set `epochs`"
        )
    training = own.mode == "train"
    kept = {key: value for key in _KEPT if (value := getattr(own, key)) != getattr(defaults, key)}
    kept |= {key: given[key] for key, usual in CARRIED.items() if given.get(key, usual) != usual}
    kept |= {key: given[key] for key in REMARKS if given.get(key)}
    if own.stopped or own.close_mosaic >= own.epochs:
        kept |= {"epochs": own.epochs, "close_mosaic": own.close_mosaic}
    if own.batch < 1:
        kept["batch"] = own.batch
    if len(own.fraction) > 1:
        kept["fraction"] = own.fraction
    if own.release < (8, 4, 157):  # until then it only concerned exports
        kept.pop("nms", None)
    document = {
        "description": _description(own),
        "notes": [*(notes or ()), *_notes(own)],
        "epochs": min(own.stopped or own.epochs, own.epochs) if training else None,
        "ultralytics": {"task": own.task} | kept,
        "steps": [*_opening(own), *(_augmentation(own) if training else _letterbox(own))],
        "batch": [_multi_scale(own)] if training and own.multi_scale else None,
        "targets": [*([_candidates(own)] if training else []), _layout(own)],
        "order": _order(own),
    }
    if given.get("plain_layout") and own.task == "detect":
        _lay_out_plainly(document, training)
    return {key: value for key, value in document.items() if value}


def _lay_out_plainly(document: dict[str, Any], training: bool) -> None:
    """Serve float32 images and each sample's own arrays, in place of Ultralytics' batch."""
    document["steps"][-1] = {"type": "normalize", "mean": [0, 0, 0], "std": [1, 1, 1]}
    if training:
        document["targets"].pop()
    else:
        document["targets"] = [{"type": "boxes"}, {"type": "image_info", "fields": ["image_shape"]}]
        document["order"]["collate"] = "list"


def _description(own: Arguments) -> str:
    model = StockModel.named(own.model)
    name = model.family.replace("yolo", "YOLO") if model else PureWindowsPath(own.model or "").name
    what = f"{name or 'YOLO'}{_TASKS.get(own.task, '')} at {own.size} px"
    return f"{what}, as Ultralytics {'trains' if own.mode == 'train' else 'validates'} it."


def _notes(own: Arguments) -> Iterator[str]:
    if own.mode == "val":
        if own.split != "val":
            yield f"The run validated on `{own.split}`: choose that split."
        return
    if own.model and not own.strides and not StockModel.named(own.model):
        yield (
            f"The model's name does not tell its strides, so {list(own.levels)} are assumed, with"
            f" a `reg_max` of {own.bins}; set `strides` and `reg_max` if they differ."
        )
    if own.batch < 1:
        yield f"The batch size was chosen from GPU memory, so {_USUAL_BATCH} is assumed."
    if own.size != own.imgsz:
        yield f"`imgsz` is rounded up from {own.imgsz} to {own.size}."
    if own.mosaic and not own.rect and not own.mixing_epochs:
        yield (
            f"{NO_MOSAIC}: `close_mosaic` turns it off for the last"
            f" {own.close_mosaic} epochs, and the run has only {own.epochs}."
        )
    if own.rect and (own.mosaic or own.mixup or own.cutmix):
        yield "`rect` turns mosaic, mixup and cutmix off."


def _opening(own: Arguments) -> Iterator[Entry]:
    yield _entry(
        "ultralytics_labels",
        task=own.task,
        classes=own.classes,
        single_cls=own.single_cls or None,
    )
    yield {"type": "resize_long", "long": own.size, "rounding": "up"}


def _letterbox(own: Arguments) -> Iterator[Entry]:
    if own.rect:
        yield _rect(own) | {"pad": 0.5, "whole_pixels": True}
    else:
        yield {"type": "letterbox", "size": own.size, "fill": [114, 114, 114]}
    yield {"type": "normalize", "dtype": "uint8"}


def _augmentation(own: Arguments) -> Iterator[Entry]:
    schedule: Entry = {"epochs": [0, own.mixing_epochs - 1]} if own.close_mosaic else {}
    schedule = schedule if own.mixing_epochs else {"enabled": False}

    def mixing(kind: str, p: float, **values: Any) -> list[Entry]:
        closed = {"enabled": False} if own.rect and kind != "copy_paste" else {}
        return [{"type": kind, "p": p, **values, **schedule, **closed}] if p else []

    pasted = own.copy_paste_mode == "flip"
    yield from mixing(
        "mosaic",
        own.mosaic,
        size=own.size,
        own_quadrant="top-left",
        clip_to="canvas",
        partners="any" if own.cache in (True, "ram") else "recent",
    )
    yield from mixing("copy_paste", own.copy_paste * pasted)
    if own.rect:
        yield _rect(own)
    yield _entry(
        "affine",
        size=None if own.rect else own.size,
        scale=None if own.scale_range else own.scale,
        scale_range=own.scale_range,
        shift=own.translate,
        max_angle=own.degrees or None,
        shear=own.shear or None,
        perspective=own.perspective or None,
        boxes="polygon",
    )
    yield from mixing("copy_paste", own.copy_paste * (not pasted), source="other")
    yield from mixing("mixup", own.mixup)
    yield from mixing("cutmix", own.cutmix)
    if own.hsv_h or own.hsv_s or own.hsv_v:
        yield _entry(
            "hsv_jitter",
            hue=own.hsv_h,
            saturation=own.hsv_s,
            value=own.hsv_v,
            hue_mode="multiply" if own.release < (8, 3, 79) else None,
            rounding="down",
        )
    if own.flipud:
        yield {"type": "flip", "p": own.flipud, "direction": "vertical"}
    if own.fliplr:
        yield {"type": "flip", "p": own.fliplr}
    if own.bgr:
        yield {"type": "swap_channels", "p": own.bgr}
    yield {"type": "normalize", "dtype": "uint8"}


def _rect(own: Arguments) -> Entry:
    return {"type": "rect", "size": own.size, "stride": own.grid}


def _multi_scale(own: Arguments) -> Entry:
    return {"type": "multi_scale", "size": own.size, "spread": own.multi_scale, "stride": own.grid}


def _candidates(own: Arguments) -> Entry:
    rule = (
        "8.3" if own.release < (8, 4, 0) else "8.4.60" if own.release < (8, 4, 128) else "8.4.190"
    )
    return _entry(
        "yolov8_obb" if own.task == "obb" else "yolov8",
        strides=own.levels,
        rule=f"ultralytics-{rule}",
        reg_max=own.bins,
        levels_by_size=(own.task == "pose" and own.bins == 1 and own.release >= SIZED_LEVELS)
        or None,
    )


def _layout(own: Arguments) -> Entry:
    if own.task != "segment":
        return {"type": "ultralytics_batch", "task": own.task}
    return {
        "type": "ultralytics_masks",
        "mask_ratio": own.mask_ratio,
        "overlap_mask": own.overlap_mask,
    }


def _order(own: Arguments) -> Entry:
    order = {
        "batch_size": _batch_size(own),
        "evaluation": own.mode == "val",
        "sort_by_aspect": own.rect,
        "drop_last": bool(own.compile) and own.mode == "train",
    }
    if not own.fraction[0]:
        raise RecipeError("`fraction` is 0, which leaves no image")
    share = {} if own.fraction[0] == 1 else {"fraction": own.fraction[0]}
    return {key: value for key, value in order.items() if value} | share


def _batch_size(own: Arguments) -> int:
    """Of one GPU."""
    return _USUAL_BATCH if own.batch < 1 else max(int(own.batch) // own.gpus, 1)


def _entry(kind: str, **values: Any) -> Entry:
    return {"type": kind} | {key: value for key, value in values.items() if value is not None}

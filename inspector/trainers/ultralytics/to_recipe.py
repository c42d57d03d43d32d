"""Translates Ultralytics' arguments into a recipe's plain data."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from inspector.common.errors import RecipeError
from inspector.pipeline import Recipe
from inspector.trainers.ultralytics.arguments import (
    CARRIED,
    KEY,
    REMARKS,
    SIZED_LEVELS,
    Arguments,
    StockModel,
)

Entry = dict[str, Any]

NO_MOSAIC = "There is no mosaic at all: "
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
    run = Arguments.parse(given)
    batch = _batch_size(run) * (1 if run.task == "obb" else 2)
    share = [*run.fraction, 1][1]
    return {**given, "mode": "val", "rect": True, "batch": batch, "device": None, "fraction": share}


def translated(given: Mapping[str, Any], notes: list[str] | None = None) -> dict[str, Any]:
    """The recipe's data for these arguments. `notes` say what was assumed in finding them."""
    run, defaults = Arguments.parse(given), Arguments()
    if run.time and run.mode == "train":
        raise RecipeError(
            "`time` lets the trainer choose the number of epochs, and no results.csv tells it;"
            " set `epochs`"
        )
    training = run.mode == "train"
    kept = {key: value for key in _KEPT if (value := getattr(run, key)) != getattr(defaults, key)}
    kept |= {key: given[key] for key, usual in CARRIED.items() if given.get(key, usual) != usual}
    kept |= {key: given[key] for key in REMARKS if given.get(key)}
    if run.stopped or run.close_mosaic >= run.epochs:
        kept |= {"epochs": run.epochs, "close_mosaic": run.close_mosaic}
    if run.batch < 1:
        kept["batch"] = run.batch
    if len(run.fraction) > 1:
        kept["fraction"] = run.fraction
    if run.release < (8, 4, 157):  # until then it only concerned exports
        kept.pop("nms", None)
    document = {
        "description": _description(run),
        "notes": [*(notes or ()), *_notes(run)],
        "epochs": min(run.stopped or run.epochs, run.epochs) if training else None,
        "ultralytics": {"task": run.task} | kept,
        "steps": [*_opening(run), *(_augmentation(run) if training else _letterbox(run))],
        "batch": [_multi_scale(run)] if training and run.multi_scale else None,
        "targets": [*([_candidates(run)] if training else []), _layout(run)],
        "order": _order(run),
    }
    if given.get("plain_layout") and run.task == "detect":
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


def _description(run: Arguments) -> str:
    model = StockModel.named(run.model)
    name = model.family.replace("yolo", "YOLO") if model else PureWindowsPath(run.model or "").name
    what = f"{name or 'YOLO'}{_TASKS.get(run.task, '')} at {run.size} px"
    return f"{what}, as Ultralytics {'trains' if run.mode == 'train' else 'validates'} it."


def _notes(run: Arguments) -> Iterator[str]:
    if run.mode == "val":
        if run.split != "val":
            yield f"The run validated on `{run.split}`: choose that split."
        return
    if run.model and not run.strides and not StockModel.named(run.model):
        yield (
            f"The model's name does not tell its strides, so {list(run.levels)} are assumed, with"
            f" a `reg_max` of {run.bins}; set `strides` and `reg_max` if they differ."
        )
    if run.batch < 1:
        yield f"The batch size was chosen from GPU memory, so {_USUAL_BATCH} is assumed."
    if run.size != run.imgsz:
        yield f"`imgsz` is rounded up from {run.imgsz} to {run.size}."
    if run.mosaic and not run.rect and not run.mixing_epochs:
        yield (
            f"{NO_MOSAIC}`close_mosaic` turns it off for the last"
            f" {run.close_mosaic} epochs, and the run has only {run.epochs}."
        )
    if run.rect and (run.mosaic or run.mixup or run.cutmix):
        yield "`rect` turns mosaic, mixup and cutmix off."


def _opening(run: Arguments) -> Iterator[Entry]:
    yield _entry(
        "ultralytics_labels",
        task=run.task,
        classes=run.classes,
        single_cls=run.single_cls or None,
    )
    yield {"type": "resize_long", "long": run.size, "rounding": "up"}


def _letterbox(run: Arguments) -> Iterator[Entry]:
    if run.rect:
        yield _rect(run) | {"pad": 0.5, "whole_pixels": True}
    else:
        yield {"type": "letterbox", "size": run.size, "fill": [114, 114, 114]}
    yield {"type": "normalize", "dtype": "uint8"}


def _augmentation(run: Arguments) -> Iterator[Entry]:
    schedule: Entry = {"epochs": [0, run.mixing_epochs - 1]} if run.close_mosaic else {}
    schedule = schedule if run.mixing_epochs else {"enabled": False}

    def mixing(kind: str, p: float, **values: Any) -> list[Entry]:
        closed = {"enabled": False} if run.rect and kind != "copy_paste" else {}
        return [{"type": kind, "p": p, **values, **schedule, **closed}] if p else []

    pasted = run.copy_paste_mode == "flip"
    yield from mixing(
        "mosaic",
        run.mosaic,
        size=run.size,
        own_quadrant="top-left",
        clip_to="canvas",
        partners="any" if run.cache in (True, "ram") else "recent",
    )
    yield from mixing("copy_paste", run.copy_paste * pasted)
    if run.rect:
        yield _rect(run)
    yield _entry(
        "affine",
        size=None if run.rect else run.size,
        scale=None if run.scale_range else run.scale,
        scale_range=run.scale_range,
        shift=run.translate,
        max_angle=run.degrees or None,
        shear=run.shear or None,
        perspective=run.perspective or None,
        boxes="polygon",
    )
    yield from mixing("copy_paste", run.copy_paste * (not pasted), source="other")
    yield from mixing("mixup", run.mixup)
    yield from mixing("cutmix", run.cutmix)
    if run.hsv_h or run.hsv_s or run.hsv_v:
        yield _entry(
            "hsv_jitter",
            hue=run.hsv_h,
            saturation=run.hsv_s,
            value=run.hsv_v,
            hue_mode="multiply" if run.release < (8, 3, 79) else None,
            rounding="down",
        )
    if run.flipud:
        yield {"type": "flip", "p": run.flipud, "direction": "vertical"}
    if run.fliplr:
        yield {"type": "flip", "p": run.fliplr}
    if run.bgr:
        yield {"type": "swap_channels", "p": run.bgr}
    yield {"type": "normalize", "dtype": "uint8"}


def _rect(run: Arguments) -> Entry:
    return {"type": "rect", "size": run.size, "stride": run.grid}


def _multi_scale(run: Arguments) -> Entry:
    return {"type": "multi_scale", "size": run.size, "spread": run.multi_scale, "stride": run.grid}


def _candidates(run: Arguments) -> Entry:
    rule = (
        "8.3" if run.release < (8, 4, 0) else "8.4.60" if run.release < (8, 4, 128) else "8.4.190"
    )
    return _entry(
        "yolov8_obb" if run.task == "obb" else "yolov8",
        strides=run.levels,
        rule=f"ultralytics-{rule}",
        reg_max=run.bins,
        levels_by_size=(run.task == "pose" and run.bins == 1 and run.release >= SIZED_LEVELS)
        or None,
    )


def _layout(run: Arguments) -> Entry:
    if run.task != "segment":
        return {"type": "ultralytics_batch", "task": run.task}
    return {
        "type": "ultralytics_masks",
        "mask_ratio": run.mask_ratio,
        "overlap_mask": run.overlap_mask,
    }


def _order(run: Arguments) -> Entry:
    order = {
        "batch_size": _batch_size(run),
        "evaluation": run.mode == "val",
        "sort_by_aspect": run.rect,
        "drop_last": bool(run.compile) and run.mode == "train",
    }
    if not run.fraction[0]:
        raise RecipeError("`fraction` is 0, which leaves no image")
    share = {} if run.fraction[0] == 1 else {"fraction": run.fraction[0]}
    return {key: value for key, value in order.items() if value} | share


def _batch_size(run: Arguments) -> int:
    """The batch size of one GPU."""
    return _USUAL_BATCH if run.batch < 1 else max(int(run.batch) // run.gpus, 1)


def _entry(kind: str, **values: Any) -> Entry:
    return {"type": kind} | {key: value for key, value in values.items() if value is not None}


def yolov8_of_release_2(recipe: Recipe) -> Recipe:
    """The presets `yolov8` and `yolov8-eval` as 2.0 had them, with the same edits as `recipe`.

    They had no label rules, did not fit boxes to polygons, and validated on a letterbox alone.
    """
    document = {key: part for key, part in recipe.to_dict().items() if key != KEY}
    added = {"ultralytics_labels", *["resize_long"] * recipe.order.evaluation}
    steps = [
        {key: value for key, value in entry.items() if (entry["type"], key) != ("affine", "boxes")}
        for entry in document.get("steps", ())
        if entry["type"] not in added
    ]
    return Recipe(document | {"steps": steps}, recipe.name)

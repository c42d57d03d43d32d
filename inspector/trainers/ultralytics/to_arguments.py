"""Translates a recipe back into Ultralytics' arguments.

The arguments are read off the steps and translated into a recipe again. Whatever then differs from
the first recipe cannot be expressed in arguments.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

import msgspec

from inspector.common import shell
from inspector.common.errors import RecipeError
from inspector.components.component import Component, Settings
from inspector.components.step import Step
from inspector.pipeline.recipe.recipe import Recipe
from inspector.targets.detectors.yolov8 import Candidates
from inspector.trainers.ultralytics.arguments import (
    KEY,
    REMARKS,
    USUAL_STRIDES,
    Arguments,
    StockModel,
)
from inspector.trainers.ultralytics.to_recipe import translated

FACTS = "version", "strides", "reg_max", "stopped", *REMARKS  # of a run, and no arguments

# By type, the argument that each parameter is.
_PARAMETERS = {
    "ultralytics_labels": {"task": "task", "classes": "classes", "single_cls": "single_cls"},
    "resize_long": {"long": "imgsz"},
    "mosaic": {"p": "mosaic"},
    "copy_paste": {"p": "copy_paste"},
    "mixup": {"p": "mixup"},
    "cutmix": {"p": "cutmix"},
    "affine": {"scale": "scale", "shift": "translate", "max_angle": "degrees"}
    | {"shear": "shear", "perspective": "perspective"},
    "hsv_jitter": {"hue": "hsv_h", "saturation": "hsv_s", "value": "hsv_v"},
    "swap_channels": {"p": "bgr"},
    "multi_scale": {"spread": "multi_scale"},
    "ultralytics_masks": {"mask_ratio": "mask_ratio", "overlap_mask": "overlap_mask"},
}
_MIXING = "mosaic", "copy_paste", "mixup", "cutmix"
_OFF = (*_MIXING, "hsv_h", "hsv_s", "hsv_v", "flipud", "fliplr", "bgr", "multi_scale")
# These follow the installed release or the machine, or only the layout of arrays.
_FREE = {"hue_mode", "rule", "levels_by_size", "partners", "prefix", "dtype", "collate", "epochs"}
_NEAREST_SIZES = {"": "n", "t": "n", "b": "l", "c": "l", "e": "x"}  # to YOLOv9's and YOLOv10's
_ENDS = {"detect": "", "segment": "-seg", "pose": "-pose", "obb": "-obb"}


def training_arguments(recipe: Recipe) -> dict[str, Any]:
    """The recipe as keyword arguments for `YOLO.train`."""
    arguments = {key: value for key, value in arguments_of(recipe).items() if key not in FACTS}
    if Arguments.parse(recipe.settings_of(KEY)).release < (8, 4, 0):  # it has neither as a number
        if (spread := arguments["multi_scale"]) not in (0, 0.5):
            raise RecipeError(f"{recipe.name}: before 8.4, the `spread` of multi_scale is 0.5")
        arguments["multi_scale"] = bool(spread)
        arguments = {key: value for key, value in arguments.items() if value or key != "cutmix"}
    return arguments


def arguments_of(recipe: Recipe) -> dict[str, Any]:
    """The arguments that translate to this recipe, together with the facts of its run."""
    try:
        arguments = _read_off(recipe)
        problems = list(_differences(recipe, Recipe(translated(arguments), "the arguments")))
    except RecipeError as error:
        problems = [str(error)]
    if problems:
        raise RecipeError(f"{recipe.name}: Ultralytics cannot train so: {'; '.join(problems[:4])}")
    return dict(msgspec.json.decode(msgspec.json.encode(arguments)))


def command(arguments: Mapping[str, Any]) -> str:
    """A `yolo train` line, without the arguments that are at their defaults."""
    defaults = msgspec.structs.asdict(Arguments()) | {"fraction": 1, "imgsz": None, "epochs": None}
    first = {key: arguments.get(key) for key in ("model", "data", "imgsz", "epochs")}
    words = [
        f"{key}={shell.quoted(_written(value))}"
        for key, value in (first | dict(arguments)).items()
        if value is not None and value != defaults.get(key) and key != "mode"
    ]
    return " ".join(["yolo", arguments.get("mode", "train"), *words])


def with_strides(arguments: Mapping[str, Any], strides: tuple[int, ...]) -> dict[str, Any]:
    """The arguments with the stock model that has these strides, and is most like the run's."""
    run = Arguments.parse(arguments)
    if strides == run.levels:
        return dict(arguments)
    model = StockModel.named(run.model) or StockModel.named(arguments.get("architecture"))
    family, size = (model.family, model.size) if model else ("yolo11", "n")
    end = {USUAL_STRIDES: "", (4, *USUAL_STRIDES): "-p2", (*USUAL_STRIDES, 64): "-p6"}.get(strides)
    if end and run.task != "detect":
        end, family = end if end == "-p6" and run.task != "obb" else None, "yolov8"
    elif end and family not in ("yolov8", "yolo26"):  # only these two come with other levels
        family = "yolov8" if run.release < (8, 4, 0) else "yolo26"
    if end is None:
        raise RecipeError(f"no stock {run.task} model has the `strides` {list(strides)}")
    name = f"{family}{_NEAREST_SIZES.get(size, size)}{_ENDS[run.task]}"
    weights = {"pretrained": f"{name}.pt"} if str(run.model).endswith(".pt") else {}
    outdated = "strides", "reg_max", "architecture"
    rest = {key: value for key, value in arguments.items() if key not in outdated}
    return rest | {"model": f"{name}{end}.yaml"} | weights


def _read_off(recipe: Recipe) -> dict[str, Any]:
    kept = dict(recipe.settings_of(KEY))
    arguments: dict[str, Any] = {"task": "detect", **kept} | dict.fromkeys(_OFF, 0.0)
    arguments |= _schedule(recipe, kept)
    # A mixing step that the schedule or `rect` turns off is in the arguments all the same.
    is_rect = any(step.type == "rect" for step in _running(recipe.steps))
    closed = is_rect or not Arguments.parse(arguments).mixing_epochs
    for part in (*recipe.steps, *recipe.batch, *recipe.targets):
        if getattr(part, "enabled", True) or (closed and part.type in _MIXING):
            arguments |= _arguments_in(part)
    order, run = recipe.order, Arguments.parse(arguments)
    batch = order.batch_size * run.gpus
    shares = [order.fraction, *kept.get("fraction", ())[1:]]
    shares = [int(share) if share > 1 else float(share) for share in shares]
    arguments |= {
        "rect": is_rect,
        "batch": kept["batch"] if "batch" in kept and batch == 16 * run.gpus else batch,
        "fraction": shares if len(shares) > 1 else shares[0],
    }
    if order.evaluation:
        arguments = {key: value for key, value in arguments.items() if key not in _OFF}
        return arguments | {"mode": "val", "multi_scale": 0.0}
    if not run.model:
        arguments["model"] = f"yolov8n{_ENDS[run.task]}.pt"
    for encoder in recipe.targets:
        if isinstance(encoder, Candidates):
            if StockModel.named(run.model) or not run.model or run.strides:
                arguments = with_strides(arguments, encoder.strides)
            else:  # of a model of the user's own, the recipe is all that is known
                arguments |= {"strides": encoder.strides, "reg_max": encoder.reg_max}
    return arguments


def _schedule(recipe: Recipe, kept: Mapping[str, Any]) -> dict[str, Any]:
    mixing = [step for step in _running(recipe.steps) if step.type in _MIXING]
    is_as_run = recipe.epochs == kept.get("stopped", kept.get("epochs"))
    epochs = kept["epochs"] if is_as_run and "epochs" in kept else recipe.epochs
    if not mixing:
        close = kept.get("close_mosaic", 10) if is_as_run else 10 * (epochs > 10)
    else:
        close = max(epochs - mixing[0].epochs[1] - 1, 0) if mixing[0].epochs else 0
    stopped = {"stopped": kept["stopped"] if is_as_run else None} if "stopped" in kept else {}
    return {"epochs": epochs, "close_mosaic": close} | stopped


def _arguments_in(part: Any) -> dict[str, Any]:
    names = _PARAMETERS.get(part.type, {})
    found = {name: getattr(part, parameter) for parameter, name in names.items()}
    match part.type:
        case "flip":
            return {"flipud" if part.direction == "vertical" else "fliplr": part.p}
        case "affine" if part.scale_range:
            return found | {"scale": part.scale_range}
        case "copy_paste":
            return found | {"copy_paste_mode": "flip" if part.source == "mirror" else "mixup"}
    return found


def _running(steps: tuple[Step, ...]) -> list[Step]:
    def idles(step: Any) -> bool:
        colourless = step.type == "hsv_jitter" and not (step.hue or step.saturation or step.value)
        return not step.enabled or getattr(step, "p", 1) == 0 or colourless

    return [step for step in steps if not idles(step)]


def _differences(recipe: Recipe, expected: Recipe) -> Iterator[str]:
    """Steps that only read labels or lay out pixels may be missing."""
    steps, wanted = (
        [step for step in _running((*version.steps, *version.batch)) if step.type != "normalize"]
        for version in (recipe, expected)
    )
    free = set(_FREE)
    if not any(step.type == "ultralytics_labels" for step in steps):
        wanted, free = wanted[1:], free | {"boxes"}
    known = {step.type for step in wanted}
    if foreign := [step.type for step in steps if step.type not in known]:
        yield from (f"it has no `{name}` step" for name in foreign)
        return
    for step, other in zip_longest(steps, wanted):
        if step is None or other is None or step.type != other.type:
            name = f"`{other.type}`" if other else "nothing"
            yield f"it has {name} where the recipe has {f'`{step.type}`' if step else 'nothing'}"
            return
        yield from _unlike(step, other, step.type, free)
        if any(step.runs_in(epoch) != other.runs_in(epoch) for epoch in range(recipe.epochs)):
            when = f"{list(other.epochs)}" if other.epochs else "all"
            yield f"the `epochs` of {step.type} would be {when}"
    yield from _unlike_pixels(recipe)
    encoders = {encoder.type: encoder for encoder in expected.targets}
    for encoder in recipe.targets:
        if encoder.type in encoders:
            switched = (
                {"reg_max"} if expected.settings_of(KEY)["model"].endswith(".yaml") else set()
            )
            yield from _unlike(encoder, encoders[encoder.type], encoder.type, free | switched)
        elif encoder.assigns and encoder.type not in ("keypoints", "packed_masks"):
            yield f"it has no `{encoder.type}` encoder"
    shuffles = {"shuffle"} if recipe.order.shuffles == expected.order.shuffles else set()
    yield from _unlike(recipe.order, expected.order, "order", free | shuffles)


def _unlike(
    part: Settings | Component, other: Settings, name: str, free: set[str]
) -> Iterator[str]:
    for key in (parameter.name for parameter in part.parameters()):
        if key not in free and (value := getattr(other, key)) != getattr(part, key):
            wanted = _written(getattr(part, key))
            yield f"`{key}` of {name} would be {_written(value)}, not {wanted}"


def _unlike_pixels(recipe: Recipe) -> Iterator[str]:
    """How the recipe's pixels differ from Ultralytics', which only divides 8-bit RGB by 255."""
    if recipe.channels != 3:
        yield "it has no `channels: rgba`"
    for step in _running(recipe.steps):
        normalize: Any = step
        if step.type == "normalize":
            scaled = (normalize.mean, normalize.std, normalize.scale) == ((0, 0, 0), (1, 1, 1), 255)
            if normalize.channel_order != "rgb" or not (scaled or normalize.dtype == "uint8"):
                yield "`normalize` may only divide RGB by 255"


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return json.dumps(value, separators=(",", ":"))
    return str(value)

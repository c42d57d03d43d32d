"""Ultralytics' arguments: those that shape the samples, and what becomes of all the others."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from inspector.common.errors import RecipeError
from inspector.common.yamltext import parse_yaml
from inspector.components.component import MAX_SIDE, Share
from inspector.pipeline.recipe.order import MAX_BATCH
from inspector.pipeline.recipe.parsing import nearest
from inspector.trainers.ultralytics.steps import Task

Version = tuple[int, int, int]

KEY = "ultralytics"  # of the recipe's entry that keeps the arguments which no step holds
NEWEST: Version = 8, 4, 190  # the release that the rules were checked against
SIZED_LEVELS: Version = 8, 4, 190  # from it on, YOLO26 keeps a pose to the levels of its size
OVERHANG_ALLOWED: Version = 8, 3, 163  # from it on, a coordinate may be 0.01 outside 0 to 1
RELATIVE_DATA: Version = 8, 3, 160  # older ones may seek a relative `data` in their datasets folder
USUAL_STRIDES = 8, 16, 32
# No arguments of Ultralytics: the stock model that a checkpoint of the user's own was built as,
# and whether the arrays are served as the preset yolov8 has them.
REMARKS = "architecture", "plain_layout"

# They change no sample, and go on into the next run's arguments where they are not these defaults.
CARRIED: dict[str, Any] = parse_yaml(
    """{patience: 100, optimizer: auto, lr0: 0.01, lrf: 0.01, momentum: 0.937, weight_decay: 0.0005,
    warmup_epochs: 3, warmup_momentum: 0.8, warmup_bias_lr: 0.1, cos_lr: false, nbs: 64, amp: true,
    freeze: null, pretrained: true, seed: 0, box: 7.5, cls: 0.5, cls_pw: 0, dfl: 1.5, pose: 12,
    kobj: 1, rle: 1, angle: 1, distill_model: null, dis: 6, cls_remap: true, deterministic: true,
    workers: 8, val: true, iou: 0.7, max_det: 300, channels_last: null, nms: null}"""
)
# Of saving, showing, predicting, exporting and other tasks, in any release since 8.0.
_IDLE = frozenset(
    """agnostic_nms augment auto_augment boxes cfg conf crop_fraction dgrad dlam dlog dnn dropout
    dynamic embed end2end erasing exist_ok fl_gamma format half hide_conf hide_labels int8 keras
    label_smoothing line_thickness line_width min_memory name opset optimize plots profile project
    quantize resume retina_masks save save_conf save_crop save_dir save_frames save_hybrid save_json
    save_period save_txt session show show_boxes show_conf show_labels simplify source stream_buffer
    tracker val_period verbose vid_stride visualize workspace""".split()  # noqa: SIM905
)
_REFUSED = {
    "augmentations": "lists albumentations transforms, which may move labels and are not run here",
    "image_weights": "draws images by their classes' losses, which takes the model",
    "v5loader": "selects YOLOv5's loader; use the preset yolov5",
}
_MODEL = re.compile(
    r"(yolo(?:v[35689]|v10|11|12|26))([ntsmbclex]?)(6?)u?((?:-(?:seg|pose|obb|p2|p6))*)"
)
_OTHER_MODEL = re.compile(
    r"rtdetr\b.*|yolo_nas_[sml]|yoloe-(v8|11|26).*"
    r"|yolov?\d+[nsmlx]?-(world(v2)?|rtdetr|cls(-resnet\d+)?|sem|depth)"
)

_Side = Annotated[int, Meta(ge=1, le=MAX_SIDE // 2)]
_Fraction = Annotated[float, Meta(ge=0, le=1e9)]
_Factor = Annotated[float, Meta(ge=0.01, le=8)]


class StockModel(NamedTuple):
    """The family, size, task and strides that a model name such as "yolo11n-seg.pt" implies."""

    family: str  # such as "yolo11"
    size: str
    task: Task
    strides: tuple[int, ...]

    @classmethod
    def named(cls, path: str | None) -> StockModel | None:
        if not (match := _MODEL.fullmatch(PureWindowsPath(path or "").stem.lower())):
            return None
        family, size, six, ends = match.groups()
        strides: tuple[int, ...] = (*USUAL_STRIDES, 64) if six or "p6" in ends else USUAL_STRIDES
        tasks: dict[str, Task] = {"seg": "segment", "pose": "pose", "obb": "obb"}
        task: Task = next((task for end, task in tasks.items() if end in ends), "detect")
        return cls(family, size, task, (4, *strides) if "p2" in ends else strides)


class Arguments(msgspec.Struct, frozen=True, kw_only=True):
    """A run's arguments, with Ultralytics' defaults. The last four are facts about the run."""

    task: Task = "detect"
    mode: Literal["train", "val"] = "train"
    model: str | None = None
    data: str | None = None
    epochs: Annotated[int, Meta(ge=1, le=10_000)] = 100
    time: Annotated[float, Meta(ge=0)] | None = None
    batch: Annotated[float, Meta(ge=-1, le=MAX_BATCH)] = 16
    imgsz: _Side = 640
    device: Any = None
    cache: Any = False
    compile: Any = False
    split: str = "val"
    single_cls: bool = False
    classes: tuple[Annotated[int, Meta(ge=0)], ...] | None = None
    fraction: Annotated[tuple[_Fraction, ...], Meta(min_length=1, max_length=3)] = (1,)
    rect: bool = False
    multi_scale: Share = 0
    overlap_mask: bool = True
    mask_ratio: Annotated[int, Meta(ge=1, le=64)] = 4
    mosaic: Share = 1
    close_mosaic: Annotated[int, Meta(ge=0)] = 10
    copy_paste: Share = 0
    copy_paste_mode: Literal["flip", "mixup"] = "flip"
    mixup: Share = 0
    cutmix: Share = 0
    degrees: Annotated[float, Meta(ge=0, le=180)] = 0
    translate: Share = 0.1
    scale: Share = 0.5
    scale_range: tuple[_Factor, _Factor] | None = None  # a `scale` that is written as a pair
    shear: Annotated[float, Meta(ge=0, le=89)] = 0
    perspective: Annotated[float, Meta(ge=0, le=0.01)] = 0
    hsv_h: Share = 0.015
    hsv_s: Share = 0.7
    hsv_v: Share = 0.4
    flipud: Share = 0
    fliplr: Share = 0.5
    bgr: Share = 0

    version: Annotated[str, Meta(pattern=r"^\d{1,3}\.\d{1,3}(\.\d{1,4})?$")] | None = None
    strides: tuple[int, ...] | None = None
    reg_max: int | None = None
    stopped: Annotated[int, Meta(ge=1)] | None = None  # after so many of its `epochs`

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Arguments:
        """Each key is honoured, known to change no sample, or refused by its name."""
        for key, value in given.items():
            if key in _REFUSED and value:
                raise RecipeError(f"`{key}` {_REFUSED[key]}; set it to null to go on without it")
            if value and key not in (known := {*cls.__struct_fields__, *CARRIED, *REMARKS, *_IDLE}):
                close = nearest(str(key), known).removeprefix("the choices")
                raise RecipeError(
                    f"`{key}` is no argument of Ultralytics {dotted(NEWEST)}, so its effect is"
                    f" unknown; {close if close.startswith('did') else 'set it to null to go on'}"
                )
        if _OTHER_MODEL.fullmatch(name := PureWindowsPath(str(given.get("model"))).stem.lower()):
            raise RecipeError(f"`model` is {name:.60}, which has a trainer of its own")
        values = _tidied({k: v for k, v in given.items() if k in cls.__struct_fields__})
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            cause, _, path = str(error).partition(" - at `$.")
            key = re.split(r"[\[`]", path)[0].removesuffix("_range")
            choices = {"task": "detect, segment, obb and pose", "mode": "train and val"}
            cause = f"only {choices[key]} can be inspected" if key in choices else cause
            raise RecipeError(f"`{key}` cannot be {given.get(key)!r:.60}: {cause}") from error

    @property
    def release(self) -> Version:
        """A version such as "8.3" stands for its last release."""
        major, minor, patch = (*map(int, (self.version or dotted(NEWEST)).split(".")), 999)[:3]
        return major, minor, patch

    @property
    def levels(self) -> tuple[int, ...]:
        model = StockModel.named(self.model)
        return self.strides or (model.strides if model else USUAL_STRIDES)

    @property
    def bins(self) -> int:
        model = StockModel.named(self.model)
        return self.reg_max or (1 if model and model.family == "yolo26" else 16)

    @property
    def grid(self) -> int:
        """px; every side of an input is a multiple of it."""
        return max(32, *self.levels)

    @property
    def size(self) -> int:
        return math.ceil(self.imgsz / self.grid) * self.grid

    @property
    def gpus(self) -> int:
        return max(len(re.findall(r"\d+", str(self.device))), 1)

    @property
    def mixing_epochs(self) -> int:
        """How many epochs come before the mosaic closes."""
        if self.epochs < self.close_mosaic and self.release < (8, 4, 157):
            return self.epochs  # these wait for an epoch below 0, which never comes
        return max(self.epochs - self.close_mosaic, 0)


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def _tidied(values: dict[str, Any]) -> dict[str, Any]:
    """The values in the one form that `Arguments` has for each. Null stands for the default."""
    values = {key: value for key, value in values.items() if value not in (None, "")}
    if "task" not in values and (model := StockModel.named(str(values.get("model")))):
        values["task"] = model.task
    for key in "classes", "fraction", "strides":
        if key in values and not isinstance(values[key], list | tuple):
            values[key] = [values[key]]
    if isinstance(sides := values.get("imgsz"), list | tuple) and {*map(type, sides)} == {int}:
        values["imgsz"] = max(sides)
    if isinstance(values.get("scale"), list | tuple):
        values["scale_range"] = values.pop("scale")
    if isinstance(values.get("multi_scale"), bool):  # a switch before 8.4
        values["multi_scale"] *= 0.5
    for key in "degrees", "shear":  # both are drawn from minus to plus that much
        if type(values.get(key)) in (int, float):
            values[key] = 180 if key == "degrees" and values[key] == 360 else abs(values[key])
    if "version" in values:
        values["version"] = str(values["version"])
    return values

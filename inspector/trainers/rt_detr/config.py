"""A config of the RT-DETR family: its includes, its presets, and the recipe that it stands for."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from inspector.common.errors import DatasetError, RecipeError
from inspector.common.yamltext import MAX_BYTES, parse_yaml
from inspector.components.component import Share, Side
from inspector.components.trainer import Document
from inspector.components.translation import (
    Entry,
    Translation,
    flattened,
    not_followed,
    reading,
    step,
)
from inspector.datasets.files import Files
from inspector.trainers.arguments import color, pair, spread
from inspector.trainers.detr import READ_LABELS
from inspector.trainers.torchvision.reading import steps_of

KEY, INCLUDE = "rt_detr", "__include__"
MOSAIC, SINGLE = "mosaic", "single"  # the two branches of DEIM

_MOST_FILES = 100  # that one config includes, each as often as it is named
_FOREVER = 1_000_000  # the last epoch that a step can name
_Epoch = Annotated[int, Meta(ge=0)]
_Count = Annotated[int, Meta(ge=1)]
_CONVERSIONS = (
    "ConvertPILImage",
    "ConvertBoxes",
    "ConvertBox",
    "ToImageTensor",
    "ConvertDtype",
    "EmptyTransform",
)


class Config(msgspec.Struct, frozen=True, omit_defaults=True):
    """The settings that bear on the samples, by their last keys in the YAML."""

    ops: list[dict[str, Any]] = []
    policy_epoch: _Epoch | tuple[_Epoch, ...] | None = None
    policy_ops: list[str] = []
    mosaic_prob: float = 0
    epoches: _Count = 72
    num_queries: _Count = 300
    num_classes: _Count | None = None
    remap_mscoco_category: bool = False
    total_batch_size: _Count = 16
    drop_last: bool = True
    scales: list[Any] | None = None
    base_size: Side = 640
    base_size_repeat: Annotated[int, Meta(ge=0, le=200)] | None = None
    stop_epoch: _Epoch | None = None
    mixup_prob: Share = 0
    mixup_epochs: tuple[_Epoch, _Epoch] = (0, 0)
    copyblend_prob: float = 0
    # How to name these to the trainer again.
    file: str = "CONFIG.yml"
    decoder: str = "RTDETRTransformerv2"
    epochs_key: str = "epoches"
    eval_spatial_size: list[int] = msgspec.field(default_factory=lambda: [640, 640])
    overridden: list[str] = []  # the settings that are no longer as the file has them

    @property
    def is_of_rt_detr(self) -> bool:
        """Whether it is for RT-DETR's repository, which is laid out unlike D-FINE's and DEIM's."""
        return self.decoder.startswith("RTDETR") and not isinstance(self.policy_epoch, tuple)

    @property
    def is_of_first_release(self) -> bool:
        return any(op["type"] == "ConvertBox" for op in self.ops)

    @property
    def sizes(self) -> list[Any]:
        """The sizes from which each batch gets one."""
        if self.base_size_repeat is None:
            return self.scales or []
        least, most = (int(self.base_size * share / 32) * 32 for share in (0.75, 1.25))
        steps = [32 * number for number in range((self.base_size - least) // 32)]
        return sorted(
            [
                *(least + n for n in steps),
                *[self.base_size] * self.base_size_repeat,
                *(most - n for n in steps),
            ]
        )

    @property
    def phases(self) -> tuple[int, int, int]:
        """The epochs at which the policy's steps start, the mosaic ends, and all of them end."""
        if isinstance(self.policy_epoch, tuple):
            start, middle, end = self.policy_epoch
            return start, middle, end
        end = _FOREVER + 1 if self.policy_epoch is None else self.policy_epoch
        return 0, end, end


_SANITIZE = {"type": "SanitizeBoundingBoxes", "min_size": 1}
_RANDOM = [
    {"type": "RandomPhotometricDistort", "p": 0.5},
    {"type": "RandomZoomOut", "fill": 0},
    {"type": "RandomIoUCrop", "p": 0.8},
]
_OPS = [
    *_RANDOM,
    _SANITIZE,
    {"type": "RandomHorizontalFlip"},
    {"type": "Resize", "size": [640, 640]},
    _SANITIZE,
    {"type": "ConvertPILImage", "dtype": "float32", "scale": True},
    {"type": "ConvertBoxes", "fmt": "cxcywh", "normalize": True},
]
_MOSAIC = {
    "type": "Mosaic",
    "output_size": 320,
    "rotation_range": 10,
    "fill_value": 0,
    "use_cache": False,
}
_COMMON = {"ops": _OPS, "policy_ops": ["Mosaic", *(op["type"] for op in _RANDOM)]}
_D_FINE = _COMMON | {"base_size_repeat": 4, "total_batch_size": 32, "decoder": "DFINETransformer"}
# RT-DETRv2 R50, D-FINE L and DEIM L.
PRESETS: dict[str, dict[str, Any]] = {
    "rt-detr": _COMMON
    | {"policy_epoch": 71, "stop_epoch": 71, "scales": sorted([*range(480, 801, 32), 640, 640])},
    "d-fine": _D_FINE
    | {"epoches": 80, "epochs_key": "epochs", "policy_epoch": 72, "stop_epoch": 72},
    "deim": _D_FINE
    | {
        "ops": [_MOSAIC, *_OPS],
        "epoches": 58,
        "policy_epoch": [4, 29, 50],
        "stop_epoch": 50,
        "mosaic_prob": 0.5,
        "mixup_prob": 0.5,
        "mixup_epochs": [4, 29],
    },
}


def merged_config(file: Path, files: Files) -> dict[str, Any]:
    """A config with its includes applied. Only plain data is read, and only what `files` allows."""
    opened: list[Path] = []

    def load(path: Path, including: tuple[Path, ...]) -> dict[str, Any]:
        opened.append(path)
        if path in including:
            raise DatasetError(f"{path} includes itself")
        if len(opened) > _MOST_FILES:
            raise DatasetError(f"{file} includes over {_MOST_FILES} files")
        try:
            with files.open(path) as stream:
                document = parse_yaml(stream.read(MAX_BYTES + 1)) or {}
        except (DatasetError, ValueError) as error:
            cause = str(error) if isinstance(error, DatasetError) else f"{path}: {error}"
            raise DatasetError(
                f"{cause}, and {including[-1]} includes it" if including else cause
            ) from error
        names = document.get(INCLUDE) or [] if isinstance(document, dict) else None
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise DatasetError(f"{path} must be a mapping, with a list of paths as its {INCLUDE}")
        result: dict[str, Any] = {}
        for name in names:
            included = Path(os.path.normpath(path.parent / os.path.expanduser(name)))  # noqa: PTH111
            result = _merged(result, load(included, (*including, path)))
        return _merged(result, document)

    return load(file, ())


def section(config: Any, *keys: str) -> Mapping[str, Any]:
    """The mapping under these keys, or an empty one."""
    for key in keys:
        config = config.get(key) if isinstance(config, Mapping) else None
    return config if isinstance(config, Mapping) else {}


def flat_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """A merged config's settings under the names that `Config` has."""
    loader = section(config, "train_dataloader")
    transforms = section(loader, "dataset", "transforms")
    policy, model = section(transforms, "policy"), section(config, str(config.get("model")))
    if not transforms.get("ops"):
        raise RecipeError(
            "it has no `train_dataloader.dataset.transforms.ops`; open the config that includes it"
        )
    if policy.get("name", "default") not in ("default", "stop_epoch"):
        raise not_followed(f"The policy {policy['name']!r:.40}", "only stop_epoch is known")
    decoder, epochs_key = (
        str(model.get("decoder", Config().decoder)),
        "epochs" if "epochs" in config else "epoches",
    )
    found = {
        "scales": model.get("multi_scale"),  # where the first RT-DETR has them
        "total_batch_size": loader.get("batch_size"),
        **config,
        **loader,
        **transforms,
        **section(loader, "collate_fn"),
        **(
            {f"policy_{key}": value for key, value in policy.items()}
            if policy.get("name") == "stop_epoch"
            else {}
        ),
        "epoches": config.get(epochs_key),
        "num_queries": section(config, decoder).get("num_queries"),
    }
    return {key: value for key, value in found.items() if value is not None} | {
        "decoder": decoder,
        "epochs_key": epochs_key,
        "overridden": [],
    }


def op_steps(config: Config, into: Translation) -> list[list[Entry]]:
    """The steps of each of the config's `ops`, with their epochs and branches."""
    start, middle, end = config.phases
    has_mosaic = any(op["type"] == "Mosaic" for op in config.ops)
    is_chosen = has_mosaic and isinstance(config.policy_epoch, tuple)
    each = []
    for op in config.ops:
        name = op["type"]
        place = _within(start, end) if name in config.policy_ops else {}
        if is_chosen and name in ("Mosaic", "RandomZoomOut", "RandomIoUCrop"):
            place["branch"] = MOSAIC if name == "Mosaic" else SINGLE
        steps = [entry | place for entry in _steps_of_op(name, op, into)]
        if is_chosen and name == "Mosaic":
            chance = min(max(config.mosaic_prob, 0), 1)
            choices = [
                {"type": "choose", "branches": {MOSAIC: chance, SINGLE: 1 - chance}}
                | _within(start, middle),
                {"type": "choose", "branches": {SINGLE: 1}} | _within(middle, _FOREVER + 1),
            ]
            steps = [*choices, *(entry | _within(start, middle) for entry in steps)]
        each.append(steps)
    return each


def document_of(config: Config) -> Document:
    into = Translation(normalize={"scale": 255, "layout": "chw"})
    with reading("`ops` or `policy`"):
        steps = [entry for entries in op_steps(config, into) for entry in entries]
    if config.mixup_prob:
        # A concentration of 64 comes nearest to DEIM's weights, which lie from 0.45 to 0.55.
        steps.append(
            step("mixup", p=config.mixup_prob, concentration=64) | _within(*config.mixup_epochs)
        )
        into.notes.append(
            "Mixup blends with a random image here, and with the batch's previous one in DEIM."
        )
    if config.copyblend_prob:
        into.notes.append("Left out: CopyBlend, which pastes three more objects into some samples.")
    if config.sizes:
        stop = _FOREVER + 1 if config.stop_epoch is None else config.stop_epoch
        into.batch.append(step("random_size", sizes=config.sizes) | _within(0, stop))
    return into.document([*READ_LABELS, *steps]) | {
        "description": "What a detector of the RT-DETR family is trained on.",
        "epochs": config.epoches,
        "fuse": False,  # so that a picture shows the detail that was lost on its way
        "targets": [{"type": "queries", "queries": config.num_queries}],
        "order": {"batch_size": config.total_batch_size, "drop_last": config.drop_last},
        KEY: msgspec.to_builtins(config),
    }


def _steps_of_op(name: str, op: Mapping[str, Any], into: Translation) -> list[Entry]:
    if name in _CONVERSIONS:
        return []
    if name == "PadToSize":
        width, height = map(int, pair(op["size"]))
        return [
            step(
                "pad_to",
                width=width,
                height=height,
                position="top-left",
                fill=color(op.get("fill"), name, into),
            )
        ]
    if name == "Mosaic":
        if (chance := op.get("probability", 1)) < 1:
            raise not_followed(name, f"its `probability` is {chance}; use mosaic_prob instead")
        if op.get("use_cache", True):
            into.notes.append("A mosaic's partners are any images here, and recent ones in DEIM.")
        affine = {
            "degrees": spread(op.get("rotation_range", 0)),
            "translate": op.get("translation_range", (0.1, 0.1)),
            "scale": op.get("scaling_range", (0.5, 1.5)),
            "fill": op.get("fill_value", 114),
        }
        grid = step(
            "grid_mosaic", short=op.get("output_size", 320), max_size=op.get("max_size") or 0
        )
        return [grid, *flattened(steps_of("RandomAffine", affine, into))]
    return flattened(
        steps_of({"SanitizeBoundingBox": "SanitizeBoundingBoxes"}.get(name, name), op, into)
    )


def _within(start: int, stop: int) -> Entry:
    """The parameters of a step that runs from the epoch `start` until before `stop`."""
    if stop <= start:
        return {"enabled": False}
    return {"epochs": [start, min(stop - 1, _FOREVER)]} if start or stop <= _FOREVER else {}


def _merged(base: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Mappings merge deeply, and anything else is replaced whole."""
    both = (
        key for key in later if isinstance(later[key], dict) and isinstance(base.get(key), dict)
    )
    return base | later | {key: _merged(base[key], later[key]) for key in both}

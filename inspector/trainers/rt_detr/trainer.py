"""The RT-DETR family behind the trainers' interface. Its config stands for a run."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from inspector.checks.finding import Finding
from inspector.common import shell
from inspector.common.errors import DatasetError, RecipeError
from inspector.components.trainer import (
    Change,
    Document,
    RunData,
    RunPart,
    Settings,
    register_trainer,
)
from inspector.components.translation import Translation
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.evaluation.validator import Validator
from inspector.pipeline import Recipe
from inspector.trainers import detr
from inspector.trainers.rt_detr.config import (
    INCLUDE,
    KEY,
    MOSAIC,
    PRESETS,
    Config,
    document_of,
    flat_settings,
    merged_config,
    op_steps,
    section,
)

_CONFIG = re.compile(
    rf"^\ufeff?({INCLUDE}|train_dataloader|postprocessor|epoches) *:", re.MULTILINE
)
_COCO_IDS = sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})
_TRANSFORMS, _COLLATE = "train_dataloader.dataset.transforms", "train_dataloader.collate_fn"


@dataclass(frozen=True)
class RtDetrValidator(Validator):
    trainer_name = "RT-DETR"

    remaps: bool = False

    def class_numbers(self, data: Dataset) -> list[int | None]:
        """The number that the network gives each class of `data`."""
        ids = detr.category_ids(data)
        return [_COCO_IDS.index(n) if n in _COCO_IDS else None for n in ids] if self.remaps else ids


@register_trainer
class RtDetr(detr.DetrTrainer):
    name, key, presets = "RT-DETR", KEY, tuple(PRESETS)
    tried_changes = "num_queries and RandomZoomOut"

    def run_file(self, path: Path, files: Files) -> Path | None:
        is_yaml = path.suffix.lower() in (".yml", ".yaml") and files.is_file(path)
        return path if is_yaml and _CONFIG.search(files.head(path)) else None

    def run_name(self, file: Path) -> str:
        return str(file)

    def run_settings(self, file: Path, files: Files) -> Settings:
        return merged_config(file, files)

    def run_data(self, file: Path, files: Files) -> RunData:
        written = section(merged_config(file, files), "train_dataloader", "dataset").get("ann_file")
        if written is None:
            raise DatasetError(f"{file} names no dataset; open the config that includes it")
        found = detr.located(written, file, files) if isinstance(written, str) else None
        if found and files.is_file(found.path):
            return found
        raise DatasetError(
            f"{file}: its `ann_file`, {written!r:.200}, is neither there nor near the config; open"
            f" the dataset by its own path, and give the config as the recipe: --recipe {file}"
        )

    def run_parts(self, file: Path, files: Files) -> list[RunPart]:
        config = merged_config(file, files)
        parts: list[RunPart] = []
        for split in "train", "val":
            given = section(config, f"{split}_dataloader", "dataset")
            labels, images = (
                detr.located(str(given.get(key)), file, files) for key in ("ann_file", "img_folder")
            )
            is_new = labels and all(labels.path != part.path for part in parts)
            if labels and is_new and files.is_file(labels.path):
                parts.append(RunPart(labels.path, images.path if images else None, split))
        return parts

    def run_document(self, file: Path, files: Files, changes: Settings) -> Document:
        try:
            settings = flat_settings(merged_config(file, files)) | {"file": str(file)}
        except DatasetError as error:
            raise RecipeError(str(error)) from error
        return _document(settings, changes)

    def preset_document(self, name: str, changes: Settings) -> Document:
        return _document(PRESETS[name], changes)

    def settings_document(self, settings: Settings, changes: Settings) -> Document | None:
        if INCLUDE in settings:
            raise RecipeError(
                "it includes other files, so give it by its path: --recipe CONFIG.yml"
            )
        return (
            _document(flat_settings(settings), changes) if "train_dataloader" in settings else None
        )

    def config_findings(self, data: Dataset, recipe: Recipe) -> Iterator[Finding]:
        config, ids = _config(recipe), detr.category_ids(data)
        if None not in ids:
            numbers = RtDetrValidator(remaps=config.remap_mscoco_category).class_numbers(data)
            used = np.unique(data.classes[~data.stray]).tolist()
            for at in [at for at in used if numbers[at] is None][:1]:
                message = (
                    "remap_mscoco_category looks ids up in MS-COCO's table, which lacks the"
                    f" id {ids[at]} of {data.class_names[at]!r}; turn it off, with a num_classes of"
                    f" {max(n or 0 for n in ids) + 1}"
                )
                yield Finding.on_dataset("class-id-out-of-range", message)
            if config.num_classes:
                yield from detr.beyond_the_head(data, numbers, config.num_classes)
        ends = [
            config.phases[2] if config.policy_epoch else 0,
            config.stop_epoch or 0 if config.sizes else 0,
        ]
        if max(ends) >= recipe.epochs:
            message = (
                f"Augmentation stops at epoch {max(ends)}, and the run has {recipe.epochs}"
                " epochs, so it never reaches its last phase on plain pictures"
            )
            yield Finding.on_dataset("unfinished-schedule", message)

    def validator(self, recipe: Recipe) -> Validator:
        return RtDetrValidator(remaps=_config(recipe).remap_mscoco_category)

    def run_validator(self, file: Path, files: Files) -> Validator:
        return RtDetrValidator(remaps=bool(merged_config(file, files).get("remap_mscoco_category")))

    def settings_for(self, recipe: Recipe) -> dict[str, Any]:
        config, steps = _config(recipe), dict[str, Any](recipe.named_steps)
        # Each op is found again by the name that its step had before any edit.
        names = iter(
            [name for name, _ in Recipe(document_of(config)).named_steps][len(detr.READ_LABELS) :]
        )
        ops = []
        for op, entries in zip(config.ops, op_steps(config, Translation()), strict=True):
            parts = [steps.get(next(names)) for _ in entries]
            running = [part for part in parts if part and part.enabled]
            if running or not entries:
                ops.append(
                    op | {key: value for part in running for key, value in _arguments(part).items()}
                )
        mixup, sizes, choice = (steps.get(name) for name in ("mixup", "random_size", "choose"))
        changes = {
            "ops": ops,
            "epoches": recipe.epochs,
            "num_queries": detr.queries_of(recipe) or config.num_queries,
            "total_batch_size": recipe.order.batch_size,
            "mosaic_prob": choice.branches.get(MOSAIC, 0) if choice else config.mosaic_prob,
            "mixup_prob": mixup.p if mixup and mixup.enabled else 0,
        }
        if not sizes or not sizes.enabled:
            changes |= {"scales": None, "base_size_repeat": None}
        elif config.scales:
            changes["scales"] = list(sizes.sizes)
        self.require_same(recipe, _document(recipe.settings_of(KEY), changes))
        return {**recipe.settings_of(KEY), **changes}

    def changes(self, recipe: Recipe) -> Iterator[Change]:
        config, before = detr.parsed(Config, self.settings_for(recipe), {}), _config(recipe)
        settings = msgspec.to_builtins(config) | {"overridden": sorted(_changed(config, before))}
        queries = 3 * config.num_queries
        changes: dict[str, Settings] = {
            f"num_queries={queries}": {"num_queries": queries},
            "Without RandomZoomOut": {
                "ops": [op for op in config.ops if op["type"] != "RandomZoomOut"]
            },
        }
        for title, change in changes.items():
            yield title, partial(Recipe, _document(settings, change), recipe.name)

    def command(self, recipe: Recipe, data: Dataset) -> str:
        config, before = detr.parsed(Config, self.settings_for(recipe), {}), _config(recipe)
        keys, changed = _yaml_keys(config), _changed(config, before)
        updates = {key: getattr(config, name) for name, key in keys.items() if name in changed}
        if "ops" in changed:
            updates |= _validation_updates(config)
        # YAML reads JSON, and with single quotes the line needs no escapes in any shell.
        words = [f"{key}={json.dumps(value)}".replace('"', "'") for key, value in updates.items()]
        script = "tools/train.py" if config.is_of_rt_detr else "train.py"
        return shell.join(["python", script, "-c", config.file, *["-u"] * bool(words), *words])

    def command_notes(self, recipe: Recipe) -> list[str]:
        if _config(recipe).is_of_first_release:
            return ["The first RT-DETR has no -u, so write those settings into the config instead."]
        return ["Run it in the trainer's repository, with your own config and launcher."]


def _changed(config: Config, before: Config) -> set[str]:
    """The settings in which `config` differs from the file that `before` was read from."""
    edited = {name for name in _yaml_keys(config) if getattr(config, name) != getattr(before, name)}
    with_old_ops = msgspec.structs.replace(config, ops=before.ops)
    if op_steps(config, Translation()) == op_steps(with_old_ops, Translation()):
        edited.discard("ops")  # only defaults have been spelt out
    return edited | {*before.overridden}


def _yaml_keys(config: Config) -> dict[str, str]:
    """Where each setting of `Config` stands in the trainer's YAML."""
    keys = {
        "epoches": config.epochs_key,
        "num_classes": "num_classes",
        "remap_mscoco_category": "remap_mscoco_category",
        "num_queries": f"{config.decoder}.num_queries",
        "total_batch_size": "train_dataloader.total_batch_size",
        "drop_last": "train_dataloader.drop_last",
        "ops": f"{_TRANSFORMS}.ops",
        "policy_epoch": f"{_TRANSFORMS}.policy.epoch",
        "policy_ops": f"{_TRANSFORMS}.policy.ops",
        "mosaic_prob": f"{_TRANSFORMS}.mosaic_prob",
    }
    sizes = ["scales"] if config.is_of_rt_detr else ["base_size", "base_size_repeat"]
    of_batches = *sizes, "stop_epoch", "mixup_prob", "mixup_epochs", "copyblend_prob"
    keys |= {name: f"{_COLLATE}.{name}" for name in of_batches}
    if config.is_of_first_release:
        keys |= {"total_batch_size": "train_dataloader.batch_size", "scales": "RTDETR.multi_scale"}
    return keys


def _validation_updates(config: Config) -> dict[str, Any]:
    """The settings that make the model validate at a new training size, if there is one."""
    sizes = [op["size"] for op in config.ops if op["type"] == "Resize"]
    if not sizes or np.size(sizes[-1]) != 2 or list(sizes[-1]) == config.eval_spatial_size:
        return {}
    ops = [op for op in config.ops if op["type"] in ("Resize", "ConvertPILImage", "Normalize")]
    return {"eval_spatial_size": sizes[-1], "val_dataloader.dataset.transforms.ops": ops}


def _document(settings: Settings, changes: Settings) -> Document:
    spelt = {"epoches" if key == "epochs" else key: value for key, value in changes.items()}
    overridden = sorted({*settings.get("overridden", ()), *spelt})
    return document_of(detr.parsed(Config, {**settings, "overridden": overridden}, spelt))


def _config(recipe: Recipe) -> Config:
    return detr.parsed(Config, recipe.settings_of(KEY), {})


def _arguments(step: Any) -> dict[str, Any]:
    """The arguments of an op that hold those parameters of its step that people tune."""
    match step.type:
        case "photometric_distort" | "flip":
            return {"p": step.p}
        case "zoom_out":
            return {"p": step.p, "side_range": [step.min_ratio, step.max_ratio]}
        case "iou_crop":
            return {"p": step.p, "min_scale": step.side[0], "max_scale": step.side[1]}
        case "box_filter":
            return {"min_size": step.min_width}
        case "resize":
            return {"size": [step.height, step.width]}
        case "grid_mosaic":
            return {"output_size": step.short}
        case "random_affine":
            return {"rotation_range": step.angle[1], "scaling_range": list(step.scale)}
    return {}

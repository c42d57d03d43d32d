"""RF-DETR behind the trainers' interface."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from inspector.checks.finding import Finding
from inspector.common import shell
from inspector.common.errors import DatasetError, RecipeError
from inspector.components.trainer import Change, Document, RunData, Settings, register_trainer
from inspector.components.translation import flattened, reading
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.evaluation.validator import Validator
from inspector.pipeline import Recipe
from inspector.pipeline.splits import is_held_out
from inspector.trainers import detr
from inspector.trainers.albumentations.writing import AlbumentationsWriter
from inspector.trainers.code import Call
from inspector.trainers.rf_detr.settings import KEY, Config, document_of, resizing

_RUN_FILE = "training_config.json"
_SEGMENTATION = {"model": "RFDETRSegSmall", "resolution": 384, "patch_size": 12, "num_queries": 100}
_PRESETS = {"rf-detr": {}, "rf-detr-seg": _SEGMENTATION | {"segmentation_head": True}}
_OF_THE_MODEL = "resolution", "num_queries", "num_select"  # the others are arguments of `train`
_FACTORS = 1.25, 1.5, 2  # of the resolution, worth trying


@dataclass(frozen=True)
class RfDetrValidator(Validator):
    trainer_name = "RF-DETR"

    keeps_ids: bool = False

    def class_numbers(self, data: Dataset) -> list[int | None]:
        """The number that the model gives each class of `data`."""
        ids = detr.category_ids(data)
        if None in ids:
            return list(range(len(ids)))
        if self.keeps_ids:
            return ids
        # A category that is only another's parent, as the first of a Roboflow export is, has none.
        headers = map(json.loads, data.tables.documents["header"].to_pylist())
        records = (each for header in headers for each in header.get("categories", ()))
        parents = {
            each.get("supercategory")
            for each in records
            if each.get("supercategory") != each.get("name")
        }
        trained = ~data.images["split"].map(is_held_out).to_numpy(bool)
        used = set(np.unique(data.classes[trained[data.image_of]]).tolist())
        kept = sorted(
            n or 0 for at, n in enumerate(ids) if at in used or data.class_names[at] not in parents
        )
        return [kept.index(number) if number in kept else None for number in ids]


@register_trainer
class RfDetr(detr.DetrTrainer):
    name, key, presets = "RF-DETR", KEY, tuple(_PRESETS)
    tried_changes = "resolution, scale_jitter and num_queries"

    def run_file(self, path: Path, files: Files) -> Path | None:
        file = path if path.name == _RUN_FILE else path / _RUN_FILE
        return file if files.is_file(file) else None

    def run_settings(self, file: Path, files: Files) -> Settings:
        try:
            document = json.loads(files.read(file))
        except (ValueError, RecursionError) as error:
            raise DatasetError(f"{file} is not valid JSON: {error}") from error
        if not isinstance(document, dict) or not (settings := _flat(document)):
            raise DatasetError(f"{file} is not from an RF-DETR run: it has no `train_config`")
        return settings

    def run_data(self, file: Path, files: Files) -> RunData:
        written = self.run_settings(file, files).get("dataset_dir")
        if isinstance(written, str) and (found := detr.located(written, file, files)):
            return found
        raise DatasetError(
            f"{file}: its `dataset_dir`, {written!r:.200}, is neither there nor near the run; open"
            f" the dataset by its own path, and give the run as the recipe: --recipe {file.parent}"
        )

    def run_document(self, file: Path, files: Files, changes: Settings) -> Document:
        try:
            return document_of(detr.parsed(Config, self.run_settings(file, files), changes))
        except DatasetError as error:
            raise RecipeError(str(error)) from error

    def preset_document(self, name: str, changes: Settings) -> Document:
        return document_of(detr.parsed(Config, _PRESETS[name], changes))

    def settings_document(self, settings: Settings, changes: Settings) -> Document | None:
        flat = _flat(settings)
        return document_of(detr.parsed(Config, flat, changes)) if flat else None

    def validation_steps(self, recipe: Recipe) -> list[Document]:
        settings = self.settings_for(recipe) if self.can_train(recipe) else recipe.settings_of(KEY)
        plain = detr.parsed(Config, settings, {"multi_scale": "off", "scale_jitter": False})
        return flattened(resizing(plain))

    def config_findings(self, data: Dataset, recipe: Recipe) -> Iterable[Finding]:
        config = _config(recipe)
        if config.dataset_file != "coco" or not config.num_classes:
            return ()  # it sizes the head by the dataset
        highest = config.num_classes  # the head has one more output than that
        numbers = [n if n and n > highest else None for n in detr.category_ids(data)]
        return detr.beyond_the_head(data, numbers, highest)

    def validator(self, recipe: Recipe) -> Validator:
        return RfDetrValidator(keeps_ids=_config(recipe).dataset_file == "coco")

    def run_validator(self, file: Path, files: Files) -> Validator:
        return RfDetrValidator(
            keeps_ids=self.run_settings(file, files).get("dataset_file") == "coco"
        )

    def settings_for(self, recipe: Recipe) -> dict[str, Any]:
        config = _config(recipe)
        steps: list[Any] = [
            step for step in recipe.steps if step.enabled and step.type != "normalize"
        ]
        start = len(detr.READ_LABELS)
        jitters = any(step.type == "choose" for step in steps[start : start + 1])
        changes: dict[str, Any] = {"scale_jitter": jitters, "epochs": recipe.epochs}
        if config.batch_size != "auto":
            changes["batch_size"] = recipe.order.batch_size
        if not config.pad_targets_to:
            changes["num_queries"] = detr.queries_of(recipe) or config.num_queries
        if not jitters:  # the steps of a `choose` that is turned off do not run
            crop = [step.branch for step in steps[start : start + 1] if step.branch]
            steps = [step for step in steps if step.branch not in crop]
        config = msgspec.structs.replace(config, **changes)
        end = start + len(flattened(resizing(config)))
        for resize in (step for step in steps[start:end] if step.type == "resize"):
            growth = max(resize.choices or [resize.width]) - config.sizes[-1]
            changes["resolution"] = config.resolution + growth // config.unit * config.unit
        rest = Recipe(document_of(config)).steps[end:-1]
        if list(rest) != steps[end:]:
            calls = AlbumentationsWriter(recipe, self.name).nested(steps[end:])
            changes["aug_config"] = [_entry(call) for call in calls]
        config = detr.parsed(Config, recipe.settings_of(KEY), changes)
        # An `aug_config` moves the crop to albumentations, which changes how its side is drawn.
        document, kept = (
            document_of(config),
            Recipe(document_of(_config(recipe))).to_dict()["steps"],
        )
        if "aug_config" in changes and jitters:
            for new, old in zip(document["steps"][start:end], kept[start:end], strict=False):
                if new["type"] == old["type"] in ("resize_short", "side_crop"):
                    new.clear()
                    new.update(old)
        entries = [
            e
            for e, step in zip(recipe.to_dict()["steps"], recipe.steps, strict=True)
            if step in steps or step.type == "normalize"
        ]
        self.require_same(recipe.replace(steps=entries), document)
        return dict(msgspec.to_builtins(config)) | {
            "resolution": config.resolution,
            "num_queries": config.num_queries,
        }

    def changes(self, recipe: Recipe) -> Iterator[Change]:
        settings = self.settings_for(recipe)
        config = detr.parsed(Config, settings, {})
        ideas: list[tuple[str, Any]] = [
            ("resolution", round(config.resolution * n / config.unit) * config.unit)
            for n in _FACTORS
        ]
        for key, value in *ideas, ("scale_jitter", False), ("num_queries", 3 * config.num_queries):
            document = document_of(detr.parsed(Config, settings, {key: value}))
            yield f"{key}={value}", partial(Recipe, document, recipe.name)

    def command(self, recipe: Recipe, data: Dataset) -> str:
        settings = self.settings_for(recipe)
        model = settings.get("model", Config().model)
        settings["num_select"] = settings["num_queries"]
        settings.setdefault("dataset_dir", str((data.opened_with or {}).get("path", ["."])[0]))
        implied = (
            "model",
            "patch_size",
            "num_windows",
            "num_classes",
            "segmentation_head",
            "use_grouppose_keypoints",
        )
        made, trained = (
            ", ".join(
                f"{key}={value!r}"
                for key, value in settings.items()
                if key not in implied and (key in _OF_THE_MODEL) == is_model
            )
            for is_model in (True, False)
        )
        return shell.join(
            ["python", "-c", f"import rfdetr; rfdetr.{model}({made}).train({trained})"]
        )

    def command_notes(self, recipe: Recipe) -> list[str]:
        return ["Add your other arguments of `train`, such as `lr` and `output_dir`."]


def _flat(document: Settings) -> dict[str, Any]:
    """The settings of a `training_config.json` in one mapping, or none if it is another file."""
    train, model = document.get("train_config"), document.get("model_config")
    if not isinstance(train, dict) or not isinstance(model, dict):
        return {}
    name = str(document.get("model_config_type", Config().model)).removesuffix("Config")
    return {**train, **model, "model": name}


def _config(recipe: Recipe) -> Config:
    return detr.parsed(Config, recipe.settings_of(KEY), {})


def _entry(call: Call) -> dict[str, Any]:
    """A transform as `aug_config` has it."""
    with reading(call.name):
        inner = {"transforms": [*map(_entry, call.positional[0])]} if call.positional else {}
    return {call.name: inner | call.keywords}

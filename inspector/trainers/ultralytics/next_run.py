"""Proposes the changes that Ultralytics' arguments can make, and writes the lines to run."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from msgspec.structs import replace

from inspector.common import shell
from inspector.common.errors import RecipeError
from inspector.components.trainer import Change
from inspector.datasets import Dataset
from inspector.datasets.formats.yolo.settings import settings_file
from inspector.links import DatasetArguments
from inspector.pipeline import Recipe
from inspector.pipeline.splits import Splits, Subset
from inspector.steps.tile import Tile
from inspector.trainers.ultralytics.arguments import KEY, RELATIVE_DATA, Arguments, StockModel
from inspector.trainers.ultralytics.data_yaml import has_relative_root, yaml_fault
from inspector.trainers.ultralytics.to_arguments import (
    arguments_of,
    command,
    training_arguments,
    with_strides,
)
from inspector.trainers.ultralytics.to_recipe import translated
from inspector.trainers.ultralytics.verification import is_as_written

_FACTORS = 1.25, 1.5, 2
_FORMATS = {"detect": "yolo", "segment": "yolo-seg", "obb": "yolo-obb", "pose": "yolo-pose"}


def run_arguments(recipe: Recipe) -> dict[str, Any] | None:
    """The recipe as Ultralytics' arguments, or None if it is no run's or they cannot say it."""
    with suppress(RecipeError):
        return arguments_of(recipe) if recipe.settings_of(KEY) else None
    return None


def argument_changes(recipe: Recipe) -> Iterator[Change]:
    arguments = arguments_of(recipe)
    run = Arguments.parse(arguments)
    changes: list[dict[str, Any]] = [
        {"imgsz": round(run.size * factor / run.grid) * run.grid} for factor in _FACTORS
    ]
    if run.scale_range is None and run.scale:
        changes += [{"scale": round(run.scale / 2, 3)}]
    if run.task == "segment":
        changes += [{"mask_ratio": ratio} for ratio in (2, 1) if ratio < run.mask_ratio]
        changes += [{"overlap_mask": False}] * run.overlap_mask
    for change in changes:
        ((key, value),) = change.items()
        yield f"{key}={value}", partial(_recipe_of, arguments | change, recipe.name)
    with suppress(RecipeError):  # there is none for this task, or it is one already
        finer = with_strides(arguments, (4, *run.levels))
        yield f"model={finer['model']}", partial(_recipe_of, finer, recipe.name)


def _recipe_of(arguments: dict[str, Any], name: str) -> Recipe:
    return Recipe(translated(arguments), name)


def commands(
    recipe: Recipe,
    data: Dataset,
    *,
    splits: Splits = None,
    epochs: int | None = None,
    absolute: bool = False,
) -> list[str]:
    """The lines to run, one after the other. There are none if Ultralytics cannot train so.

    Where Ultralytics cannot use the dataset as it is, the first line writes it to a new folder.

    Args:
        splits: The splits to train on, as `Pipeline.splits` has them.
        epochs: The length of the schedule, if it is not the recipe's.
        absolute: Write whole paths, for a shell that may be in another folder.
    """
    tiles = [step for step in recipe.steps if isinstance(step, Tile) and step.enabled]
    steps = [entry for entry in recipe.to_dict().get("steps") or [] if entry["type"] != "tile"]
    untiled = recipe.replace(steps=steps, epochs=epochs or recipe.epochs)
    if run_arguments(untiled) is None or len(tiles) > 1:
        return []
    arguments = training_arguments(untiled)
    if arguments["task"] == "pose" and not data.max_keypoints:
        return []
    if model := arguments.get("model"):
        arguments["model"] = _downloadable(model)
    device = str(arguments.get("device"))
    # The first GPU is the default, and naming it fails without one. Apple's is only on a Mac.
    if device in ("0", "[0]", "cuda:0") or (device == "mps" and sys.platform != "darwin"):
        del arguments["device"]
    is_old = Arguments.parse(recipe.settings_of(KEY)).release < RELATIVE_DATA
    absolute |= is_old
    options = _training_splits(recipe, data, splits)
    if not tiles and not options and (file := _usable_yaml(data, is_movable=absolute)):
        return [command(arguments | {"data": _written(file, absolute)})]
    to = _FORMATS[arguments["task"]]
    verb, name = ("tile", f"tiles-{tiles[0].size}") if tiles else ("convert", f"as-{to}")
    options += [word for tile in tiles for word in _tile_options(tile)]
    folder = _unused(name)
    export = [
        verb,
        *_source(data, absolute),
        *options,
        "--to",
        to,
        "-o",
        _written(folder, absolute),
    ]
    train = command(arguments | {"data": _written(folder / "data.yaml", absolute)})
    return [shell.join(["inspector", *export]), train]


def missing_model(recipe: Recipe) -> str | None:
    """The run's model, if that is a file of the user's own which is not on this machine."""
    model = recipe.settings_of(KEY).get("model")
    return None if not model or StockModel.named(model) or Path(model).is_file() else str(model)


def _downloadable(model: str) -> str:
    """A stock model from another machine's folder goes by its name, which Ultralytics fetches."""
    is_elsewhere = StockModel.named(model) and not Path(model).is_file()
    return PureWindowsPath(model).name if is_elsewhere else model


def _usable_yaml(data: Dataset, is_movable: bool) -> Path | None:
    """The dataset's YAML, if Ultralytics would read from it just what is open here."""
    if not is_as_written(data) or set(data.opened_with or ()) - {"path", "edits"}:
        return None
    if yaml_fault(data, Path.cwd()) or (is_movable and has_relative_root(data)):
        return None
    return settings_file(data)


def _training_splits(recipe: Recipe, data: Dataset, splits: Splits) -> list[str]:
    """The option that makes these splits the training set, unless they are that already."""
    if splits is None or recipe.order.evaluation:
        return []
    chosen, usual = (Subset.of(data, recipe.order, names).images for names in (splits, None))
    if np.array_equal(chosen, usual):
        return []
    return ["--train-on", "all" if splits == "all" else ",".join(splits)]


def _tile_options(tile: Tile) -> list[str]:
    words = ["--size", str(tile.size)]
    for name in "overlap", "min_visible":
        if getattr(tile, name) != getattr(Tile(), name):
            words += [f"--{name.replace('_', '-')}", f"{getattr(tile, name):g}"]
    return words


def _source(data: Dataset, absolute: bool) -> list[str]:
    """The words that open the dataset in a command."""
    opened = DatasetArguments.of(**data.opened_with) if data.opened_with else DatasetArguments()
    paths = tuple(_written(Path(path), absolute) for path in opened.path)
    return replace(opened, path=paths).words


def _unused(name: str) -> Path:
    """A folder that does not exist yet, so that training cannot start on an earlier export."""
    folders = (Path.cwd() / (name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def _written(path: Path, absolute: bool) -> str:
    """A path with forward slashes, from the working folder if it lies below that."""
    is_below = not absolute and path.is_relative_to(Path.cwd())
    text = (path.relative_to(Path.cwd()) if is_below else path).as_posix()
    return f"./{text}" if text.startswith("-") else text

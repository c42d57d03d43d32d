"""For an Ultralytics run, only the changes that its arguments can make, and the lines to run."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from inspector.common.errors import RecipeError
from inspector.datasets import Dataset
from inspector.pipeline import Recipe
from inspector.pipeline.links import DatasetArguments
from inspector.pipeline.ultralytics.arguments import Arguments
from inspector.pipeline.ultralytics.export import arguments_of, with_strides
from inspector.pipeline.ultralytics.opened import dataset_argument, train_command
from inspector.pipeline.ultralytics.translation import translated
from inspector.pipeline.ultralytics.verification import has_edits
from inspector.steps.tile import Tile

_FACTORS = 1.25, 1.5, 2
_FORMATS = {"detect": "yolo", "segment": "yolo-seg", "obb": "yolo-obb", "pose": "yolo-pose"}


def run_arguments(recipe: Recipe) -> dict[str, Any] | None:
    """None unless it is a run's or a preset such as yolo11, and Ultralytics can still say it."""
    with suppress(RecipeError):
        return arguments_of(recipe) if recipe.ultralytics else None
    return None


def argument_changes(
    recipe: Recipe, arguments: dict[str, Any]
) -> Iterator[tuple[str, Callable[[], Recipe]]]:
    own = Arguments.parse(arguments)
    changes: list[dict[str, Any]] = [
        {"imgsz": round(own.size * factor / own.grid) * own.grid} for factor in _FACTORS
    ]
    if own.scale_range is None and own.scale:
        changes += [{"scale": round(own.scale / 2, 3)}]
    if own.task == "segment":
        changes += [{"mask_ratio": ratio} for ratio in (2, 1) if ratio < own.mask_ratio]
        changes += [{"overlap_mask": False}] * own.overlap_mask
    for change in changes:
        ((key, value),) = change.items()
        yield f"{key}={value}", partial(_recipe_of, arguments | change, recipe.name)
    with suppress(RecipeError):  # there is none for this task, or it is one already
        finer = with_strides(arguments, (4, *own.levels))
        yield f"model={finer['model']}", partial(_recipe_of, finer, recipe.name)


def commands(recipe: Recipe, data: Dataset) -> list[str]:
    """The shell lines that train by a run's recipe. None if it is no such recipe any more."""
    steps = recipe.to_dict().get("steps") or []
    tiles = [step for step in recipe.steps if isinstance(step, Tile) and step.enabled]
    untiled = recipe.replace(steps=[entry for entry in steps if entry["type"] != "tile"])
    if (arguments := run_arguments(untiled)) is None or len(tiles) > 1:
        return []
    if arguments["task"] == "pose" and not data.max_keypoints:
        return []
    opened = DatasetArguments.of(**data.opened_with) if data.opened_with else DatasetArguments()
    if as_yolo := dataset_argument(data):
        opened = replace(opened, path=(as_yolo,))
    source, to = opened.in_a_command, _FORMATS[arguments["task"]]
    if tiles:
        (tile,) = tiles
        folder = f"tiles-{tile.size}"
        options = "".join(
            f" --{name.replace('_', '-')} {getattr(tile, name):g}"
            for name in ("overlap", "min_visible")
            if getattr(tile, name) != getattr(Tile(), name)
        )
        first = f"inspector tile {source} --size {tile.size}{options} --to {to} -o {folder}"
    elif as_yolo and not has_edits(data):
        return [train_command(untiled, as_yolo)]
    else:
        folder = f"as-{to}"
        first = f"inspector convert {source} --to {to} -o {folder}"
    return [first, train_command(untiled, f"{folder}/data.yaml")]


def _recipe_of(arguments: dict[str, Any], name: str) -> Recipe:
    return Recipe(translated(arguments), name)

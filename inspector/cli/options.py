"""The options that commands share, to open a dataset and to choose a recipe."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import pyarrow.compute as pc
import typer

from inspector.cli.terminal import errors, plain
from inspector.common import shell
from inspector.common.errors import InspectorError
from inspector.common.text import counted
from inspector.common.yamltext import parse_yaml
from inspector.components.trainer import find_run
from inspector.datasets import Dataset, open_dataset
from inspector.datasets.editing.places import places_of
from inspector.datasets.files import Files
from inspector.datasets.formats import FORMATS
from inspector.datasets.read.reading import Sizes
from inspector.pipeline import Recipe, presets
from inspector.pipeline.recipe.runs import run_recipe

DatasetPaths = Annotated[
    list[Path],
    typer.Argument(
        metavar="DATASET...",
        help="Label files or folders, or a training run; several open as one.",
    ),
]
_TRAINING_PRESETS = ", ".join(name for name in presets() if not name.endswith("-eval"))
RECIPE_HELP = (
    "A YAML file, a training run's folder or config, your own transform as FILE.py:NAME, or a"
    f" preset: {_TRAINING_PRESETS}."
    " By default, that of the run that is given as DATASET."
)
RecipeOption = Annotated[str | None, typer.Option("--recipe", "-r", help=RECIPE_HELP)]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Replace an argument of a training run or preset, or give its version, strides or"
        " reg_max. Repeatable.",
    ),
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seed of every random draw.")]
SplitsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--splits",
        metavar="NAMES",
        callback=lambda given: [name.strip() for text in given or () for name in text.split(",")],
        help="Which splits to use: a,b or all. By default a training recipe leaves out val and"
        " test, and an evaluation recipe takes val.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def recipe_if_any(
    data: Dataset | None, name: str | None, settings: list[str] | None, root: Path | None = None
) -> Recipe | None:
    """Load the recipe `name` or, without one, that of the run given as the dataset, or None."""
    changes = dict(map(_setting, settings or ()))
    if name is not None:
        if name.rpartition(":")[0].endswith(".py"):
            if changes:
                raise InspectorError(
                    "--set changes a run or a preset; edit a transform in its file"
                )
            from inspector.cli.user_code import recipe_of_transform  # slow to import

            return recipe_of_transform(name, root)
        if root and name not in presets() and (run := find_run(name, Files(root))):
            return Recipe.of_run(run, Files(root), changes)
        return Recipe.load(name, **changes)
    recipe = None if data is None else run_recipe(data, changes)
    if changes and recipe is None:
        raise InspectorError("--set needs a training run, or a --recipe such as yolo11")
    return recipe


def chosen_recipe(data: Dataset, name: str | None, settings: list[str] | None) -> Recipe:
    if (recipe := recipe_if_any(data, name, settings)) is None:
        raise InspectorError("name a --recipe, or give a training run's folder as the dataset")
    return recipe


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key.isidentifier():
        raise InspectorError(f"--set takes KEY=VALUE, such as imgsz=1280, not {text!r}")
    try:
        return key, parse_yaml(f"[{value.strip('()[]')}]" if "," in value else value)
    except ValueError as error:
        raise InspectorError(f"--set {key}: {error}") from error


def _option(name: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=help, metavar=metavar, rich_help_panel="Reading the dataset")


def _open_options(
    format: Annotated[
        str | None, _option("--format", f"One of {', '.join(FORMATS)}.", "NAME")
    ] = None,
    images: Annotated[Path | None, _option("--images", "The folder of images.", "FOLDER")] = None,
    split: Annotated[str | None, _option("--split", "Only this split.", "NAME")] = None,
    class_names: Annotated[
        str | None,
        _option("--classes", "Class names: a,b,c or a file with one name per line.", "NAMES"),
    ] = None,
    relative: Annotated[bool, _option("--relative", "Coordinates run from 0 to 1.")] = False,
    separator: Annotated[str | None, _option("--separator", "Between a list's fields.")] = None,
    sizes: Annotated[Sizes, _option("--sizes", "Where image sizes come from.")] = "declared",
    edits: Annotated[Path | None, _option("--edits", "Edits that the app saved.", "FILE")] = None,
) -> dict[str, Any]:
    """Convert the command line's options to keywords for `open_dataset`."""
    return {
        "format": format,
        "images": str(images) if images else None,
        "split": split,
        "class_names": _class_names(class_names) if class_names else None,
        "relative": relative,
        "separator": separator and separator.replace("\\t", "\t"),
        "sizes": sizes,
        "edits": str(edits) if edits else None,
    }


def _class_names(text: str) -> list[str] | str:
    is_file = "," not in text and (Path(text).suffix or Path(text).is_file())
    return text if is_file else [name.strip() for name in text.split(",")]


def with_open_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options for reading a dataset, in place of its `open_options` parameter.

    That parameter receives them as a dict of keywords for `open_dataset`.
    """
    shared = _parameters(_open_options)

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = _open_options(**{option.name: arguments.pop(option.name) for option in shared})
        command(**arguments, open_options=options)

    kept = [parameter for parameter in _parameters(command) if parameter.name != "open_options"]
    return _signed(run, kept + shared)


def opened(paths: list[Path], open_options: dict[str, Any]) -> Dataset:
    """Open a dataset, and report a moved dataset or stale edits on standard error."""
    with errors.status("Opening the dataset"):
        data = open_dataset(paths, **open_options)
    findings = data.tables.findings
    for message in findings.filter(pc.field("code") == "moved-dataset")["message"]:
        errors.print(plain(message))
    if stale := findings.filter(pc.field("code") == "stale-edit")["message"].to_pylist():
        errors.print(plain(f"Not applied: {counted(len(stale), 'stale edit')}. {stale[0]}"))
    return data


def with_dataset(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the DATASET argument and its options, in place of its `data` parameter.

    @with_dataset
    def count(data: Dataset, as_json: JsonOption = False) -> None: ...
    """

    @functools.wraps(command)
    def run(paths: list[Path], open_options: dict[str, Any], **arguments: Any) -> None:
        data = opened(paths, open_options)
        saved = places_of(data).with_edits()
        if saved and saved not in (data.edited.files if data.edited else ()):
            option = f"--edits {shell.quoted(str(saved))}"
            errors.print(plain(f"The saved edits are not applied; to apply them, use {option}"))
        command(data=data, **arguments)

    paths = inspect.Parameter("paths", inspect.Parameter.KEYWORD_ONLY, annotation=DatasetPaths)
    replaced = [
        paths if parameter.name == "data" else parameter for parameter in _parameters(command)
    ]
    return with_open_options(_signed(run, replaced))


def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    hints = get_type_hints(function, include_extras=True)
    return [
        parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hints[name])
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def _signed(
    function: Callable[..., None], parameters: list[inspect.Parameter]
) -> Callable[..., None]:
    """Set a function's signature and annotations, from which Typer reads a command's options."""
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function

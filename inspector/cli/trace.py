"""`inspector trace` follows one sample through a recipe."""

from __future__ import annotations

import json
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from inspector.cli.options import (
    JsonOption,
    RecipeOption,
    SeedOption,
    SetOption,
    SplitsOption,
    chosen_recipe,
    with_dataset,
)
from inspector.cli.tables import ModelOption, print_values, records
from inspector.cli.terminal import console, plain
from inspector.common.errors import InspectorError
from inspector.common.text import counted
from inspector.curation import spreadsheets
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline, Trace
from inspector.pipeline.fates import fate_table
from inspector.recipe_coverage.appearances import appearances, is_tiled
from inspector.visualization.locations import CANDIDATES_NOTE, Locations
from inspector.visualization.stages import written_draws

_FATE_COLUMNS = "object label encoder fate width height positives kept best_iou level flag reason"
_MAX_PRINTED = 20  # locations of one object that are printed
_TILES_PER_CHUNK = 16  # few, since each tile starts with all of its image's objects


@with_dataset
def trace(
    data: Dataset,
    recipe: RecipeOption = None,
    settings: SetOption = None,
    image: Annotated[
        int | None, typer.Option(min=0, metavar="ROW", help="This image, with all its objects.")
    ] = None,
    row: Annotated[
        int | None,
        typer.Option("--object", min=0, metavar="ROW", help="This object, with its locations."),
    ] = None,
    epoch: Annotated[int, typer.Option(min=0, help="Whose draws to use.")] = 0,
    copy: Annotated[
        int | None,
        typer.Option(min=0, help="Which tile or repeat. By default, one that shows the --object."),
    ] = None,
    seed: SeedOption = 0,
    splits: SplitsOption = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Follow one sample through a recipe: draws, fates, and an object's anchors or points."""
    pipeline = Pipeline(data, chosen_recipe(data, recipe, settings), seed, splits or None)
    image = _chosen_image(data, image, row)
    pipeline = pipeline.with_model(model) if model else pipeline
    sample = pipeline.trace(image, epoch, copy or 0)
    if copy is None and row is not None and is_tiled(pipeline.recipe):
        sample = pipeline.trace(image, epoch, _best_tile(pipeline, image, epoch, row))
    fates, locations = spreadsheets.named(sample.fates, data), {}
    if row is not None:
        fates, locations = fates[fates["object"] == row], _locations(sample, row)
    if as_json:
        document = {
            "image": sample.index,
            "path": data.path(sample.index),
            "epoch": epoch,
            "copy": sample.copy,
            "failure": sample.failure,
            "stages": records(_stages(sample)),
            "fates": records(fates),
            "locations": {name: records(table) for name, table in locations.items()},
        }
        print(json.dumps(document, indent=2))
        return
    console.print(plain(f"{data.path(image)}, epoch {epoch}, copy {sample.copy}"), style="bold")
    if (variants := pipeline.variants(epoch)[sample.index]) > 1:
        console.print(f"It has {variants:,} tiles or mirror images; --copy chooses one.")
    for note in pipeline.notes:
        console.print(plain(note), style="dim")
    if sample.failure:
        console.print(plain(f"This sample cannot be made: {sample.failure}"))
    print_values(_stages(sample).assign(draws=lambda table: table["draws"].map(written_draws)))
    print_values(fates[_FATE_COLUMNS.split()])
    for name, table in locations.items():
        _print_locations(name, table)
    if any(map(sample.candidates_only, pipeline.recipe.encoders)):
        console.print(f"\n{CANDIDATES_NOTE}")


def _chosen_image(data: Dataset, image: int | None, row: int | None) -> int:
    if row is not None and row >= len(data.image_of):
        raise InspectorError(f"there is no object {row} among {len(data.image_of):,}")
    if image is not None:
        return image
    if row is None:
        raise InspectorError("name an --image or an --object, by its row")
    return int(data.image_of[row])


def _best_tile(pipeline: Pipeline, image: int, epoch: int, row: int) -> int:
    """The tile by which coverage judges the object, as a copy's number, or 0 if no tile has it."""
    copies, tables = np.arange(pipeline.variants(epoch)[image]), []
    for part in np.array_split(copies, -(-len(copies) // _TILES_PER_CHUNK)):
        table = fate_table(pipeline.chunk(np.full_like(part, image), epoch, part, batched=False))
        tables.append(table[table["object"] == row])
    seen = appearances(pd.concat(tables), pipeline.recipe).sort_values("borrowed", kind="stable")
    return int(seen["copy"].iloc[0]) if len(seen) else 0


def _stages(sample: Trace) -> pd.DataFrame:
    rows = [(s.name, *s.size, int(s.objects.kept.sum()), s.draws) for s in sample.stages]
    return pd.DataFrame(rows, columns=["step", "width", "height", "objects", "draws"])


def _locations(sample: Trace, row: int) -> dict[str, pd.DataFrame]:
    """An object's positive locations, the best first, and then its near misses, by encoder."""
    if row not in sample.objects.row:
        raise InspectorError(f"object {row} is not in that sample of image {sample.index}")
    kept = np.flatnonzero((sample.objects.row == row) & sample.objects.kept)
    if sample.failure or not len(kept):
        return {}
    at, tables = int(kept[0]), {}  # a mosaic may show the object more than once
    for name in sample.assignment:
        if (found := Locations(sample, name)).levels:
            positives = found.table(found.of_object(at), at).sort_values("iou", ascending=False)
            missed = found.table(found.near_misses(at), at)
            tables[name] = pd.concat([positives.assign(own=True), missed.assign(own=False)])
    return tables


def _print_locations(name: str, table: pd.DataFrame) -> None:
    positives, missed = (table[table["own"] == side].drop(columns="own") for side in (True, False))
    console.print(f"\n{counted(len(positives), 'location')} under {plain(name)}", style="bold")
    print_values(positives.head(_MAX_PRINTED))
    if len(positives) > _MAX_PRINTED:
        console.print(f"and {len(positives) - _MAX_PRINTED:,} more; --json lists them", style="dim")
    if len(missed):
        console.print("\nNear misses", style="bold")
        print_values(missed)

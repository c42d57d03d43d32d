"""`inspector batch` rebuilds the batch of one training step."""

from __future__ import annotations

import json
from pathlib import PurePath
from typing import Annotated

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
from inspector.cli.tables import print_values, records
from inspector.cli.terminal import console, plain, progress_bar
from inspector.datasets import Dataset
from inspector.loader.loader import Loader
from inspector.loader.recovery import Unreadable
from inspector.pipeline import Pipeline
from inspector.recipe_coverage.samples.batches import locate, rebuild

_SAMPLE_COLUMNS = "file image copy width height padding objects lost thinnest not_finite"


@with_dataset
def batch(
    data: Dataset,
    recipe: RecipeOption = None,
    settings: SetOption = None,
    step: Annotated[
        int, typer.Option(min=0, help="Counted from 0, within --epoch or else from the start.")
    ] = 0,
    epoch: Annotated[int | None, typer.Option(min=0, help="Count steps within this epoch.")] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=1, help="Samples per rank. By default, the recipe's.")
    ] = None,
    shuffle: Annotated[
        bool | None, typer.Option("--shuffle/--no-shuffle", help="By default, the recipe's.")
    ] = None,
    drop_last: Annotated[
        bool | None, typer.Option("--drop-last/--no-drop-last", help="By default, the recipe's.")
    ] = None,
    unreadable: Annotated[
        Unreadable, typer.Option(help="What the loader did about an image that it could not read.")
    ] = "raise",
    rank: Annotated[int, typer.Option(min=0, help="Whose batch, of several processes.")] = 0,
    world_size: Annotated[int, typer.Option(min=1, help="How many processes trained.")] = 1,
    seed: SeedOption = 0,
    splits: SplitsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rebuild the batch of one training step, and say what was in it."""
    loader = Loader(
        Pipeline(data, chosen_recipe(data, recipe, settings), seed, splits or None),
        batch_size,
        shuffle,
        rank=rank,
        world_size=world_size,
        drop_last=drop_last,
        unreadable=unreadable,
    )
    if epoch is None:
        with progress_bar("Counting steps") as progress:
            epoch, step = locate(loader, step, progress)
    link = loader.link(epoch, step)
    made = rebuild(loader, epoch, step)
    samples = made.samples.assign(path=[data.path(index) for index in made.samples["image"]])
    if as_json:
        document = {
            "epoch": epoch,
            "step": step,
            "link": link,
            "samples": records(samples),
            "arrays": None if made.arrays is None else records(made.arrays),
        }
        print(json.dumps(document, indent=2))
    else:
        last = len(loader.plan(epoch)) - 1
        console.print(f"Epoch {epoch:,}, step {step:,} of 0–{last:,}", style="bold")
        console.print(plain(f"Images served: {loader.pipeline.subset.note}"))
        if trainer := loader.pipeline.recipe.trainer:
            console.print(
                f"This is the batch of Inspector's loader. {trainer.name}'s cannot be replayed."
            )
        files = [PurePath(path).name for path in samples["path"]]
        print_values(samples.assign(file=files)[_SAMPLE_COLUMNS.split()])
        if made.arrays is not None:
            print_values(made.arrays)
        console.print(f"\nWith the app running, its pictures are at {plain(link)}")
    if made.error:
        raise made.error

"""`inspector anchors` fits a recipe's anchors to a dataset."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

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
from inspector.cli.tables import SchedulerOption, is_recipe, print_table, records, require_writable
from inspector.cli.terminal import console, errors, plain, progress_bar
from inspector.common.parallel import connect
from inspector.common.text import counted
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.suggestions.anchors import MAX_TRIALS, TRIALS, AnchorFit, fit_anchors


@with_dataset
def anchors(
    data: Dataset,
    recipe: RecipeOption = None,
    settings: SetOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the new recipe here."),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which one, if several have anchors.")
    ] = None,
    trials: Annotated[
        int, typer.Option(min=0, max=MAX_TRIALS, help="Changes to try after k-means.")
    ] = TRIALS,
    seed: SeedOption = 0,
    splits: SplitsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fit a recipe's anchors to a dataset. Worse ones are never offered."""
    pipeline = Pipeline(data, chosen_recipe(data, recipe, settings), seed, splits or None)
    require_writable(output, data, is_ours=is_recipe)
    with connect(scheduler) as executor, progress_bar("Fitting anchors") as progress:
        fit = fit_anchors(pipeline, encoder, trials=trials, executor=executor, progress=progress)
    if output:
        fit.recipe.save(output)
        errors.print(plain(f"Wrote {output}{'' if fit.improved else ', with no change'}"))
    if as_json:
        print(json.dumps(_document(fit), indent=2))
    else:
        _print(fit, pipeline)


def _document(fit: AnchorFit) -> dict[str, Any]:
    before, after = records(pd.DataFrame([fit.before, fit.after]))
    return vars(fit) | {
        "recipe": fit.recipe.to_dict(),
        "improved": fit.improved,
        "before": before,
        "after": after,
    }


def _print(fit: AnchorFit, pipeline: Pipeline) -> None:
    console.print(
        f"Fitted on {counted(fit.fitted_images, 'image')}."
        f" Measured on {fit.held_out_images:,} more that the fit did not see,"
        f" in which objects appear {fit.before.appearances:,} times:"
    )
    print_table(wording.fit_table(fit))
    if not fit.improved:
        console.print("\nNo anchors were found that beat the recipe's own. Keep them.")
        return
    console.print("\nThe new line under `targets`; --output writes the whole recipe:")
    for line in wording.changed_lines(pipeline.recipe, fit.recipe):
        console.print(f"  {plain(line)}")

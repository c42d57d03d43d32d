"""`inspector coverage` says which objects a recipe leaves undertrained."""

from __future__ import annotations

import json
import math
import re
from concurrent.futures import Executor
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from inspector.cli.coverage_output import Result, as_document, print_results
from inspector.cli.options import (
    RECIPE_HELP,
    JsonOption,
    SeedOption,
    SetOption,
    SplitsOption,
    chosen_recipe,
    with_dataset,
)
from inspector.cli.tables import (
    EpochsOption,
    ModelOption,
    SchedulerOption,
    is_recipe,
    require_writable,
)
from inspector.cli.terminal import errors, plain, progress_bar
from inspector.common.errors import InspectorError
from inspector.common.parallel import connect
from inspector.curation import spreadsheets
from inspector.datasets import Dataset
from inspector.pipeline import Pipeline, Recipe
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.comparison import faithful_and_corrected
from inspector.recipe_coverage.scan import coverage as scan
from inspector.recipe_coverage.suggestions.changes import suggest
from inspector.recipe_coverage.summary import GROUPINGS, Grouping, Summary, summarize


@with_dataset
def coverage(
    data: Dataset,
    recipes: Annotated[
        list[str] | None,
        typer.Option("--recipe", "-r", help=f"{RECIPE_HELP} Repeat to compare."),
    ] = None,
    settings: SetOption = None,
    epochs: EpochsOption = None,
    seed: SeedOption = 0,
    splits: SplitsOption = None,
    model: ModelOption = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="GROUP", help=f"Break down by {', '.join(GROUPINGS)}. Repeatable."),
    ] = None,
    show: Annotated[int, typer.Option(min=1, help="Objects and classes to print.")] = 10,
    max_lost: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE", help="Exit 1 if over this share of appearances is lost, such as 2%."
        ),
    ] = None,
    max_never_trained: Annotated[
        str | None,
        typer.Option(
            metavar="SHARE", help="Exit 1 if over this share of objects is never trained."
        ),
    ] = None,
    compare_faithful: Annotated[
        bool, typer.Option("--compare-faithful", help="With the origin's mistakes, and without.")
    ] = False,
    with_suggestions: Annotated[
        bool, typer.Option("--suggest", help="Try changes that may regain objects.")
    ] = False,
    save_best: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the best suggestion's recipe.")
    ] = None,
    export_to: Annotated[
        Path | None,
        typer.Option(
            "--export",
            metavar="FILE",
            help="Write one row per appearance to a .csv or .parquet file.",
        ),
    ] = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say which objects a recipe trains never, weakly or rarely, and why."""
    groupings = [_grouping(name) for name in by or ("class", "size")]
    limits = _share(max_lost, "--max-lost"), _share(max_never_trained, "--max-never-trained")
    pipelines = {
        name: Pipeline(data, recipe, seed, splits or None)
        for name, recipe in _load(data, recipes, settings, compare_faithful).items()
    }
    if model:
        pipelines = {name: pipeline.with_model(model) for name, pipeline in pipelines.items()}
    if save_best and len(pipelines) > 1:
        raise InspectorError("--save-best takes one recipe, not a comparison")
    if export_to:
        spreadsheets.format_of(export_to)
    require_writable(export_to, data, *recipes or (), is_ours=spreadsheets.is_saved_coverage)
    require_writable(save_best, data, is_ours=is_recipe)

    with connect(scheduler) as executor:
        # Write the files before printing, so that they exist even if `| head` closes the output.
        if export_to:
            spreadsheets.save_table(_all_rows(pipelines, epochs or 1, executor), export_to)
            errors.print(plain(f"Wrote {export_to}"))
        results = {
            name: _measure(pipeline, epochs, with_suggestions or bool(save_best), executor)
            for name, pipeline in pipelines.items()
        }
    summaries = {name: result.summary for name, result in results.items()}
    failures = [
        f"{name}: {failure}"
        for name, summary in summaries.items()
        for failure in _failures(summary, *limits)
    ]
    if save_best:
        _save_best(next(iter(results.values())), save_best)
    if as_json:
        longest = max(summary.outcomes.epochs for summary in summaries.values())
        document = {"epochs": longest, "seed": seed, "passed": not failures}
        print(json.dumps(document | as_document(results, groupings), indent=2))
    else:
        print_results(results, groupings if by else [], show)
    for failure in failures:
        errors.print(plain(failure), style="bold red")
    if failures:
        raise typer.Exit(1)


def _grouping(name: str) -> Grouping:
    for known in GROUPINGS:
        if known == name.replace("-", "_"):
            return known
    raise InspectorError(f"--by: there is no {name!r}; choose from {', '.join(GROUPINGS)}")


def _share(text: str | None, option: str) -> Fraction:
    """Parse "2%" or "0.02" as an exact fraction, so that a result right at the limit passes."""
    if text is None:
        return Fraction(1)
    if match := re.fullmatch(r"\s*(\d{1,3}(?:\.\d{0,20})?|\.\d{1,20})\s*(%?)\s*", text):
        number = Fraction(match[1])
        if number <= 100 if match[2] else number < 1:
            return number / 100 if match[2] else number
    raise InspectorError(f"{option} takes a share such as 2% or 0.02, not {text!r}")


def _load(
    data: Dataset, names: list[str] | None, settings: list[str] | None, compare_faithful: bool
) -> dict[str, Recipe]:
    recipes = {name: chosen_recipe(data, name, settings) for name in names or ()}
    if not recipes:
        of_run = chosen_recipe(data, None, settings)
        recipes = {Path(of_run.name).name: of_run}
    if not compare_faithful:
        return recipes
    return {
        f"{name} ({mode})": version
        for name, recipe in recipes.items()
        for mode, version in faithful_and_corrected(recipe).items()
    }


def _measure(
    pipeline: Pipeline, epochs: int | None, with_suggestions: bool, executor: Executor | None
) -> Result:
    with progress_bar("Scanning") as progress:
        summary = summarize(pipeline, epochs, executor=executor, progress=progress)
    if not with_suggestions:
        return Result(summary, None)
    with progress_bar("Trying changes") as progress:
        return Result(summary, suggest(pipeline, epochs, executor=executor, progress=progress))


def _failures(summary: Summary, max_lost: Fraction, max_never_trained: Fraction) -> list[str]:
    totals = summary.totals
    gates = {
        "lost": (totals.lost, totals.appearances - totals.out_of_view, max_lost),
        "never trained": (totals.never_trained, totals.objects, max_never_trained),
    }
    return [
        f"{wording.percent(count / total)} {what} is over the limit of {float(limit * 100):g}%:"
        f" {count:,} of {total:,}, where it allows {math.floor(limit * total):,}"
        for what, (count, total, limit) in gates.items()
        if count > limit * total
    ]


def _all_rows(
    pipelines: dict[str, Pipeline], epochs: int, executor: Executor | None
) -> pd.DataFrame:
    with progress_bar("Listing appearances") as progress:
        tables = [
            spreadsheets.named(
                scan(pipeline, epochs, executor=executor, progress=progress), pipeline.data
            ).assign(recipe=name)
            for name, pipeline in pipelines.items()
        ]
    return pd.concat(tables, ignore_index=True)


def _save_best(result: Result, path: Path) -> None:
    """Save the first suggestion's recipe or, if there is none, the recipe itself."""
    suggestions = result.suggestions or []
    (suggestions[0].recipe if suggestions else result.summary.pipeline.recipe).save(path)
    errors.print(plain(f"Wrote {path}{'' if suggestions else ', with no change'}"))

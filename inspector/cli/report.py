"""`inspector report` writes a dataset's findings and statistics as one HTML file."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from inspector.cli.evaluate import PredictionsOption, evaluated
from inspector.cli.options import (
    RECIPE_HELP,
    SeedOption,
    SetOption,
    SplitsOption,
    recipe_if_any,
    with_dataset,
)
from inspector.cli.tables import EpochsOption, SchedulerOption, require_writable
from inspector.cli.terminal import console, plain, progress_bar
from inspector.common.errors import InspectorError
from inspector.common.parallel import connect
from inspector.common.writing import replacing
from inspector.datasets import Dataset
from inspector.diagnosis.report import report_html
from inspector.diagnosis.report.page import is_report
from inspector.pipeline import Pipeline, Recipe
from inspector.recipe_coverage.suggestions.changes import suggest


@with_dataset
def report(
    data: Dataset,
    recipe: Annotated[
        str | None,
        typer.Option("--recipe", "-r", help=f"Add its coverage. {RECIPE_HELP}"),
    ] = None,
    settings: SetOption = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The file to write.")
    ] = Path("report.html"),
    epochs: EpochsOption = None,
    seed: SeedOption = 0,
    splits: SplitsOption = None,
    pixels: Annotated[bool, typer.Option(help="Check and show the image files too.")] = True,
    with_suggestions: Annotated[
        bool, typer.Option("--suggest", help="Try changes that may regain objects.")
    ] = False,
    predictions: PredictionsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Write one HTML file with statistics, findings, coverage and pictures of the worst cases."""
    loaded = recipe_if_any(data, recipe, settings)
    if with_suggestions and not loaded:
        raise InspectorError("--suggest needs a --recipe")
    pipeline = Pipeline(data, loaded or Recipe(), seed, splits or None)
    require_writable(output, data, recipe or "", str(predictions or ""), is_ours=is_report)
    evaluation = evaluated(data, predictions, pipeline if loaded else None) if predictions else None
    with connect(scheduler) as executor, progress_bar("Writing the report") as progress:
        suggestions = None
        if with_suggestions:
            suggestions = suggest(pipeline, epochs, executor=executor, progress=progress)
        html = report_html(
            pipeline,
            epochs,
            suggestions=suggestions,
            evaluation=evaluation,
            pixels=pixels,
            executor=executor,
            progress=progress,
        )
    with replacing(output) as file:
        file.write(html.encode(errors="replace"))
    console.print(plain(f"Wrote {output}"))

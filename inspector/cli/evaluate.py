"""`inspector evaluate` compares a model's predictions with the labels."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from inspector.cli.options import (
    JsonOption,
    RecipeOption,
    SeedOption,
    SetOption,
    recipe_if_any,
    with_dataset,
)
from inspector.cli.tables import ModelOption, print_headline, print_table, records
from inspector.cli.terminal import console, errors, plain, progress_bar
from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.evaluation import Evaluation, wording
from inspector.evaluation.evaluation import MIN_SCORE
from inspector.evaluation.evaluation import evaluate as compare
from inspector.evaluation.reading.opening import read_predictions
from inspector.evaluation.remedy import Remedy, missed_and_undertrained, remedy
from inspector.evaluation.validator import predictions_of_run
from inspector.pipeline import Pipeline
from inspector.recipe_coverage.wording import changed_lines

PredictionsOption = Annotated[
    Path | None,
    typer.Option(
        "--predictions",
        "-p",
        metavar="PATH",
        help="COCO results, Ultralytics' predictions.json, or a folder of YOLO files with scores.",
    ),
]


@with_dataset
def evaluate(
    data: Dataset,
    predictions: PredictionsOption = None,
    model: ModelOption = None,
    recipe: RecipeOption = None,
    settings: SetOption = None,
    seed: SeedOption = 0,
    min_score: Annotated[
        float, typer.Option(help="The least score at which a prediction finds an object.")
    ] = MIN_SCORE,
    min_ap: Annotated[
        float, typer.Option(min=0, max=1, help="Exit 1 if the AP, from 0 to 1, is lower.")
    ] = 0,
    with_suggestion: Annotated[
        bool, typer.Option("--suggest", help="Try changes that may train the missed objects.")
    ] = False,
    show: Annotated[int, typer.Option(min=0, help="Classes, images and suspects to print.")] = 10,
    as_json: JsonOption = False,
) -> None:
    """Compare a model's predictions with the labels: is it the model, the recipe or the label?"""
    if predictions and model:
        raise InspectorError("give either --predictions or --model")
    if not (source := predictions or model or own_predictions(data)):
        raise InspectorError(
            "name the --predictions or a --model; `yolo val save_json=True` writes predictions"
        )
    trained_with = recipe_if_any(data, recipe, settings)
    if with_suggestion and not trained_with:
        raise InspectorError("--suggest needs the --recipe that the model was trained with")
    pipeline = Pipeline(data, trained_with, seed) if trained_with else None
    result = evaluated(data, source, pipeline, min_score)
    with progress_bar("Trying changes") as progress:
        found = remedy(result, progress=progress) if with_suggestion else None
    passed = result.metrics["AP"] >= min_ap or not min_ap
    if as_json:
        print(json.dumps({"passed": passed} | _document(result, found), indent=2))
    else:
        _print(result, found, with_suggestion, show)
    if not passed:
        below = f"an AP of {result.metrics['AP']:.4f} is under the limit of {min_ap:g}"
        errors.print(below, style="bold red")
        raise typer.Exit(1)


def own_predictions(data: Dataset) -> Path | None:
    """The predictions of the training run that was given as the dataset, or None."""
    return predictions_of_run(Path((data.opened_with or {})["path"][0]), Files())


def evaluated(
    data: Dataset, source: Path, pipeline: Pipeline | None, min_score: float = MIN_SCORE
) -> Evaluation:
    with progress_bar("Running the model") as progress:
        predictions = read_predictions(source, data, Files(), progress)
    with progress_bar("Following every object through training") as progress:
        return compare(data, predictions, pipeline, min_score=min_score, progress=progress)


def _document(result: Evaluation, found: Remedy | None) -> dict[str, Any]:
    document = {
        "images": len(result.images),
        "unseen_images": len(result.scope.unseen),
        "min_score": result.min_score,
        "notes": result.predicted.notes,
        "faults": result.predicted.origin.faults,
        "metrics": result.metrics,
        "validator_metrics": result.validator_metrics,
        "objects": result.objects["status"].value_counts(sort=False).to_dict(),
        "predictions": result.predictions["status"].value_counts(sort=False).to_dict(),
        "classes": records(result.classes()),
        "error_costs": records(result.error_costs()),
        "slices": records(result.slices()),
        "worst_images": records(result.worst_images()),
        "suspects": records(result.suspects),
        "why_no_suspects": result.why_no_suspects,
    }
    if result.outcomes is not None:
        document["recall_by_outcome"] = records(result.recall_by_outcome())
    if found:
        title, recipe = found.suggestion.title, found.suggestion.recipe.to_dict()
        document["suggestion"] = {"title": title, "regained": found.regained, "recipe": recipe}
    return document


def _print(result: Evaluation, found: Remedy | None, suggested: bool, show: int) -> None:
    for note in result.predicted.notes:
        console.print(plain(note), style="bold yellow")
    print_headline(wording.headline(result), wording.scope(result))
    print_table(wording.metric_table(result))
    if result.is_misread:
        return
    _print_failures(result, show)
    if result.outcomes is None:
        console.print("\n--recipe tells which missed objects training never taught.", style="dim")
    elif result.outcomes.counts.undertrained:
        print_table(wording.recall_table(result))
    if result.outcomes is not None and len(missed_and_undertrained(result)):
        hint = "--suggest tries changes that would train them."
        console.print(f"\n{plain(wording.remedy_line(result, found)) if suggested else hint}")
        before = result.outcomes.pipeline.recipe
        for line in changed_lines(before, found.suggestion.recipe) if found else ():
            console.print(f"  {plain(line)}")
    if result.why_no_suspects:
        console.print(f"\n{plain(wording.no_suspects_note(result))}")
    elif show and len(result.suspects):
        print_table(wording.suspect_table(result, show), left=(0, 2, 3))
        console.print(f"{wording.training_note(result)} --json lists all suspects.", style="dim")


def _print_failures(result: Evaluation, show: int) -> None:
    """Print what the failures have in common."""
    costs, images = result.error_costs(), result.worst_images()
    if len(slices := result.slices()):
        print_table(wording.slice_table(slices))
    if images["unfound"].any():
        console.print("\n" * slices.empty + wording.slices_note(result, slices), style="dim")
    if costs["count"].any():
        print_table(wording.cost_table(result))
        console.print(wording.COSTS_NOTE, style="dim")
    if show and len(classes := wording.classes_by_loss(result)) > 1:
        print_table(wording.class_table(classes.head(show)))
        if len(classes) > show:
            console.print(f"--json lists all {len(classes):,} classes.", style="dim")
    if show and len(images):
        print_table(wording.image_table(result, images.head(show)))

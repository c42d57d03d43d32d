"""`inspector diagnose`."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from inspector.checks import SEVERITIES, Severity
from inspector.cli.check import STYLES
from inspector.cli.evaluate import PredictionsOption, own_predictions
from inspector.cli.options import JsonOption, RecipeOption, SetOption, recipe_if_any, with_dataset
from inspector.cli.tables import records
from inspector.cli.terminal import console, errors, plain, progress_bar
from inspector.common import shell
from inspector.common.errors import InspectorError
from inspector.common.text import listed
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.diagnosis import run
from inspector.diagnosis.problem import APP_COMMAND, FIX_COMMAND, SUGGEST_COMMAND, Problem
from inspector.evaluation.predictions import Predictions
from inspector.evaluation.reading.opening import read_predictions
from inspector.links import DatasetArguments
from inspector.pipeline import Pipeline

SCREEN_LINES = 45

PixelsOption = Annotated[bool, typer.Option(help="Read the image files too.")]


@with_dataset
def diagnose(
    data: Dataset,
    recipe: RecipeOption = None,
    settings: SetOption = None,
    predictions: PredictionsOption = None,
    content: Annotated[
        bool, typer.Option("--content", help="Judge the labels by what their boxes show too.")
    ] = False,
    pixels: PixelsOption = True,
    fail_on: Annotated[Severity, typer.Option(help="Exit 1 at this severity or over.")] = "error",
    as_json: JsonOption = False,
) -> None:
    """Say what matters most in a dataset or a training run, and what to do first."""
    named = recipe_if_any(data, recipe, settings) if recipe or settings else None
    pipeline = Pipeline(data, named) if named else None
    predicted = _predictions(data, predictions)
    with progress_bar("Diagnosing") as progress:
        result = run.diagnose(data, pipeline, predicted, content, pixels=pixels, progress=progress)
    commands = full_commands(data, recipe, settings)
    if as_json:
        problems = result.problems.assign(
            advice=[spelled(p.advice, commands) for p in result.ranked]
        )
        scope = {"sound": result.sound, "not_looked_at": result.unexamined}
        print(json.dumps({"problems": records(problems), **scope}, indent=2))
    else:
        _print(result, commands)
    if result.problems["severity"].isin(SEVERITIES[: SEVERITIES.index(fail_on) + 1]).any():
        raise typer.Exit(1)


def full_commands(data: Dataset, recipe: str | None, settings: list[str] | None) -> dict[str, str]:
    """The lines to type for this project, by the bare commands that advice names."""
    opened = DatasetArguments.of(**data.opened_with or {}).words
    here = f"{Path.cwd()}/"
    words = [word.removeprefix(here) if Path(word).exists() else word for word in opened]
    words += ["--recipe", recipe] if recipe else []
    words += [word for setting in settings or () for word in ("--set", setting)]
    folders = (f"fixed-{number}" if number > 1 else "fixed" for number in range(1, 1000))
    output = next((folder for folder in folders if not Path(folder).exists()), "fixed")
    lines = {
        FIX_COMMAND: ["fix", *words, "--output", output],
        SUGGEST_COMMAND: ["coverage", *words, "--suggest"],
        APP_COMMAND: ["app", *words],
    }
    return {bare: f"`{shell.join(['inspector', *line])}`" for bare, line in lines.items()}


def spelled(advice: str, commands: dict[str, str]) -> str:
    for bare, full in commands.items():
        advice = advice.replace(bare, full)
    return advice


def _predictions(data: Dataset, named: Path | None) -> Predictions | None:
    """The predictions that are named, or else a run's own, if they can be read."""
    if (source := named or own_predictions(data)) is None:
        return None
    try:
        with progress_bar("Running the model") as progress:
            return read_predictions(source, data, Files(), progress)
    except InspectorError as error:
        if named:
            raise
        errors.print(plain(f"The run's predictions are passed over: {error}"))
        return None


def _print(result: run.Diagnosis, commands: dict[str, str]) -> None:
    """Print as many of the problems as fit on one screen."""
    for shown in range(run.MOST_SHOWN, 0, -1):
        lines = [Text(result.headline, "bold")]
        for number, problem in enumerate(result.ranked[:shown], 1):
            lines += [Text(), *_lines(number, problem, commands)]
        if lesser := [problem.code for problem in result.ranked[shown:]]:
            lines += [Text(), Text(f"Less harmful: {listed(lesser)}. --json describes them.")]
        lines += [Text(), *(Text(plain(sentence), "dim") for sentence in result.scope)]
        width = console.width if console.is_terminal else math.inf
        if sum(max(math.ceil(len(line) / width), 1) for line in lines) <= SCREEN_LINES:
            break
    for line in lines:
        console.print(line)


def _lines(number: int, problem: Problem, commands: dict[str, str]) -> list[Text]:
    lines = [Text.assemble((f"{number}. ", STYLES[problem.severity]), plain(problem.message))]
    lines += [Text(f"   {plain(problem.why)}")] if problem.why else []
    return [*lines, Text.assemble(("   Next: ", "bold"), plain(spelled(problem.advice, commands)))]

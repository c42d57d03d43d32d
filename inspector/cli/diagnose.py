"""`inspector diagnose`."""

from __future__ import annotations

import json
import math
from itertools import count
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from inspector.cli.check import STYLES, FailOnOption, exit_on_findings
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
from inspector.diagnosis.advice import Commands
from inspector.diagnosis.problem import Problem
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
    fail_on: FailOnOption = "error",
    as_json: JsonOption = False,
) -> None:
    """Say what matters most in a dataset or a training run, and what to do first."""
    named = recipe_if_any(data, recipe, settings) if recipe or settings else None
    pipeline = Pipeline(data, named) if named else None
    predicted = _predictions(data, predictions)
    with progress_bar("Diagnosing") as progress:
        result = run.diagnose(data, pipeline, predicted, content, pixels=pixels, progress=progress)
    commands = _commands(data, recipe, settings)
    if as_json:
        advice = [problem.advice(commands) for problem in result.ranked]
        problems = result.problems.assign(advice=advice)
        unexamined = [part.words() for part in result.unexamined]
        scope = {"sound": result.sound, "not_looked_at": unexamined}
        print(json.dumps({"problems": records(problems), **scope}, indent=2))
    else:
        _print(result, commands)
    exit_on_findings(result.problems["severity"], fail_on)


def _commands(data: Dataset, recipe: str | None, settings: list[str] | None) -> Commands:
    """The lines to type for this project."""
    words = [_relative(word) for word in DatasetArguments.of(**data.opened_with or {}).words]
    words += ["--recipe", recipe] if recipe else []
    words += [word for setting in settings or () for word in ("--set", setting)]
    folders = (f"fixed-{number}" if number > 1 else "fixed" for number in count(1))
    output = next(folder for folder in folders if not Path(folder).exists())
    return Commands(
        fix=shell.join(["inspector", "fix", *words, "--output", output]),
        suggest=shell.join(["inspector", "coverage", *words, "--suggest"]),
        app=shell.join(["inspector", "app", *words]),
    )


def _relative(word: str) -> str:
    """A path from the working folder, if the word is one that lies in it."""
    is_here = Path(word).is_relative_to(Path.cwd())
    return str(Path(word).relative_to(Path.cwd())) if is_here else word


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


def _print(result: run.Diagnosis, commands: Commands) -> None:
    """Print as many of the problems as fit on one screen."""
    for shown in range(run.MOST_SHOWN, 0, -1):
        lines = [Text(result.headline, "bold")]
        for number, problem in enumerate(result.ranked[:shown], 1):
            lines += [Text(), *_lines(number, problem, commands)]
        if lesser := [problem.code for problem in result.ranked[shown:]]:
            lines += [Text(), Text(f"Less harmful: {listed(lesser)}. --json describes them.")]
        lines += [Text(), *(Text(plain(sentence), "dim") for sentence in result.scope())]
        width = console.width if console.is_terminal else math.inf
        if sum(max(math.ceil(len(line) / width), 1) for line in lines) <= SCREEN_LINES:
            break
    for line in lines:
        console.print(line)


def _lines(number: int, problem: Problem, commands: Commands) -> list[Text]:
    lines = [Text.assemble((f"{number}. ", STYLES[problem.severity]), plain(problem.message))]
    lines += [Text(f"   {plain(problem.why)}")] if problem.why else []
    return [*lines, Text.assemble(("   Next: ", "bold"), plain(problem.advice(commands)))]

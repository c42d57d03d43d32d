"""`diagnose`: it joins what the other parts find, and ranks it by harm."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import chain

import numpy as np
import pandas as pd

from inspector.checks import check
from inspector.checks.finding import rows_in
from inspector.common.arguments import require
from inspector.common.errors import InspectorError, RecipeError
from inspector.common.parallel import Progress, staged
from inspector.common.text import counted, listed
from inspector.components.trainer import RunLog
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.schema import NO_ROW
from inspector.diagnosis import from_training
from inspector.diagnosis.advice import Addition, Unexamined
from inspector.diagnosis.from_findings import finding_problems
from inspector.diagnosis.leaks import split_problems, validation_on_training
from inspector.diagnosis.problem import Problem
from inspector.diagnosis.rules import rule_for
from inspector.embeddings.findings import content_findings, with_content
from inspector.embeddings.result import Embeddings
from inspector.embeddings.run import embed
from inspector.evaluation import Evaluation
from inspector.evaluation.predictions import Predictions
from inspector.evaluation.suspects import KINDS as SUSPECT_KINDS
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.recipe.runs import run_of, run_recipe
from inspector.pipeline.splits import held_out_images
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.scan import TooMuchToScan
from inspector.recipe_coverage.small import small_at_input
from inspector.structures.arrays import Ints

MOST_SHOWN = 7  # problems; nobody acts on more at once

_COLUMNS = "code", "severity", "count", "share", "message", "remedy", "why"
_OF_SPLITS = "unlike-split", "shared-image"
_OF_PICTURES = (
    *("missing-image", "unreadable-image", "truncated-image"),
    *("size-mismatch", "exif-rotated", "duplicate-image", "blank-image"),
)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What `diagnose` gives."""

    ranked: list[Problem]
    sound: list[str]  # what was looked at and has no problem
    unexamined: list[Unexamined]
    data: Dataset

    @cached_property
    def problems(self) -> pd.DataFrame:
        """The most harmful first: code, severity, count, share, message, remedy, why, advice."""
        rows = [[getattr(problem, name) for name in _COLUMNS] for problem in self.ranked]
        types = dict.fromkeys(_COLUMNS, "str") | {"count": "int64", "share": "float64"}
        advice = pd.array([problem.advice() for problem in self.ranked], dtype=str)
        return pd.DataFrame(rows, columns=_COLUMNS).astype(types).assign(advice=advice)

    @property
    def headline(self) -> str:
        if not self.ranked:
            return "Nothing needs your attention."
        fixable = sum(problem.remedy == "fix" for problem in self.ranked)
        found = counted(len(self.ranked), "problem")
        if not fixable:
            return f"Found {found}."
        share = "it" if len(self.ranked) == 1 else f"{fixable} of them"
        return f"Found {found}. Inspector can fix {share}."

    def scope(self, ways: Mapping[Addition, str] | None = None) -> list[str]:
        """A sentence on what is sound, and one on what was left out and the `ways` to add it."""
        unexamined = "; ".join(part.words(ways) for part in self.unexamined)
        sentences = [f"Looked at and found sound: {listed(self.sound)}."] * bool(self.sound)
        return sentences + [f"Not looked at: {unexamined}."] * bool(unexamined)

    def __repr__(self) -> str:
        messages = (f"{n}. {problem.message}" for n, problem in enumerate(self.ranked, 1))
        return "\n".join([self.headline, *messages, *self.scope()])

    def _repr_html_(self) -> str:
        return str(import_module("inspector.diagnosis.notebook").diagnosis_html(self))


def diagnose(
    data: Dataset,
    pipeline: Pipeline | None = None,
    predictions: Predictions | None = None,
    content: bool = False,
    *,
    pixels: bool = True,
    progress: Progress | None = None,
) -> Diagnosis:
    """What harms a project, the most harmful first, each with its next step.

    Args:
        data: The labelled dataset. If it was opened by a run, the run's log is looked at too.
        pipeline: How it is trained. By default, as in the run that it was opened by.
        predictions: What `open_predictions` gave for it.
        content: Judge the labels by what their boxes show too, which needs the extra `embed`.
        pixels: Read the image files too.
        progress: Called with the percentage done, and 100.

    Example:
        inspector.diagnose(inspector.open_dataset("runs/detect/train")).problems
    """
    require(data, Dataset, "what `open_dataset` gives")
    require(pipeline, Pipeline | None, "a Pipeline(data, recipe)")
    require(predictions, Predictions | None, "what `open_predictions` gives")
    if content and not pixels:
        raise InspectorError("the content is in the pictures, so leave the pixels on")
    no_recipe = ""
    try:
        if pipeline is None and (recipe := run_recipe(data)):
            pipeline = Pipeline(data, recipe)
    except RecipeError as error:
        no_recipe = str(error)
    recipe, start = pipeline.recipe if pipeline else None, 0.5 * content
    embeddings = embed(data, progress=staged(progress, 0, start)) if content else None
    findings = check(data, pixels=pixels, recipe=recipe, progress=staged(progress, start, 0.7))
    scan = _scanned(pipeline, staged(progress, 0.7, 1)) if pipeline else None
    evaluation = None if predictions is None else Evaluation(data, predictions.on(data), recipe)
    return from_scans(data, findings, scan, evaluation, pixels, embeddings, no_recipe=no_recipe)


def _scanned(pipeline: Pipeline, progress: Progress | None) -> Outcomes:
    """The outcomes over the recipe's schedule or, if that is past the limit, over a few epochs."""
    try:
        return outcomes(pipeline, progress=progress)
    except TooMuchToScan:
        return first_epochs(pipeline, progress)


def first_epochs(pipeline: Pipeline, progress: Progress | None) -> Outcomes:
    """The outcomes of a few epochs, for a schedule that is too long to scan."""
    return outcomes(pipeline, min(pipeline.recipe.epochs, 3), progress=progress)


def from_scans(
    data: Dataset,
    findings: pd.DataFrame,
    scan: Outcomes | None = None,
    evaluation: Evaluation | None = None,
    pixels: bool = True,
    embeddings: Embeddings | None = None,
    recipe: Recipe | None = None,
    no_recipe: str = "",
) -> Diagnosis:
    """The diagnosis from the scans that have been made.

    Args:
        findings: What `check` gave, with this value of `pixels`.
        recipe: What they were checked under, where there is no `scan` to tell.
        no_recipe: Why a run's recipe could not be used, if that is so.
    """
    log = _log_of(data)
    best_score = f"best {log.metric} of {max(log.scores):.2f}" if log else ""
    if embeddings:
        findings = with_content(findings, content_findings(embeddings, data))
    found = list(finding_problems(data, findings, scan.pipeline.recipe if scan else recipe))
    suspected = [problem for problem in found if problem.code in SUSPECT_KINDS]
    of_splits = [problem for problem in found if problem.code in _OF_SPLITS]
    found = [problem for problem in found if problem not in (*suspected, *of_splits)]
    parts: dict[str, list[Problem]] = {}
    parts["the labels"] = [problem for problem in found if problem.code not in _OF_PICTURES]
    unexamined: list[Unexamined] = []
    if pixels:
        parts["the image files"] = [problem for problem in found if problem.code in _OF_PICTURES]
    else:
        parts["the labels"] = found
        unseen = "the image files, and leaks that only they show"
        unexamined.append(Unexamined(unseen, Addition.PIXELS))
    total_leak = None
    if 0 < held_out_images(data).sum() < len(data):
        name = "the splits" if pixels else "the splits by their file names"
        parts[name] = [*split_problems(data, findings, best_score, evaluation), *of_splits]
    elif total_leak := validation_on_training(data, findings, best_score):
        parts["the splits"] = [total_leak, *of_splits]
    else:
        parts["the labels"] += of_splits
        unexamined.append(Unexamined("leaks", Addition.SPLITS))
    if scan:
        parts["the recipe"] = _recipe_problems(findings, scan)
    else:
        unexamined.append(Unexamined("the recipe", no_recipe or Addition.RECIPE))
    if log:
        parts["the run's log"] = [*from_training.log_problems(log, is_held_out=not total_leak)]
    if evaluation:
        parts["the predictions"] = [*from_training.prediction_problems(evaluation)]
    else:
        unexamined.append(Unexamined("a model's predictions", Addition.PREDICTIONS))
    if embeddings is None:
        content = "whether the labels fit what the pictures show"
        unexamined.append(Unexamined(content, Addition.CONTENT))
    else:
        trusted = embeddings.trust["kind"][embeddings.trust["trusted"]].tolist()
        if suspected or trusted:
            parts["what the boxes show"] = suspected
        if hidden := [kind for kind in SUSPECT_KINDS if kind not in trusted]:
            unexamined.append(Unexamined(listed(hidden), "a trial on this data missed too many"))
    ranked = sorted(chain(*parts.values()), key=lambda problem: problem.rank)
    sound = [name for name, problems in parts.items() if not problems]
    return Diagnosis(ranked, sound, unexamined, data)


def _recipe_problems(findings: pd.DataFrame, scan: Outcomes) -> list[Problem]:
    data, small = scan.pipeline.data, small_at_input(scan.pipeline)
    of_size = list(from_training.small_objects(data, small))
    explained = np.union1d(_objects_at_fault(data, findings), small if of_size else small[:0])
    return [*of_size, *from_training.undertrained_objects(scan, explained)]


def _log_of(data: Dataset) -> RunLog | None:
    run = run_of(data)
    return run.trainer.run_log(run.file, Files(data.origins[0][0])) if run else None


def _objects_at_fault(data: Dataset, findings: pd.DataFrame) -> Ints:
    """The rows of the objects that a finding accounts for, alone or with their whole image."""
    faults = findings[findings["severity"] != "info"]
    of_images = (faults["severity"] == "error") | faults["code"].map(
        lambda code: rule_for(code).loses_image
    ).astype(bool)
    objects, images = rows_in(faults["object"]), rows_in(faults["image"])
    whole = images[of_images.to_numpy() & (objects == NO_ROW) & (images != NO_ROW)]
    return np.union1d(objects[objects != NO_ROW], data.rows_of(np.unique(whole))[0])

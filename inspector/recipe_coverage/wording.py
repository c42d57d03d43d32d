"""Results as sentences and as tables of text, so that commands, pages and the report read alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from inspector.common.text import counted, listed
from inspector.datasets.files import base_name
from inspector.pipeline import Recipe
from inspector.pipeline.fates import LOST
from inspector.recipe_coverage.grading import WEAK_IOU, WEAK_SIDE
from inspector.recipe_coverage.outcomes import fills_no_batch
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.small import SMALL_SIDE, small_at_input
from inspector.recipe_coverage.suggestions.anchors import AnchorFit
from inspector.recipe_coverage.suggestions.changes import (
    GAIN_FOR_DOUBLE_COST,
    LEAST_GAIN,
    Suggestion,
)
from inspector.recipe_coverage.summary import GROUPINGS, Grouping, Summary

NO_VALUE = "–"
OUTCOME_TITLES = {
    "never_trained": "Never trained",
    "weakly_trained": "Weakly trained",
    "rarely_trained": "Rarely trained",
}
SUGGESTION_RULE = (
    f"A change is offered if it regains {GAIN_FOR_DOUBLE_COST:.0%} of the objects for each further"
    f" 100% of cost, and {LEAST_GAIN:.1%} at least. Faulty labels are no gain."
)


def percent(share: float) -> str:
    """The share as a percentage, which reads 0% or 100% only if it is exactly that."""
    if math.isnan(share):
        return NO_VALUE
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.01%" if share < 1e-4 else ">99.99%" if share > 1 - 1e-4 else f"{share:.2%}"


def headline(outcomes: Outcomes) -> list[str]:
    """The result in a few sentences, the main one first."""
    counts = outcomes.counts
    if not counts.objects:
        return ["There is no object to train on."]
    lines = [_verdict(outcomes)]
    if faulty := len(outcomes.faulty):
        some = f"{faulty:,} of them" if faulty < counts.undertrained else "All of them"
        subject = "It" if counts.undertrained == 1 else some
        verb = "is a faulty label" if faulty == 1 else "are faulty labels"
        lines.append(f"{subject} {verb}, which the checks say to delete or redraw.")
    meanings = {
        "weakly trained if each of its targets has"
        f" an IoU under {WEAK_IOU:g} or a side under {WEAK_SIDE} px": counts.weakly_trained,
        "rarely trained if it gets a sound target only once or twice": counts.rarely_trained,
    }
    if needed := [meaning for meaning, count in meanings.items() if count]:
        lines.append(f"An object is {', and '.join(needed)}.")
    if counts.undertrained > 1:
        cause = max(outcomes.causes().to_dict("records"), key=lambda row: row["objects"])
        lines.append(
            f"The commonest cause affects {counted(cause['objects'], 'object')}, of about"
            f" {cause['size']:,.0f} px in the image; for example, {cause['example']}."
        )
    elif counts.undertrained:
        lines.append(f"The cause: {outcomes.undertrained['why'].iloc[0]}.")
    if outcomes.candidates_only and counts.undertrained < counts.objects:
        lines.append(
            f"{'The others' if counts.undertrained else 'They'} are only candidates: the model's"
            " predictions choose among their locations, and may choose none."
        )
    return lines


def nothing_to_change(outcomes: Outcomes) -> str:
    """Why there is no suggestion."""
    if not len(small_at_input(outcomes.pipeline)):
        if not outcomes.counts.undertrained:
            return "Nothing needs changing: there is nothing to regain."
        if len(outcomes.faulty) == outcomes.counts.undertrained:
            return "Nothing needs changing in the recipe: only faulty labels are undertrained."
    return f"Nothing needs changing in the recipe: no change is worth its cost. {SUGGESTION_RULE}"


def scope(outcomes: Outcomes) -> str:
    """One line that says which images and objects were counted, and what was assumed."""
    pipeline = outcomes.pipeline
    parts = [f"Images counted: {pipeline.subset.note[0].lower()}{pipeline.subset.note[1:]}"]
    rows, _ = pipeline.data.rows_of(pipeline.subset.images)
    if unwanted := int(pipeline.unwanted[rows].sum()):
        parts.append(f"Not counted: {counted(unwanted, 'object')} outside the run's `classes`.")
    if ignored := outcomes.counts.ignored - unwanted:
        parts.append(f"Not counted: {counted(ignored, 'crowd or ignored region')}.")
    parts += pipeline.notes
    if fills_no_batch(pipeline):
        parts.append(
            f"The recipe's batch size of {pipeline.recipe.order.batch_size} would leave no full"
            " batch, so a smaller one is assumed."
        )
    return " ".join(parts)


def object_table(outcomes: Outcomes, rows: pd.DataFrame) -> pd.DataFrame:
    """A table of text for some rows of `outcomes.undertrained`."""
    data = outcomes.pipeline.data
    return pd.DataFrame(
        {
            "Object": rows.index.astype(str),
            "Class": rows["label"],
            "Size": rows["size"].map("{:,.0f} px".format),
            "Image": [base_name(data.path(image)) for image in rows["image"]],
            "Outcome": rows["outcome"],
            "Why": rows["why"],
        }
    )


def cause_table(outcomes: Outcomes) -> pd.DataFrame:
    causes = outcomes.causes()
    return pd.DataFrame(
        {
            "Cause, with one example": causes["example"],
            "Outcome": causes["outcome"],
            "Objects": causes["objects"].map(_with_commas),
            "Median size": causes["size"].map("{:,.0f} px".format),
        }
    )


def appearance_note(summary: Summary) -> str:
    """What the tables of appearances rest on."""
    totals, epochs = summary.totals, summary.table["epoch"].nunique()
    in_view = totals.appearances - totals.out_of_view
    note = (
        f"In {counted(epochs, 'epoch')}, {totals.lost:,} of {counted(in_view, 'appearance')} in"
        f" view give no target ({percent(totals.lost_share)})."
    )
    if totals.out_of_view:
        note += f" Random crops put {totals.out_of_view:,} more out of view, which is no loss."
    return note


def breakdown_table(summary: Summary, by: Grouping, limit: int | None = None) -> pd.DataFrame:
    """A breakdown as text, without empty columns. `limit` keeps the classes that fare worst."""
    table = summary.breakdown(by)
    table = table[table["appearances"] > 0]
    table = table.assign(dropped=table["dropped"] - table["out_of_view"])
    if by == "class":
        harm = [-table[columns].sum(axis=1) for columns in (LOST, [*OUTCOME_TITLES])]
        table = table.take(np.lexsort(harm)[:limit])
    columns = {GROUPINGS[by]: table["group"], "Objects": table["objects"].map(_with_commas)}
    columns |= _outcome_columns(table)
    columns["In view"] = (table["appearances"] - table["out_of_view"]).map(_with_commas)
    columns["No target"] = table["lost_share"].map(percent)
    columns |= {
        fate.capitalize(): table[fate].map(_with_commas) for fate in LOST if table[fate].any()
    }
    measures = {
        "positives": ("Candidates" if summary.candidates_only else "Positives", "{:,.1f}"),
        "best_iou": ("Best IoU", "{:.2f}"),
        "zoom": ("Scale", "{:.2f}"),
        "visible": ("Visible", "{:.2f}"),
        "swell": ("Box growth", "{:.2f}"),
    }
    for name, (title, form) in measures.items():
        values = table[name].dropna()
        if len(values) and (name in ("positives", "best_iou") or (values.round(2) != 1).any()):
            columns[title] = values.map(form.format).reindex(table.index, fill_value=NO_VALUE)
    return pd.DataFrame(columns)


def comparison_table(comparison: pd.DataFrame) -> pd.DataFrame:
    """The result of `compare` as a table of text."""
    columns = {"Recipe": comparison["recipe"], "Objects": comparison["objects"].map(_with_commas)}
    columns |= _outcome_columns(comparison)
    for title, name in ("Won", "objects_won"), ("Lost", "objects_lost"):
        columns[title] = comparison[name].map(_with_commas).mask(comparison.index == 0, NO_VALUE)
    return pd.DataFrame(columns)


def fit_table(fit: AnchorFit) -> pd.DataFrame:
    rows = {"Before": fit.before} | ({"After": fit.after} if fit.improved else {})
    totals = pd.DataFrame([*rows.values()])

    def measure(name: str, form: str) -> pd.Series[str]:
        return totals[name].map(form.format).mask(totals[name].isna(), NO_VALUE)

    return pd.DataFrame(
        {
            "Anchors": list(rows),
            **_outcome_columns(totals),
            "No target": totals["lost_share"].map(percent),
            "Positives": measure("positives", "{:,.1f}"),
            "Best IoU": measure("best_iou", "{:.3f}"),
        }
    )


def suggestion_table(suggestions: Sequence[Suggestion]) -> pd.DataFrame:
    """The suggestions as a table of text, with the outcomes after each change."""
    enlarged = [_with_commas(change.enlarged) for change in suggestions]
    return pd.DataFrame(
        {
            "Change": [change.title for change in suggestions],
            "Regained": [_with_commas(change.regained) for change in suggestions],
            **({f"Grown to {SMALL_SIDE} px": enlarged} if set(enlarged) - {"0"} else {}),
            "Newly lost": [_with_commas(change.lost) for change in suggestions],
            **_outcome_columns(pd.DataFrame(asdict(change.after) for change in suggestions)),
            "Pixels": [f"{change.pixels:.2f}×" for change in suggestions],
            "Anchors or points": [f"{change.locations:.2f}×" for change in suggestions],
        }
    )


def changed_lines(before: Recipe, after: Recipe) -> list[str]:
    """The lines of the second recipe's YAML that the first does not have."""
    old = set(before.to_yaml().splitlines())
    return [line.strip() for line in after.to_yaml().splitlines() if line not in old]


def _verdict(outcomes: Outcomes) -> str:
    counts, passes = outcomes.counts, outcomes.pipeline.recipe.order.passes
    schedule = f"In {counted(outcomes.epochs, 'epoch')}" + f" of {passes} passes" * (passes > 1)
    if not counts.undertrained and not outcomes.pipeline.recipe.targets:
        objects = f"{counts.objects:,} of {counted(counts.objects, 'object')}"
        return f"The recipe has no encoder, so it makes no targets. Its steps keep {objects}."
    if not counts.undertrained:
        state = "has sound candidates" if outcomes.candidates_only else "is trained"
        return f"{schedule}, every object {state}: {counts.objects:,} of {counts.objects:,}."
    parts: list[str] = []
    for name, title in OUTCOME_TITLES.items():
        if count := getattr(counts, name):
            subject = f"{count:,}" if parts else f"{count:,} of {counted(counts.objects, 'object')}"
            verb = "is" if count == 1 else "are"
            parts.append(f"{subject} {verb} {title.lower()} ({percent(count / counts.objects)})")
    verdict = f"{schedule}, {listed(parts)}."
    if not outcomes.pipeline.recipe.targets:
        return f"The recipe has no encoder, so only its steps are judged. {verdict}"
    return verdict


def _outcome_columns(table: pd.DataFrame) -> dict[str, pd.Series[str]]:
    return {
        title: table[name].map(_with_commas)
        for name, title in OUTCOME_TITLES.items()
        if name == "never_trained" or table[name].any()
    }


def _with_commas(count: int) -> str:
    return f"{count:,}"

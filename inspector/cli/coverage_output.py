"""What `inspector coverage` prints, for people and for scripts."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import pandas as pd

from inspector.analysis import wording
from inspector.analysis.comparison import changes, compare
from inspector.analysis.suggestions import Suggestion
from inspector.analysis.summary import Grouping, Summary
from inspector.cli.options import console, plain
from inspector.cli.tables import print_table, records

_EXAMPLES = 5  # of the objects won, and of those lost
_SUGGESTION_KEYS = "title", "regained", "won", "lost", "pixels", "locations", "images"


@dataclass(frozen=True)
class Result:
    summary: Summary
    suggestions: list[Suggestion] | None


def as_document(results: dict[str, Result], groupings: list[Grouping]) -> dict[str, Any]:
    recipes = records(compare({name: result.summary for name, result in results.items()}))
    first = next(iter(results.values())).summary
    for entry, result in zip(recipes, results.values(), strict=True):
        summary = result.summary
        entry["candidates_only"] = summary.candidates_only
        entry["fates"] = summary.fates
        entry["by"] = {by: records(summary.breakdown(by)) for by in groupings}
        entry["causes"], entry["flags"] = records(summary.causes()), records(summary.flags())
        entry["changes"] = records(changes(first, summary).reset_index())
        if result.suggestions is not None:
            entry["suggestions"] = [
                {name: getattr(own, name) for name in _SUGGESTION_KEYS}
                | {"lost_share": own.after.lost_share, "recipe": own.recipe.to_dict()}
                for own in result.suggestions
            ]
    return {"recipes": recipes}


def print_result(name: str, result: Result, groupings: list[Grouping], show: int) -> None:
    summary = result.summary
    console.print(plain(name), style="bold")
    for line in wording.headline(summary):
        console.print(line)
    for by in groupings if summary.totals.objects else ():
        print_table(wording.breakdown_table(summary, by, show))
        if by == "class" and (more := (summary.breakdown(by)["objects"] > 0).sum() - show) > 0:
            console.print(f"and {more:,} more; --show prints them", style="dim")
    causes, flags = summary.causes().head(show), summary.flags()
    _print_counts(
        "Why, with one example each",
        causes["appearances"],
        causes["fate"].astype(str) + ": " + causes["example"],
    )
    _print_counts("Warnings", flags["times"], flags["flag"])
    if result.suggestions is not None:
        _print_suggestions(summary, result.suggestions)
    console.print()


def _print_counts(title: str, counts: pd.Series[int], texts: pd.Series[str]) -> None:
    if len(counts):
        console.print(f"\n{title}", style="bold")
    for count, text in zip(counts, texts, strict=True):
        console.print(f"{count:>9,}  {plain(text)}")


def _print_suggestions(summary: Summary, suggestions: list[Suggestion]) -> None:
    if not suggestions:
        tried = "None of the changes that were tried regains objects."
        console.print(f"\n{tried if summary.totals.lost else 'There is nothing to regain.'}")
        return
    print_table(wording.suggestion_table(suggestions))
    best, pipeline = suggestions[0], summary.pipeline
    if best.images < len(pipeline):
        console.print(f"Measured on {best.images:,} random images of {len(pipeline):,}.")
    console.print("\nThe first of them changes these lines; --save-best writes the whole recipe:")
    for line in wording.changed_lines(pipeline.recipe, best.recipe):
        console.print(f"  {plain(line)}")


def print_comparison(summaries: dict[str, Summary]) -> None:
    (first, before), *others = summaries.items()
    if others:
        console.print(plain(f"Against {first}"), style="bold")
        print_table(wording.comparison_table(compare(summaries)))
    for name, after in others:
        for change, rows in changes(before, after).groupby("change", sort=False):
            console.print(f"\nObjects {change} by {plain(name)}: {len(rows):,}", style="bold")
            for row in rows.head(_EXAMPLES).reset_index().to_dict("records"):
                path = before.pipeline.data.path(row["image"])
                what = f"object {row['object']} ({row['label']}, {PurePath(path).name})"
                tense = "was" if change == "won" else "is"
                console.print(plain(f"  {what} {tense} {row['fate']}: {row['reason']}"))

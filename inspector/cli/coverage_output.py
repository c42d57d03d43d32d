"""Formats the result of `inspector coverage`, as text and as JSON."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from inspector.cli.tables import print_headline, print_table, records
from inspector.cli.terminal import console, plain
from inspector.pipeline import Recipe
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.comparison import changes, compare
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.suggestions.changes import Suggestion, commands_for
from inspector.recipe_coverage.summary import Grouping, Summary

_EXAMPLES = 5  # how many won objects are printed, and how many lost ones
_SUGGESTION_KEYS = "title", "regained", "enlarged", "won", "lost", "pixels", "locations"
_OBJECT_KEYS = [
    *("outcome", "image", "label", "size", "why", "in_view", "weak", "sound"),
    *("fate", "reason", "sample", "epoch", "copy"),
]


@dataclass(frozen=True)
class Result:
    summary: Summary
    suggestions: list[Suggestion] | None


def as_document(results: dict[str, Result], groupings: list[Grouping]) -> dict[str, Any]:
    recipes = records(compare({name: result.summary for name, result in results.items()}))
    first = next(iter(results.values())).summary.outcomes
    for entry, result in zip(recipes, results.values(), strict=True):
        summary, outcomes = result.summary, result.summary.outcomes
        entry |= {
            "notes": summary.pipeline.notes,
            "epochs": outcomes.epochs,
            "images": len(summary.pipeline.subset.images),
            "scope": wording.scope(outcomes),
            "candidates_only": summary.candidates_only,
            "undertrained": records(outcomes.undertrained[_OBJECT_KEYS].reset_index()),
            "fates": summary.fates,
            "by": {by: records(summary.breakdown(by)) for by in groupings},
            "causes": records(summary.causes()),
            "flags": records(summary.flags()),
            "changes": records(changes(first, outcomes)[["change", *_OBJECT_KEYS]].reset_index()),
        }
        if result.suggestions is not None:
            entry["suggestions"] = [
                {name: getattr(suggestion, name) for name in _SUGGESTION_KEYS}
                | asdict(suggestion.after)
                | {
                    "recipe": suggestion.recipe.to_dict(),
                    "commands": commands_for(suggestion.recipe, outcomes),
                }
                for suggestion in result.suggestions
            ]
            entry["commands"] = commands_for(_best(outcomes, result.suggestions), outcomes)
    return {"recipes": recipes}


def print_results(results: dict[str, Result], groupings: list[Grouping], show: int) -> None:
    if len(results) > 1:
        _print_comparison({name: result.summary.outcomes for name, result in results.items()})
    for name, result in results.items():
        outcomes = result.summary.outcomes
        if len(results) > 1:
            console.print(f"\n{plain(name)}", style="bold")
        print_headline(wording.headline(outcomes), wording.scope(outcomes))
        if len(results) == 1 and not groupings:
            _print_objects(outcomes, outcomes.undertrained, show)
        if groupings and outcomes.counts.objects:
            _print_appearances(result.summary, groupings, show)
        if result.suggestions is not None:
            _print_suggestions(outcomes, result.suggestions)
        elif len(results) == 1 and not groupings and outcomes.counts.objects:
            hint = "--suggest tries changes that may regain them. " * (
                outcomes.counts.undertrained > len(outcomes.faulty)
            )
            console.print(f"\n{hint}--by class or --by size gives the tables.", style="dim")


def _print_objects(outcomes: Outcomes, rows: pd.DataFrame, show: int) -> None:
    if len(rows):
        print_table(wording.object_table(outcomes, rows.head(show)), left=(1, 3, 4, 5))
    if len(rows) > show:
        console.print(f"and {len(rows) - show:,} more; --json lists them all", style="dim")


def _print_appearances(summary: Summary, groupings: list[Grouping], show: int) -> None:
    console.print(f"\n{wording.appearance_note(summary)}")
    for by in groupings:
        print_table(wording.breakdown_table(summary, by, show))
        if by == "class" and (more := (summary.breakdown(by)["objects"] > 0).sum() - show) > 0:
            console.print(f"and {more:,} more; --show prints them", style="dim")
    causes, flags = summary.causes().head(show), summary.flags()
    _print_counts(
        "Why there is no target, with one example each", causes["appearances"], causes["example"]
    )
    _print_counts("Warnings", flags["times"], flags["flag"])


def _print_counts(title: str, counts: pd.Series[int], texts: pd.Series[str]) -> None:
    if len(counts):
        console.print(f"\n{title}", style="bold")
    for count, text in zip(counts, texts, strict=True):
        console.print(f"{count:>9,}  {plain(text)}")


def _best(outcomes: Outcomes, suggestions: list[Suggestion]) -> Recipe:
    return suggestions[0].recipe if suggestions else outcomes.pipeline.recipe


def _print_suggestions(outcomes: Outcomes, suggestions: list[Suggestion]) -> None:
    if suggestions:
        print_table(wording.suggestion_table(suggestions))
        console.print(wording.SUGGESTION_RULE, style="dim")
    else:
        console.print(f"\n{wording.nothing_to_change(outcomes)}")
    refused = f"{outcomes.pipeline.recipe.trainer.name} (leaves|takes)"
    if outcomes.pipeline.recipe.trainer and outcomes.undertrained["why"].str.match(refused).any():
        console.print(
            "\nNo training argument can mend a label file. `inspector check` lists the faults."
        )
    best = _best(outcomes, suggestions)
    if lines := commands_for(best, outcomes):
        for note in best.trainer.command_notes(best):
            console.print(f"\n{plain(note)}")
        console.print(f"\nTo train {'with the first of them' if suggestions else 'as it is'}:")
    elif suggestions:
        console.print(
            "\nThe first of them changes these lines; --save-best writes the whole recipe:"
        )
        lines = wording.changed_lines(outcomes.pipeline.recipe, best)
    for line in lines:
        console.print(f"  {plain(line)}")


def _print_comparison(results: dict[str, Outcomes]) -> None:
    (first, before), *others = results.items()
    console.print(plain(f"Against {first}"), style="bold")
    print_table(wording.comparison_table(compare(results)))
    for name, after in others:
        for change, rows in changes(before, after).groupby("change", sort=False):
            worse = f"as they fare under {first if change == 'won' else name}"
            console.print()
            console.print(
                plain(f"Objects {change} by {name}: {len(rows):,}, {worse}"), style="bold"
            )
            _print_objects(before, rows, _EXAMPLES)

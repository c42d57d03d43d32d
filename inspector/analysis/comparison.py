"""Two or more recipes on one dataset."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict

import pandas as pd

from inspector.analysis.summary import Summary
from inspector.core.errors import InspectorError
from inspector.pipeline import Recipe
from inspector.pipeline.arguments import require


def compare(summaries: Mapping[str, Summary]) -> pd.DataFrame:
    """A row a recipe: its name, its totals, and objects_won and objects_lost against the first."""
    if not isinstance(summaries, Mapping) or not summaries:
        raise InspectorError("compare takes summaries by name: {name: summary, ...}")
    first, rows = next(iter(summaries.values())), []
    for name, summary in summaries.items():
        require(summary, Summary, "a Summary(pipeline, table) under each name")
        gain = changes(first, summary)["gain"]
        moved = {"objects_won": int((gain > 0).sum()), "objects_lost": int((gain < 0).sum())}
        rows.append({"recipe": name, **asdict(summary.totals), **moved})
    return pd.DataFrame(rows)


def changes(before: Summary, after: Summary) -> pd.DataFrame:
    """The objects that fare differently, indexed by their rows in `data.objects`.

    `gain` is the change, from −1 to 1, in the share of its appearances that are not lost, and
    `change` says "won" or "lost". `fate`, `reason`, `sample`, `epoch` and `copy` tell of its loss
    under the recipe that serves it worse. An object that either recipe ignores is left out.
    """
    one, other = before.pipeline.data, after.pipeline.data
    if one is not other and one.fingerprint != other.fingerprint:
        raise InspectorError("recipes are compared object by object, so they need the same dataset")
    gain = (_served(after) - _served(before)).dropna()
    parts = [
        worse.objects.loc[own.index].assign(change=change, gain=own)
        for change, own, worse in (("won", gain[gain > 0], before), ("lost", gain[gain < 0], after))
    ]
    columns = ["change", "gain", "image", "label", "size", "fate", "reason", "sample", "epoch"]
    return pd.concat([part[[*columns, "copy"]] for part in parts])


def faithful_and_corrected(recipe: Recipe) -> dict[str, Recipe]:
    """The recipe with its origin's mistakes and without them, by name."""
    return {
        "faithful": recipe.replace(faithful=True),
        "corrected": recipe.replace(faithful=False),
    }


def _served(summary: Summary) -> pd.Series[float]:
    """NaN for an object that is always ignored."""
    objects = summary.objects
    return (objects["appearances"] - objects["times_lost"]) / objects["appearances"]

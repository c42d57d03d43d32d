"""Two or more recipes on one dataset."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict

import pandas as pd

from inspector.common.arguments import require
from inspector.common.errors import InspectorError
from inspector.pipeline import Recipe
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.summary import Summary


def compare(results: Mapping[str, Outcomes | Summary]) -> pd.DataFrame:
    """A row a recipe: its name, its counts, and objects_won and objects_lost against the first.

    Args:
        results: The outcomes or the summary of each recipe, by name, all of one dataset.

    Example:
        inspector.compare({"now": inspector.outcomes(pipeline), "next": inspector.outcomes(other)})
    """
    if not isinstance(results, Mapping) or not results:
        raise InspectorError("compare takes outcomes or summaries by name: {name: outcomes, ...}")
    for result in results.values():
        require(result, Outcomes | Summary, "`outcomes(pipeline)` or a Summary under each name")
    first, rows = _outcomes(next(iter(results.values()))), []
    for name, result in results.items():
        counts = result.totals if isinstance(result, Summary) else result.counts
        change = changes(first, _outcomes(result))["change"]
        moved = {f"objects_{way}": int((change == way).sum()) for way in ("won", "lost")}
        rows.append({"recipe": name, **asdict(counts), **moved})
    return pd.DataFrame(rows)


def changes(before: Outcomes, after: Outcomes) -> pd.DataFrame:
    """The objects that one recipe trains and the other undertrains, as rows of its `undertrained`.

    `change` is "won" if it is `after` that trains the object, and "lost" if `before`. An object
    that either recipe ignores, or does not count, is neither.
    """
    one, other = before.pipeline.data, after.pipeline.data
    if one is not other and one.fingerprint != other.fingerprint:
        raise InspectorError("recipes are compared object by object, so they need the same dataset")
    return pd.concat(
        worse.undertrained[worse.undertrained.index.isin(better.trained)].assign(change=change)
        for change, worse, better in (("won", before, after), ("lost", after, before))
    )


def faithful_and_corrected(recipe: Recipe) -> dict[str, Recipe]:
    """The recipe with its origin's mistakes and without them, by name."""
    return {
        "faithful": recipe.replace(faithful=True),
        "corrected": recipe.replace(faithful=False),
    }


def _outcomes(result: Outcomes | Summary) -> Outcomes:
    return result.outcomes if isinstance(result, Summary) else result

"""What an origin's mistakes change in one sample."""

from __future__ import annotations

import numpy as np
import pandas as pd

from inspector.pipeline import Recipe, Trace


def quirks_at_work(faithful: Recipe, corrected: Recipe) -> list[str]:
    """The tags of the steps' and encoders' quirks that only the faithful recipe has on."""
    parts = [(*recipe.steps, *recipe.batch, *recipe.targets) for recipe in (faithful, corrected)]
    return sorted(
        {
            parameter.quirk
            for one, other in zip(*parts, strict=True)
            for parameter in one.parameters()
            if parameter.quirk
            and getattr(one, "enabled", True)
            and getattr(one, parameter.name) != getattr(other, parameter.name)
        }
    )


def differing_arrays(faithful: Trace, corrected: Trace) -> list[str]:
    """The keys of the targets that differ. They may do so though every object keeps its fate."""
    one, other = faithful.targets, corrected.targets
    return [
        key
        for key in {**one, **other}
        if key not in one
        or key not in other
        or not np.array_equal(one[key], other[key], equal_nan=one[key].dtype.kind == "f")
    ]


def differences(faithful: Trace, corrected: Trace, encoder: str) -> pd.DataFrame:
    """A row for each object whose fate or number of locations differs, with the faithful reason."""
    sides = []
    for trace in faithful, corrected:
        fates = trace.fates[trace.fates["encoder"] == encoder]
        repeat = fates.groupby("object").cumcount()  # a mosaic may hold an object twice
        outcome = fates["fate"].astype(str) + fates["positives"].map(" ({})".format).astype(str)
        sides.append(fates.assign(repeat=repeat, outcome=outcome.str.removesuffix(" (0)")))
    both = sides[0].merge(sides[1][["object", "repeat", "outcome"]], on=["object", "repeat"])
    both = both.rename(columns={"outcome_x": "faithful", "outcome_y": "corrected"})
    changed = both[both["faithful"] != both["corrected"]]
    return changed[["object", "faithful", "corrected", "reason"]].reset_index(drop=True)

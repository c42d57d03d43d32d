"""The objects behind a count of a `Summary`, each with the appearance that shows it best.

Each result has a row an object, with the columns of `Summary.appearances`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from inspector.recipe_coverage.summary import Grouping, Summary
from inspector.structures.arrays import Ints
from inspector.structures.assignment import Fate

CROPPED_AWAY = "cropped away"

Span = Sequence[float]  # low and high, both included


def weakest(summary: Summary) -> pd.DataFrame:
    """The objects that are not lost, by lowest best IoU, then fewest locations, then size."""
    seen = summary.appearances
    served = np.flatnonzero(seen["fate"].isin([Fate.TRAINED.label, Fate.CANDIDATE.label]))
    keys = [seen[name].to_numpy()[served] for name in ("input_size", "positives", "best_iou")]
    return _first_of_each(seen, served[np.lexsort(keys)])


def with_fate(summary: Summary, fate: str) -> pd.DataFrame:
    """The objects with this fate. `CROPPED_AWAY` counts as a fate apart from "dropped"."""
    seen = summary.appearances
    away = seen["cropped"]
    return _telling(seen[away if fate == CROPPED_AWAY else (seen["fate"] == fate) & ~away])


def with_cause(summary: Summary, fate: str, cause: str) -> pd.DataFrame:
    losses = summary.losses
    return _telling(losses[(losses["fate"] == fate) & (losses["cause"] == cause)])


def with_flag(summary: Summary, flag: str) -> pd.DataFrame:
    flagged, data = summary.flagged(), summary.pipeline.data
    found = flagged[flagged["flag"] == flag].drop_duplicates("object")
    rows = found["object"].to_numpy()
    return found.assign(image=data.image_of[rows], label=data.objects["label"].array.take(rows))


def in_group(summary: Summary, by: Grouping, group: str) -> pd.DataFrame:
    return _telling(summary.appearances[np.asarray(summary.groups(by) == group)])


def within(summary: Summary, measure: str, sizes: Span, aspects: Span) -> pd.DataFrame:
    """The objects within these sizes and aspect ratios. `measure` is "size" or "input_size"."""
    seen = summary.appearances
    inside = seen[measure].between(sizes[0], sizes[1])
    return _telling(seen[inside & seen["aspect"].between(aspects[0], aspects[1])])


def plotted(summary: Summary, measure: str, most: int) -> pd.DataFrame:
    """Appearances for logarithmic axes: of each fate, all or a random `most`.

    A crop misses objects of every kind alike, so those would only hide the real losses.
    """
    seen = summary.appearances
    drawable = ((seen[measure] > 0) & (seen["aspect"] > 0) & ~seen["cropped"]).to_numpy()
    codes, rng = seen["fate"].cat.codes.to_numpy(), np.random.default_rng(0)
    each = (np.flatnonzero(drawable & (codes == code)) for code in np.unique(codes))
    chosen = [rng.choice(rows, min(len(rows), most), replace=False) for rows in each]
    return seen.take(np.concatenate(chosen)) if chosen else seen


def _telling(seen: pd.DataFrame) -> pd.DataFrame:
    """Order appearances with the lost and the most visible first.

    Images take turns, so that no single one fills a page.
    """
    rank = np.lexsort((-seen["visible"].to_numpy(), ~seen["lost"].to_numpy()))
    once = _first_of_each(seen, rank)
    turn = once.groupby("image").cumcount().to_numpy()
    return once.take(np.lexsort((turn, once["visible"].to_numpy() == 0, ~once["lost"].to_numpy())))


def _first_of_each(seen: pd.DataFrame, order: Ints) -> pd.DataFrame:
    return seen.take(order[~pd.Index(seen["object"].to_numpy()[order]).duplicated()])

"""Turns coverage's rows into appearances, which are an object's chances to be trained."""

from __future__ import annotations

import numpy as np
import pandas as pd

from inspector.common.errors import InspectorError
from inspector.pipeline import Recipe
from inspector.steps.tile import Tile
from inspector.structures.arrays import Ints
from inspector.structures.assignment import Fate

# An object that lies in several tiles gets the best of their fates.
_BEST_FIRST = [
    *(Fate.TRAINED, Fate.CANDIDATE, Fate.IGNORED, Fate.CORRUPTED),
    *(Fate.OVER_CAPACITY, Fate.DISPLACED, Fate.UNMATCHED, Fate.DROPPED),
]
# Under several encoders, it gets the worst of their fates.
_WORST_FIRST = [*(fate for fate in Fate if fate.lost), Fate.CANDIDATE, Fate.TRAINED, Fate.IGNORED]


def appearances(table: pd.DataFrame, recipe: Recipe) -> pd.DataFrame:
    """One of `table`'s rows for each appearance, whatever the number of encoders and tiles."""
    if table["encoder"].nunique() > 1:
        table = _worst_encoder(table)
    return _best_tile(table) if is_tiled(recipe) else table.reset_index(drop=True)


def is_tiled(recipe: Recipe) -> bool:
    return any(isinstance(step, Tile) and step.enabled for step in recipe.steps)


def _worst_encoder(table: pd.DataFrame) -> pd.DataFrame:
    rows = side_by_side(table)
    worst = _ranks(table, _WORST_FIRST)[rows].argmin(axis=0)
    return table.take(rows[worst, np.arange(len(worst))])


def side_by_side(table: pd.DataFrame) -> Ints:
    """(encoders, appearances) row positions, which may not pair up in a cut or sorted table."""
    codes = table["encoder"].cat.codes.to_numpy()
    first, *others = (np.flatnonzero(codes == code) for code in pd.unique(codes).tolist() or [0])
    for key in (table[name].to_numpy() for name in ("object", "sample", "epoch", "copy")):
        if not all(np.array_equal(key[first], key[rows]) for rows in others):
            raise InspectorError(
                "the table must hold the same appearances for each encoder, in the same order;"
                " or give `Summary` the name of one"
            )
    return np.stack([first, *others])


def _best_tile(table: pd.DataFrame) -> pd.DataFrame:
    """Keep each object's best tile. An object that a mosaic borrows is a separate chance."""
    order = np.lexsort((-table["visible"].to_numpy(), _ranks(table, _BEST_FIRST)))
    ranked = table[["epoch", "sample", "object", "borrowed"]].take(order)
    repeated = (ranked.duplicated() & ~ranked["borrowed"]).to_numpy()
    return table.take(np.sort(order[~repeated])).reset_index(drop=True)


def _ranks(table: pd.DataFrame, fates: list[Fate]) -> Ints:
    return np.argsort(fates)[table["fate"].cat.codes.to_numpy()]

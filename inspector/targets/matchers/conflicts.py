"""Who gets a location that several objects claim."""

from __future__ import annotations

import numpy as np

from inspector.structures.arrays import Array, Ints
from inspector.structures.assignment import Matches
from inspector.targets.blocks import firsts


def winners(place: Ints, priority: Array) -> Ints:
    """The claim that gets the `place` of each of M claims: the first with the highest
    `priority`.
    """
    winner, order = np.arange(len(place)), place.argsort(kind="stable")
    opens = firsts(place[order])
    contested = ~opens
    if not contested.any():
        return winner
    contested[:-1] |= ~opens[1:]
    rivals, opens = order[contested], opens[contested]
    starts = opens.nonzero()[0]
    group = opens.cumsum() - 1
    priority = priority[rivals]
    is_top = priority == np.maximum.reduceat(priority, starts)[group]
    winner[rivals] = np.minimum.reduceat(np.where(is_top, rivals, len(place)), starts)[group]
    return winner


def cell_winners(claims: Matches, scene: Ints, priority: Array) -> Ints:
    """`winners` of grid locations. Claims meet only within one `scene` (M,)."""
    place = scene.astype(np.int64)
    for part in (claims.level, claims.row, claims.column, claims.anchor):
        place = place * (int(part.max(initial=0)) + 1) + part
    return winners(place, priority)

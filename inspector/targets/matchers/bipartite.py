"""SSD's bipartite matching, which finds one more box for each object. All scenes share the grid."""

from __future__ import annotations

import numpy as np

from inspector.structures.arrays import Floats, Ints
from inspector.targets.anchors.grid import SCENE_SHIFT, Grid, unpack
from inspector.targets.blocks import blocks, members
from inspector.targets.matchers.conflicts import winners
from inspector.targets.matchers.iou import NO_KEY, Best, Claims


def best_free(grid: Grid, every: Floats, spans: Floats, scene: Ints, best: Best) -> Claims:
    """Pair objects with anchors one to one, highest IoU first. `every` has all anchors' spans.

    That is where things settle if each object asks for its best anchor, and one that is turned
    away asks for the best that would have it. Only those few need a full row of IoUs.
    """
    key, iou = best.key.copy(), best.iou.copy()
    order = np.lexsort((-iou, key))
    ranked = key[order]
    turned_away = order[1:][(ranked[1:] == ranked[:-1]) & (ranked[1:] != NO_KEY)]
    if len(turned_away):
        iou[turned_away] = 0
        slot = grid.slots(*unpack(np.where(iou > 0, key, 0)))
        _settle(grid, every, spans, scene, slot, iou, turned_away[::-1].tolist())
        key = grid.pyramid.keys(*grid.at_slots(slot)) + (scene.astype(np.int64) << SCENE_SHIFT)
    paired = iou.nonzero()[0]
    return Claims(paired, key[paired], iou[paired])


def _settle(
    grid: Grid,
    every: Floats,
    spans: Floats,
    scene: Ints,
    slot: Ints,
    iou: Floats,
    waiting: list[int],
) -> None:
    """Update the `slot` that each object holds, and its `iou`, which is 0 while it holds none."""
    while waiting:
        asking = waiting.pop()
        start, stop = scene.searchsorted([scene[asking], scene[asking] + 1])
        held, grip = slot[start:stop], iou[start:stop]
        row = grid.pyramid.precision.iou(every, spans[:, asking, None])
        closed = grip > row[held]
        earlier = slice(asking - start)
        closed[earlier] |= grip[earlier] == row[held[earlier]]
        row[held[closed]] = 0
        chosen = row.argmax()
        if row[chosen] > 0:
            evicted = ((held == chosen) & (grip > 0)).nonzero()[0]
            grip[evicted] = 0
            waiting += (evicted + start).tolist()
            slot[asking], iou[asking] = chosen, row[chosen]


def blockers(grid: Grid, spans: Floats, scene: Ints, best: Best, objects: Ints) -> Ints:
    """For each of `objects`, an earlier one that overlaps its best anchor no less, or −1."""
    anchors = grid.spans(*unpack(best.key[objects]))
    first = scene.searchsorted(scene[objects])
    earlier = objects - first
    blocker = np.full(len(objects), -1)
    for block in blocks(earlier):
        own, other = members(first[block], earlier[block])
        iou = grid.pyramid.precision.iou(anchors[:, block].take(own, 1), spans.take(other, 1))
        top, own = winners(own, iou), own + block.start
        blocker[own] = np.where(iou[top] >= best.iou[objects[own]], other[top], -1)
    return blocker

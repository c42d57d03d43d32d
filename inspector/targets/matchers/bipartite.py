"""SSD's bipartite matching, which finds one more box for each object. All scenes share the grid."""

from __future__ import annotations

import numpy as np

from inspector.structures.arrays import Bools, Floats, Ints
from inspector.targets.anchors.grid import SCENE_SHIFT, Grid, shared_area, unpack
from inspector.targets.anchors.overlaps import Windows, find_windows, measure
from inspector.targets.blocks import blocks, members
from inspector.targets.matchers.conflicts import winners
from inspector.targets.matchers.iou import NO_KEY, Best, Claims

CROWD = 64  # objects of one scene that are turned away
_FALL, _LEAST_IOU = 0.6, 1e-30
_PAIRS_A_LOOK = 1024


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
        crowded = np.flatnonzero(np.bincount(scene[turned_away]) > CROWD)
        for start, stop in scene.searchsorted(np.column_stack([crowded, crowded + 1])).tolist():
            in_scene = slice(start, stop)
            slot[in_scene], iou[in_scene] = _greedy(
                grid, every, spans[:, in_scene], best.iou[in_scene]
            )
        turned_away = turned_away[~np.isin(scene[turned_away], crowded)]
        _settle(grid, every, spans, scene, slot, iou, turned_away[::-1].tolist())
        key = grid.pyramid.keys(*grid.at_slots(slot)) + (scene.astype(np.int64) << SCENE_SHIFT)
    paired = iou.nonzero()[0]
    return Claims(paired, key[paired], iou[paired])


def _greedy(grid: Grid, every: Floats, spans: Floats, best: Floats) -> tuple[Ints, Floats]:
    """Each object's slot and IoU in one crowded scene, where they would evict each other on end.

    Pairs are listed a band of IoUs at a time, of the objects and anchors that are still free.
    """
    slot, iou = np.zeros(len(best), np.int64), np.zeros_like(best)
    waiting, floor, fall = best.nonzero()[0], 1.0, _FALL
    hull = np.append(spans[:2, waiting].min(axis=1), spans[2:4, waiting].max(axis=1))
    # Only those that meet the hull, or those on a letterbox's fill would stay free for good.
    free = shared_area(every, hull[:, None]) > 0
    while len(waiting) and free.any() and floor > _LEAST_IOU:
        floor = max(fall * min(floor, float(best[waiting].max())), _LEAST_IOU)
        owner, slots, ious = _pairs(grid, spans[:, waiting], free, floor)
        fall = fall * fall if len(ious) < 2 * len(waiting) else _FALL  # wider where they are few
        order = np.lexsort((slots, owner, -ious))
        is_waiting = np.ones(len(waiting), bool)
        for part in np.array_split(order, len(order) // _PAIRS_A_LOOK + 1):
            part = part[is_waiting[owner[part]] & free[slots[part]]]
            for pair, waiter, place in zip(
                part.tolist(), owner[part].tolist(), slots[part].tolist(), strict=True
            ):
                if is_waiting[waiter] and free[place]:
                    is_waiting[waiter] = free[place] = False
                    slot[waiting[waiter]], iou[waiting[waiter]] = place, ious[pair]
        waiting = waiting[is_waiting]
    return slot, iou


def _pairs(grid: Grid, spans: Floats, free: Bools, floor: float) -> tuple[Ints, Ints, Floats]:
    """Object, slot and IoU of each pair with a `free` anchor that reaches `floor`."""
    parts, scene = [], np.zeros(spans.shape[1], np.int64)
    shapes, cells = grid.at_slots(free.nonzero()[0])
    windows = find_windows(grid, spans, scene, floor, or_best=False, shapes=shapes)
    windows = windows.part(_count_in(grid, windows, shapes, cells).nonzero()[0])
    for block in blocks(windows.sizes):
        window, key, iou = measure(grid, spans, scene, windows.part(block))
        slots = grid.slots(*unpack(key))
        found = ((iou >= floor) & free[slots]).nonzero()[0]
        parts.append((windows.object[block][window[found]], slots[found], iou[found]))
    owner, slots, iou = map(np.concatenate, zip(*parts, strict=True))
    return owner, slots, iou


def _count_in(grid: Grid, windows: Windows, shapes: Ints, cells: Ints) -> Ints:
    """(W,) how many of some anchors lie in each window, from tables of running sums."""
    columns, rows = grid.cells[..., 0].max(axis=1).tolist()
    sums = np.zeros((len(grid.pyramid.key), rows + 1, columns + 1), np.int32)
    sums[shapes, cells[1] + 1, cells[0] + 1] = 1
    sums = sums.cumsum(axis=1).cumsum(axis=2)
    ends = np.array([windows.start, windows.start + windows.extent]).clip(max=[[columns], [rows]])
    (x1, y1), (x2, y2), shape = *ends, windows.shape
    count: Ints = (
        sums[shape, y2, x2] - sums[shape, y1, x2] - sums[shape, y2, x1] + sums[shape, y1, x1]
    )
    return count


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
    """The earlier object that overlaps each object's best anchor at least as much, or −1."""
    anchors = grid.spans(*unpack(best.key[objects]))
    first = scene.searchsorted(scene[objects])
    earlier = objects - first
    blocker = np.full(len(objects), -1)
    for block in blocks(earlier):
        claim, other = members(first[block], earlier[block])
        iou = grid.pyramid.precision.iou(anchors[:, block].take(claim, 1), spans.take(other, 1))
        top, claim = winners(claim, iou), claim + block.start
        blocker[claim] = np.where(iou[top] >= best.iou[objects[claim]], other[top], -1)
    return blocker

"""Give anchors to the objects that they overlap most, for a whole chunk at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from inspector.structures.arrays import Bools, Floats, Ints
from inspector.targets.anchors.grid import Grid, unpack
from inspector.targets.anchors.overlaps import MARGIN, Windows, find_windows, measure
from inspector.targets.blocks import blocks, firsts, members
from inspector.targets.matchers.conflicts import winners

NO_KEY = np.iinfo(np.int64).max
PAIRS = 1 << 15  # of objects and anchor shapes at once, so that their cells stay in the cache

CROWD = 384  # rivals an object
_FALL = 0.7


class Claims(NamedTuple):
    """M anchors, scene by scene, each with the object that it goes to."""

    object: Ints
    key: Ints
    iou: Floats

    def take(self, chosen: Ints | Bools | slice) -> Claims:
        return Claims(self.object[chosen], self.key[chosen], self.iou[chosen])

    @staticmethod
    def concat(parts: list[Claims]) -> Claims:
        return (
            parts[0] if len(parts) == 1 else Claims(*map(np.concatenate, zip(*parts, strict=True)))
        )


class Best(NamedTuple):
    """Each of N objects' best anchor, the first of equals."""

    iou: Floats
    key: Ints  # NO_KEY where the IoU is 0


def match(
    grid: Grid, spans: Floats, scene: Ints, threshold: Floats, promote: bool
) -> tuple[Claims, Best]:
    """The anchors whose IoU with an object reaches that object's `threshold` (N,).

    With `promote`, also those that tie for an object's best. An anchor goes to the object of its
    scene that it overlaps most, the first of equals, and that need not be the one that promoted it.
    """
    best = Best(np.zeros(len(scene), threshold.dtype), np.full(len(scene), NO_KEY))
    parts = []
    for block in blocks(np.full(len(scene), len(grid.pyramid.key)), scene, PAIRS):
        own_best = Best(best.iou[block], best.key[block])
        claims = _match(grid, spans[:, block], scene[block], threshold[block], promote, own_best)
        parts.append(claims._replace(object=claims.object + block.start) if block.start else claims)
    return Claims.concat(parts), best


def _match(
    grid: Grid, spans: Floats, scene: Ints, threshold: Floats, promote: bool, best: Best
) -> Claims:
    """`match` for a few whole scenes. Fills in `best`."""
    spans = np.ascontiguousarray(spans)
    windows = find_windows(grid, spans, scene, threshold, or_best=True)
    held: list[Claims] = []  # by window, for now, instead of by object
    for block in blocks(windows.sizes, groups=windows.object):
        part = windows.part(block)
        window, key, iou = measure(grid, spans, scene, part)
        owner = part.object[window]
        np.maximum.at(best.iou, owner, iou)
        top = np.where(best.iou > 0, best.iou, np.inf)
        tied = (iou == top[owner]).nonzero()[0]
        np.minimum.at(best.key, owner[tied], key[tied])
        enough = iou >= (np.minimum(top, threshold) if promote else threshold)[owner]
        held.append(Claims(window + block.start, key, iou).take(enough.nonzero()[0]))
        # Merging only after doubling bounds both the memory and the work of sorting again.
        if sum(len(claims.key) for claims in held) > 2 * len(held[0].key):
            held = [strongest(Claims.concat(held))]
    window, key, iou = strongest(Claims.concat(held))
    claims = Claims(windows.object[window], key, iou)
    if promote:
        weak: Ints = (iou < threshold[claims.object]).nonzero()[0]
        weak = _swept(grid, spans, scene, claims, weak, window, float(threshold.max(initial=0)))
        _contest(grid, spans, scene, windows, claims, weak, window[weak])
    return claims


def strongest(claims: Claims) -> Claims:
    """One claim for each anchor: that with the highest IoU, the first of equals."""
    winner = winners(claims.key, claims.iou)
    return claims.take((winner == np.arange(len(winner))).nonzero()[0])


def _swept(
    grid: Grid, spans: Floats, scene: Ints, claims: Claims, weak: Ints, at: Ints, threshold: float
) -> Ints:
    """Resolve a crowd's `weak` claims from the objects' side, at lower and lower thresholds.

    That takes time in proportion to the objects, and `_contest` to their square. Gives the rest.
    """
    while len(weak) > CROWD and len(scene) > CROWD:
        weak_scenes = scene[claims.object[weak[firsts(at[weak])]]]
        pairs = (scene.searchsorted(weak_scenes, "right") - scene.searchsorted(weak_scenes)).sum()
        if pairs < CROWD * len(scene):
            break
        threshold *= _FALL
        shapes = unpack(claims.key[weak])[0]
        windows = find_windows(grid, spans, scene, threshold, or_best=False, shapes=shapes)
        if windows.sizes.sum() > pairs:
            break
        by_key = weak[claims.key[weak].argsort()]
        keys = claims.key[by_key]
        for block in blocks(windows.sizes):
            window, key, iou = measure(grid, spans, scene, windows.part(block))
            found = (iou >= threshold).nonzero()[0]
            place = keys.searchsorted(key[found]).clip(max=len(keys) - 1)
            found, place = found[hit := keys[place] == key[found]], place[hit]
            _take_over(claims, by_key[place], windows.object[block][window[found]], iou[found])
        weak = weak[claims.iou[weak] < threshold]
    return weak


def _contest(
    grid: Grid, spans: Floats, scene: Ints, windows: Windows, claims: Claims, weak: Ints, at: Ints
) -> None:
    """Hand each `weak` claim, from the window `at`, to any object that overlaps its anchor more.

    Such an overlap is under the threshold too, so no window need have held it.
    """
    if not len(weak):
        return
    held = np.bincount(at)
    used = held.nonzero()[0]
    held = held[used]
    starts = held.cumsum() - held
    owner, shape = windows.object[used], windows.shape[used]
    own_scene, pyramid = scene[owner], grid.pyramid

    stride, half = grid.strides_at(shape, own_scene), pyramid.half.take(shape, 1) + grid.slack
    first_cell = windows.start.take(used, axis=1)
    low = pyramid.centers(first_cell, stride) - half
    high = pyramid.centers(first_cell + windows.extent.take(used, axis=1) - 1, stride) + half
    to_beat = claims.iou[weak[starts]].astype(np.float64) * MARGIN
    share = to_beat / (1 + to_beat)

    first = scene.searchsorted(own_scene)
    neighbours = scene.searchsorted(own_scene, "right") - first
    for block in blocks(neighbours):
        hull, rival = members(first[block], neighbours[block])
        hull += block.start
        near = ((spans[0][rival] < high[0][hull]) & (spans[2][rival] > low[0][hull])).nonzero()[0]
        hull, rival = hull[near], rival[near]
        boxes = spans.take(rival, axis=1)
        most = np.minimum(boxes[2:4], high.take(hull, 1)) - np.maximum(boxes[:2], low.take(hull, 1))
        most = np.minimum(most, 2 * half.take(hull, axis=1))
        able = most[0] * most[1] >= share[hull] * (pyramid.area[shape][hull] + boxes[4])
        able = (able & (rival != owner[hull])).nonzero()[0]
        hull, rival = hull[able], rival[able]
        for part in blocks(held[hull]) if len(hull) else ():
            pair, claim = members(starts[hull[part]], held[hull[part]])
            _challenge(grid, spans, scene, claims, weak[claim], rival[part][pair])


def _challenge(
    grid: Grid, spans: Floats, scene: Ints, claims: Claims, claim: Ints, rival: Ints
) -> None:
    anchors = grid.spans(*unpack(claims.key[claim]), scene[rival])
    _take_over(claims, claim, rival, grid.pyramid.precision.iou(anchors, spans.take(rival, axis=1)))


def _take_over(claims: Claims, claim: Ints, rival: Ints, iou: Floats) -> None:
    before = claims.iou[claim]
    np.maximum.at(claims.iou, claim, iou)
    after = claims.iou[claim]
    claims.object[claim[after > before]] = NO_KEY
    np.minimum.at(claims.object, claim, np.where(iou == after, rival, NO_KEY))

"""Assigns groups of images to splits, so that each gets its share of images and of every class.

Groups are placed one by one, those with the rarest classes first, as in iterative stratification
(Sechidis et al., 2011). Then they are moved, and in small datasets swapped, while that helps. If
the dataset has splits already, each group starts where most of its images are, and moves only to
meet the shares.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice, pairwise, permutations

import numpy as np

from inspector.structures.arrays import Bools, Floats, Ints, offsets_of

_ABSENCE = 1e4  # the cost of a class that is absent from a split; far above any imbalance
_NOTHING = 1e-9
_MAX_PASSES = 6
_EFFORT = 4000  # how many groups may be placed in total, over all fresh starts and swaps
_MAX_STARTS = 6
_CLOSE_ENOUGH = 0.01  # existing splits stay as they are if they miss their shares by no more
# How many equally cheap groups are compared by their classes; fewer in a large dataset.
_RIVALS = 3, 24
_LARGE_GROUP = 0.02  # share of the images; a larger group is placed first, while there is room


@dataclass(frozen=True)
class Contents:
    """What each of G groups holds of C kinds. Kind 0 is images, and the others are classes."""

    kinds: list[Ints]  # the kinds that each group holds
    shares: list[Floats]  # each group's share of the dataset's total of those kinds
    holders: Ints  # (C,) how many groups have each kind
    sizes: Ints  # (G,) each group's number of images
    barred: Bools  # (G, S) the splits that each group must not go to

    @classmethod
    def of(cls, groups: Ints, image_of: Ints, classes: Ints, barred: Bools) -> Contents:
        """Count the contents.

        `groups` has an entry per image, `image_of` and `classes` per object.
        """
        width = int(classes.max(initial=-1)) + 2
        cells = np.concatenate([groups * width, groups[image_of] * width + classes + 1])
        cells, counts = np.unique(cells, return_counts=True)
        owners, kinds = np.divmod(cells, width)
        shares = counts / np.bincount(kinds, counts)[kinds]
        spans = [slice(*ends) for ends in pairwise(offsets_of(np.bincount(owners)).tolist())]
        return cls(
            kinds=[kinds[span] for span in spans],
            shares=[shares[span] for span in spans],
            holders=np.bincount(kinds),
            sizes=np.bincount(groups),
            barred=barred,
        )


def balance(contents: Contents, targets: Floats, seed: int) -> Ints:
    """Choose each group's split from scratch, as (G,) positions in `targets`.

    `targets` (S,) are the splits' shares, which add up to 1.
    """
    rng = np.random.default_rng(seed)
    starts = int(np.clip(_EFFORT // len(contents.kinds), 1, _MAX_STARTS))
    trials = [_Tally(contents, targets).filled(rng, _EFFORT // starts) for _ in range(starts)]
    return min(trials, key=_Tally.cost).split_of


def rebalance(contents: Contents, targets: Floats, seed: int, at_home: Ints) -> Ints:
    """Choose each group's split, as (G,) positions in `targets`, moving as few images as it can.

    `at_home` (G, S) counts each group's images in each of the present splits.
    """
    tally, sizes = _Tally(contents, targets), contents.sizes
    order = np.random.default_rng(seed).permutation(len(sizes))
    staying = np.where(contents.barred, -1, at_home)
    is_clear = (staying == staying.max(axis=1, keepdims=True)).sum(axis=1) == 1
    for group in order[np.lexsort((-sizes[order], ~is_clear[order]))].tolist():
        tally.put_in_best(group, staying[group] == staying[group].max())
    excess = np.bincount(tally.split_of, sizes, len(targets)) - targets * sizes.sum()
    if np.abs(excess).max() <= _CLOSE_ENOUGH * sizes.sum() and tally.groups[:, 0].all():
        return tally.split_of
    while True:
        pairs = sorted(
            permutations(range(len(targets)), 2), key=lambda p: excess[p[1]] - excess[p[0]]
        )
        if not any(_shift(tally, order, at_home, excess, *pair) for pair in pairs):
            return tally.split_of


def _shift(
    tally: _Tally, order: Ints, at_home: Ints, excess: Floats, here: int, there: int
) -> bool:
    """Move groups from split `here` to `there` while that helps, and return whether any moved.

    Groups that already have images there go first, since they need the fewest moves for their size.
    `excess` (S,) is how many images each split has over its share, and is updated in place.
    """
    sizes, moved = tally.contents.sizes, False
    groups = order[(tally.split_of[order] == here) & ~tally.contents.barred[order, there]]
    prices = (at_home[:, here] - at_home[:, there]) / sizes
    waiting = iter(groups[np.argsort(prices[groups], kind="stable")].tolist())

    def helps(group: int) -> bool:
        if tally.groups[here, 0] == 1:
            return False
        # So that neither split ends further from its share.
        room = 2 * min(excess[here], -excess[there])
        return bool(sizes[group] < room)

    rivals: list[int] = []
    most_rivals = int(np.clip(12 * _EFFORT // len(sizes), *_RIVALS))
    while True:
        rivals = list(filter(helps, rivals))
        rivals += islice(filter(helps, waiting), most_rivals - len(rivals))
        if not rivals and not tally.groups[there, 0] and len(groups) and tally.groups[here, 0] > 1:
            rivals = [int(groups[sizes[groups].argmin()])]  # no split stays empty
        if not rivals:
            return moved
        cheapest = [group for group in rivals if prices[group] == prices[rivals[0]]]
        rivals.remove(group := min(cheapest, key=lambda one: tally.rise(one, there) / sizes[one]))
        tally.force(group, there)
        excess[[here, there]] += -sizes[group], sizes[group]
        moved = True


class _Tally:
    """An assignment of groups to splits, with running totals from which its cost follows."""

    def __init__(self, contents: Contents, targets: Floats) -> None:
        self.contents, self.targets = contents, targets[:, None]
        holders, shape = contents.holders, (len(targets), len(contents.holders))
        self.held, self.groups = np.zeros(shape), np.zeros(shape, np.int64)
        self.split_of = np.full(len(contents.kinds), -1)
        # A class in few groups cannot be balanced, so it gets less weight.
        weights = np.minimum(holders / (5 * len(targets)), 1.0)
        weights[0] = max(2 * weights[1:].sum(), 1)
        self.weights = weights / self.targets
        # A class with too few groups for every split must at least be in the largest.
        self.needs = np.tile(holders >= len(targets), (len(targets), 1)) * _ABSENCE
        self.needs[:, 0] = 100 * _ABSENCE * targets
        self.needs[targets.argmax(), 1:] = 2 * _ABSENCE * (holders[1:] > 0)

    def cost(self) -> float:
        imbalance = self.weights * (self.held - self.targets) ** 2
        return float(imbalance.sum() + self.needs[self.groups == 0].sum())

    def filled(self, rng: np.random.Generator, swaps: int) -> _Tally:
        contents, order = self.contents, rng.permutation(len(self.split_of))
        rarity = np.array([contents.holders[kinds].min() for kinds in contents.kinds])
        is_large = np.array([shares[0] > _LARGE_GROUP for shares in contents.shares])
        is_free = contents.barred.sum(axis=1) == 0
        for group in order[np.lexsort((rarity[order], ~is_large[order], is_free[order]))].tolist():
            self._put(group, int(self._costs(group).argmin()))
        for _ in range(_MAX_PASSES):
            if sum(map(self._move, order.tolist())) <= len(order) // 100:
                break
        if len(order) <= swaps:
            for one, other in rng.integers(len(order), size=(swaps, 2)).tolist():
                self._swap(one, other)
        return self

    def put_in_best(self, group: int, among: Bools) -> None:
        """Place a group in the split that it balances best, of those that `among` (S,) marks."""
        self._put(group, int(np.where(among, self._costs(group), np.inf).argmin()))

    def rise(self, group: int, to: int) -> float:
        """How much the cost would rise if the group moved."""
        split, costs = self._take_out(group)
        self._put(group, split)
        return float(costs[to] - costs[split])

    def _costs(self, group: int) -> Floats:
        """(S,) how much the cost would rise if the group were added to each split."""
        kinds, shares = self.contents.kinds[group], self.contents.shares[group]
        rise = self.weights[:, kinds] * shares * (2 * (self.held[:, kinds] - self.targets) + shares)
        costs: Floats = (rise - self.needs[:, kinds] * (self.groups[:, kinds] == 0)).sum(axis=1)
        costs[self.contents.barred[group]] = np.inf
        return costs

    def _put(self, group: int, split: int, sign: int = 1) -> None:
        self.held[split, self.contents.kinds[group]] += sign * self.contents.shares[group]
        self.groups[split, self.contents.kinds[group]] += sign
        self.split_of[group] = split

    def _take_out(self, group: int) -> tuple[int, Floats]:
        """Remove a group from its split, and return that split and the group's `_costs`."""
        split = int(self.split_of[group])
        self._put(group, split, -1)
        return split, self._costs(group)

    def _move(self, group: int) -> bool:
        """Move a group to its best split, and return whether it changed splits."""
        split, costs = self._take_out(group)
        helps = bool(costs.min() < costs[split] - _NOTHING)
        self._put(group, int(costs.argmin()) if helps else split)
        return helps

    def _swap(self, one: int, other: int) -> None:
        here, there = self.split_of[[one, other]].tolist()
        if here == there or self.contents.barred[[one, other], [there, here]].any():
            return
        if self.force(one, there) + self.force(other, here) > -_NOTHING:
            self.force(one, here)
            self.force(other, there)

    def force(self, group: int, to: int) -> float:
        """Move a group, and return the rise in cost."""
        split, costs = self._take_out(group)
        self._put(group, to)
        return float(costs[to] - costs[split])

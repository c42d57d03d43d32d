"""Sharing groups out among splits, so that each gets its share of the images and of every class.

Groups are placed one by one, those with the rarest classes first, as in iterative stratification
(Sechidis et al., 2011). Then they are moved, and in small datasets swapped, while that helps.

Where there are splits already, each group starts where most of its images are, and groups move only
to meet the shares.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice, pairwise, permutations

import numpy as np

from inspector.structures.arrays import Bools, Floats, Ints, offsets_of

_ABSENCE = 1e4  # the cost of a class that a split lacks, far above that of any imbalance
_NOTHING = 1e-9
_MOST_PASSES = 6
_EFFORT = 4000  # groups that may be placed in all, in fresh starts and in swaps
_MOST_STARTS = 6
_CLOSE_ENOUGH = 0.01  # of the images; existing splits that are this near their shares stay
_RIVALS = 3, 24  # equally cheap groups, among which the classes decide; fewer in a large dataset


@dataclass(frozen=True)
class Contents:
    """What G groups hold of C kinds. Kind 0 is the images, and the rest are classes."""

    kinds: list[Ints]  # for each group
    shares: list[Floats]  # of all there is of those kinds
    holders: Ints  # (C,) how many groups have each kind
    sizes: Ints  # (G,) images
    barred: Bools  # (G, S) the splits that each group must not go to

    @classmethod
    def of(cls, groups: Ints, image_of: Ints, classes: Ints, barred: Bools) -> Contents:
        """`groups` is by image, and `image_of` and `classes` are by object."""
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
    """(G,) each group's position in `targets` (S,), which are shares that add up to 1."""
    rng = np.random.default_rng(seed)
    starts = int(np.clip(_EFFORT // len(contents.kinds), 1, _MOST_STARTS))
    trials = [_Tally(contents, targets).filled(rng, _EFFORT // starts) for _ in range(starts)]
    return min(trials, key=_Tally.cost).split_of


def rebalance(contents: Contents, targets: Floats, seed: int, at_home: Ints) -> Ints:
    """(G,) each group's split, with few moves. `at_home` (G, S) counts its images in each split."""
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
    """Move groups from one split to another while that helps the shares. Returns whether any moved.

    Groups that have images there already go first, since they cost the fewest moves for their size.
    `excess` (S,) is how many images each split has over its share, and is kept current.
    """
    sizes, moved = tally.contents.sizes, False
    groups = order[(tally.split_of[order] == here) & ~tally.contents.barred[order, there]]
    prices = (at_home[:, here] - at_home[:, there]) / sizes
    waiting = iter(groups[np.argsort(prices[groups], kind="stable")].tolist())

    def helps(group: int) -> bool:
        if tally.groups[here, 0] == 1:
            return False
        room = 2 * min(excess[here], -excess[there])  # so that neither ends further off than it is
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
    def __init__(self, contents: Contents, targets: Floats) -> None:
        self.contents, self.targets = contents, targets[:, None]
        holders, shape = contents.holders, (len(targets), len(contents.holders))
        self.held, self.groups = np.zeros(shape), np.zeros(shape, np.int64)
        self.split_of = np.full(len(contents.kinds), -1)
        # A class in few groups cannot be balanced, and must not pull the others out of true.
        weights = np.minimum(holders / (5 * len(targets)), 1.0)
        weights[0] = max(2 * weights[1:].sum(), 1)
        self.weights = weights / self.targets
        # With too few groups for every split, a class has to be in the largest at least.
        self.needs = np.tile(holders >= len(targets), (len(targets), 1)) * _ABSENCE
        self.needs[:, 0] = 100 * _ABSENCE * targets
        self.needs[targets.argmax(), 1:] = 2 * _ABSENCE * (holders[1:] > 0)

    def cost(self) -> float:
        imbalance = self.weights * (self.held - self.targets) ** 2
        return float(imbalance.sum() + self.needs[self.groups == 0].sum())

    def filled(self, rng: np.random.Generator, swaps: int) -> _Tally:
        contents, order = self.contents, rng.permutation(len(self.split_of))
        rarity = np.array([contents.holders[kinds].min() for kinds in contents.kinds])
        is_large = np.array([shares[0] > 0.02 for shares in contents.shares])
        is_free = contents.barred.sum(axis=1) == 0
        for group in order[np.lexsort((rarity[order], ~is_large[order], is_free[order]))].tolist():
            self._put(group, int(self._costs(group).argmin()))
        for _ in range(_MOST_PASSES):
            if sum(map(self._move, order.tolist())) <= len(order) // 100:
                break
        if len(order) <= swaps:
            for one, other in rng.integers(len(order), size=(swaps, 2)).tolist():
                self._swap(one, other)
        return self

    def put_in_best(self, group: int, among: Bools) -> None:
        """Place a group in the one of the splits `among` (S,) that it balances best."""
        self._put(group, int(np.where(among, self._costs(group), np.inf).argmin()))

    def rise(self, group: int, to: int) -> float:
        """How much the cost would rise if the group moved."""
        split, costs = self._take_out(group)
        self._put(group, split)
        return float(costs[to] - costs[split])

    def _costs(self, group: int) -> Floats:
        """(S,) how much the cost would rise if it went to each split."""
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
        """The split that it was in, and `_costs`."""
        split = int(self.split_of[group])
        self._put(group, split, -1)
        return split, self._costs(group)

    def _move(self, group: int) -> bool:
        """Move a group to its best split, and return whether that is another."""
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

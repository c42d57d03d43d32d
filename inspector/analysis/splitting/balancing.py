"""Sharing groups out among splits, so that each gets its share of the images and of every class.

Groups are placed one by one, those with the rarest classes first, as in iterative stratification
(Sechidis et al., 2011). Then they are moved, and in small datasets swapped, while that helps.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from inspector.structures.arrays import Floats, Ints, offsets_of

_ABSENCE = 1e4  # the cost of a class that a split lacks, far above that of any imbalance
_NOTHING = 1e-9
_MOST_PASSES = 6
_EFFORT = 4000  # groups that may be placed in all, in fresh starts and in swaps
_MOST_STARTS = 6


@dataclass(frozen=True)
class Contents:
    """What G groups hold of C kinds. Kind 0 is the images, and the rest are classes."""

    kinds: list[Ints]  # for each group
    shares: list[Floats]  # of all there is of those kinds
    holders: Ints  # (C,) how many groups have each kind

    @classmethod
    def of(cls, groups: Ints, image_of: Ints, classes: Ints) -> Contents:
        """`groups` is by image. The others are by object."""
        width = int(classes.max(initial=-1)) + 2
        cells = np.concatenate([groups * width, groups[image_of] * width + classes + 1])
        cells, counts = np.unique(cells, return_counts=True)
        owners, kinds = np.divmod(cells, width)
        shares = counts / np.bincount(kinds, counts)[kinds]
        spans = [slice(*ends) for ends in pairwise(offsets_of(np.bincount(owners)).tolist())]
        return cls([kinds[s] for s in spans], [shares[s] for s in spans], np.bincount(kinds))


def balance(contents: Contents, targets: Floats, seed: int) -> Ints:
    """(G,) each group's position in `targets` (S,), which are shares that add up to 1."""
    rng = np.random.default_rng(seed)
    starts = int(np.clip(_EFFORT // len(contents.kinds), 1, _MOST_STARTS))
    trials = [_Tally(contents, targets).filled(rng, _EFFORT // starts) for _ in range(starts)]
    return min(trials, key=_Tally.cost).split_of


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
        rarity = np.array([contents.holders[own].min() for own in contents.kinds])
        is_large = np.array([own[0] > 0.02 for own in contents.shares])
        for group in order[np.lexsort((rarity[order], ~is_large[order]))].tolist():
            self._put(group, int(self._costs(group).argmin()))
        for _ in range(_MOST_PASSES):
            if sum(map(self._move, order.tolist())) <= len(order) // 100:
                break
        if len(order) <= swaps:
            for one, other in rng.integers(len(order), size=(swaps, 2)).tolist():
                self._swap(one, other)
        return self

    def _costs(self, group: int) -> Floats:
        """(S,) how much the cost would rise if it went to each split."""
        kinds, shares = self.contents.kinds[group], self.contents.shares[group]
        rise = self.weights[:, kinds] * shares * (2 * (self.held[:, kinds] - self.targets) + shares)
        costs: Floats = (rise - self.needs[:, kinds] * (self.groups[:, kinds] == 0)).sum(axis=1)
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
        """To its best split, if that is another."""
        split, costs = self._take_out(group)
        helps = bool(costs.min() < costs[split] - _NOTHING)
        self._put(group, int(costs.argmin()) if helps else split)
        return helps

    def _swap(self, one: int, other: int) -> None:
        here, there = self.split_of[[one, other]].tolist()
        if here != there and self._force(one, there) + self._force(other, here) > -_NOTHING:
            self._force(one, here)
            self._force(other, there)

    def _force(self, group: int, to: int) -> float:
        """Returns the rise in cost."""
        split, costs = self._take_out(group)
        self._put(group, to)
        return float(costs[to] - costs[split])

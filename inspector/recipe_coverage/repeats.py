"""Finding the samples whose labels must be equal, so that a schedule's scan makes each once.

A recipe that only flips has two samples of each image, however many epochs it runs. Dice are the
only randomness, so two samples of one image are equal if every roll came out the same.
"""

from __future__ import annotations

import math
from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inspector.components.context import Context
from inspector.components.step import PixelStep
from inspector.pipeline.runner import StepRunner
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.dice import Dice, Keys, mix


class Roll(NamedTuple):
    """One draw from the dice: a toss with chance `p`, or a whole number from `low` to `high`."""

    owner: str
    name: str
    p: float | None = None
    low: int = 0
    high: int = 1

    def answers(self, keys: Keys) -> Ints | Bools:
        dice = Dice(keys, self.owner)
        if self.p is None:
            return dice.integers(self.name, self.low, self.high)
        return dice.chance(self.name, self.p)


UNREPEATABLE = Roll("", "")  # stands for any roll whose answers hardly ever come twice


def possibilities(rolls: Set[Roll]) -> float:
    """How many different samples these rolls can make of one image or tile."""
    if UNREPEATABLE in rolls:
        return math.inf
    return math.prod(roll.high - roll.low + 1 for roll in rolls)


def signatures(rolls: Set[Roll], keys: Keys, indices: Ints, variants: Ints) -> Keys:
    """A hash for each sample, equal where the image, the tile and all the answers are."""
    signature = mix(mix(np.zeros_like(keys), indices), variants)
    for roll in rolls:
        signature = mix(signature, roll.answers(keys))
    return signature


@dataclass(frozen=True)
class WatchedRunner(StepRunner):
    """Notes in `rolls` what its steps and encoders ask of their dice."""

    rolls: set[Roll] = field(default_factory=set)

    def context(self, name: str, keys: Keys, position: int | None = None) -> Context:
        context = super().context(name, keys, position)
        step = None if position is None else self.recipe.named_steps[position][1]
        if isinstance(step, PixelStep) and self.model is None:  # only a model sees colours
            return context
        return replace(context, dice=_WatchedDice(keys, name, self.rolls))


@dataclass(frozen=True)
class _WatchedDice(Dice):
    rolls: set[Roll]

    def bits(self, name: str, count: int | None = None) -> Keys:
        self.rolls.add(UNREPEATABLE)
        return super().bits(name, count)

    def uniform(
        self, name: str, low: ArrayLike = 0.0, high: ArrayLike = 1.0, count: int | None = None
    ) -> Floats:
        if np.ndim(low) or np.ndim(high) or low != high:
            self.rolls.add(UNREPEATABLE)
        return self._unwatched.uniform(name, low, high, count)

    def integers(
        self, name: str, low: ArrayLike, high: ArrayLike, count: int | None = None
    ) -> Ints:
        if count is None and isinstance(low, int) and isinstance(high, int):
            self.rolls.add(Roll(self.owner, name, low=low, high=high))
        elif np.not_equal(low, high).any():
            self.rolls.add(UNREPEATABLE)
        return self._unwatched.integers(name, low, high, count)

    def chance(self, name: str, p: float) -> Bools:
        self.rolls.add(Roll(self.owner, name, p))
        return self._unwatched.chance(name, p)

    @property
    def _unwatched(self) -> Dice:
        return Dice(self.keys, self.owner)

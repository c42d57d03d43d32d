"""Finds the few groups of objects in which recall is clearly lower than in the rest.

Every trait, such as size or brightness, proposes groups. A group must have more misses than a
logistic regression expects from the groups found so far. It must pass again when the regression
also knows size and class. The tests correct for their number, and for the objects of one image
being missed together.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inspector.evaluation.recall import MIN_GROUP, wilson
from inspector.evaluation.traits import Grouping, Measure, Traits
from inspector.recipe_coverage.grading import UNDERTRAINED
from inspector.structures.arrays import Bools, Floats, Ints

_MAX_SLICES = 5
_CHANCE = 0.01  # the chance that purely random misses give any slice
# A quantity proposes groups of these shares, from each end.
_SHARES = 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.65
_LARGEST_SHARE = 0.8  # a larger group is the rule, and not an exception
_MIN_IMAGES = 3
_MIN_GAP = 0.05  # how far a group's recall must lie below that of the rest
_MAX_TESTED = 30_000  # with more objects, a random sample of the images is tested
_MAX_KINDS = 100  # only this many of a grouping's commonest values are tried
_COLUMNS = ["trait", "title", "objects", "found", "recall", "low", "high", "rest", "rows"]


class _Group(NamedTuple):
    trait: str
    title: str
    members: Bools  # (N,)
    known: Bools  # (N,) the objects for which the trait is known


def find(traits: Traits, is_found: Bools, outcomes: pd.Series[Any] | None) -> pd.DataFrame:
    """Find the slices for `Evaluation.slices`. `is_found` and `outcomes` follow `traits.rows`."""
    chosen: list[_Group] = []
    if MIN_GROUP / 2 <= (~is_found).sum() < len(is_found):
        others = [*_outcomes(outcomes), *traits.others]
        chosen = _search(traits, others, ~is_found)
    rows = []
    # Size comes last, since everyone expects small objects to be hard.
    for group in sorted(chosen, key=lambda group: group.trait == "size"):
        count, found = int(group.members.sum()), int(is_found[group.members].sum())
        rest = is_found[group.known & ~group.members].mean()
        figures = count, found, found / count, *wilson(found, count), rest
        rows.append((group.trait, group.title, *figures, traits.rows[group.members]))
    return pd.DataFrame(rows, columns=_COLUMNS)


def _search(traits: Traits, others: Sequence[Measure | Grouping], missed: Bools) -> list[_Group]:
    sizes, classes = list(_groups(traits.size)), list(_groups(traits.label))
    groups = [*classes, *sizes, *(group for trait in others for group in _groups(trait))]
    groups = [group for group in groups if _is_testable(group, traits.images)]
    least = NormalDist().inv_cdf(1 - _CHANCE / max(len(groups), 1))
    groups = [group for group in groups if _gap(group, missed) >= _MIN_GAP]
    tested = _sample(traits.images)
    by_size = [np.log(traits.size.values.clip(1)), *(group.members for group in sizes)]
    by_class = [group.members for group in classes]
    chosen: list[_Group] = []

    def model(*columns: Any) -> _Model:
        every = [np.ones(len(missed)), *columns, *(group.members for group in chosen)]
        features = np.column_stack([column[tested] for column in every])
        return _Model(features, missed, traits.images, tested)

    while groups and len(chosen) < _MAX_SLICES:
        plain, sized, full = model(), model(*by_size), model(*by_size, *by_class)
        rivals = {"size": plain, "class": sized}
        groups = [group for group in groups if not any(_is_like(group, old) for old in chosen)]
        strengths = np.array([plain.strength(group) for group in groups])
        ranked = (
            groups[at] for at in np.argsort(-strengths, kind="stable") if strengths[at] >= least
        )
        best = next((g for g in ranked if rivals.get(g.trait, full).strength(g) >= least), None)
        if best is None:
            break
        chosen.append(best)
    return chosen


def _outcomes(outcomes: pd.Series[Any] | None) -> Iterator[Grouping]:
    if outcomes is not None:
        by_outcome = outcomes.astype(str).where(outcomes.isin(UNDERTRAINED), "trained")
        yield Grouping("outcome", by_outcome, "Objects of a kind that is {} under the recipe")
        either = by_outcome.where(by_outcome == "trained", "never, weakly or rarely trained")
        yield Grouping("outcome", either, "Objects of a kind that is {} under the recipe")


def _groups(trait: Measure | Grouping) -> Iterator[_Group]:
    if isinstance(trait, Grouping):
        codes, kinds = pd.factorize(trait.values)
        for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MAX_KINDS]:
            yield _Group(trait.trait, trait.title.format(kinds[code]), codes == code, codes >= 0)
        return
    known = np.isfinite(trait.values)
    for sign, title in (1, trait.low), (-1, trait.high):
        if title and known.any():
            values = sign * trait.values
            # Also try all values but the last, which may be the usual one, as when few objects
            # overlap.
            before_last = values[values < values[known].max()]
            ends = [
                *np.quantile(values[known], _SHARES, method="lower"),
                *np.sort(before_last)[-1:],
            ]
            for limit in sorted({_rounded(end) for end in ends}):
                words = title.format(f"{sign * limit + 0:,g}")
                yield _Group(trait.trait, words, values <= limit, known)


def _rounded(limit: float) -> float:
    """Round a limit up to two significant digits, or to a whole number if it has more digits."""
    digits = max(1 - int(np.floor(np.log10(abs(limit) or 1))), 0)
    return float(np.ceil(round(limit * 10**digits, 6)) / 10**digits)


def _is_testable(group: _Group, images: Ints) -> bool:
    """Whether a group has a useful size, and is spread over enough images.

    A group within one or two images says something about those images, and not about its trait.
    """
    if not MIN_GROUP <= group.members.sum() <= _LARGEST_SHARE * group.known.sum():
        return False
    within, among = (
        np.count_nonzero(np.bincount(rows)) for rows in (images[group.members], images)
    )
    return bool(within >= min(_MIN_IMAGES, among / 4))


def _gap(group: _Group, missed: Bools) -> float:
    return float(missed[group.members].mean() - missed[group.known & ~group.members].mean())


def _is_like(group: _Group, other: _Group) -> bool:
    """Whether two groups have the same trait and mostly the same objects."""
    shared = (group.members & other.members).sum()
    smaller = min(group.members.sum(), other.members.sum())
    return bool(group.trait == other.trait and shared > smaller / 2)


def _sample(images: Ints) -> Ints:
    """The positions of the objects that are tested."""
    ranks = np.random.default_rng(0).permutation(images.max() + 1)[images]
    return np.sort(np.argsort(ranks, kind="stable")[:_MAX_TESTED])


class _Model:
    """A logistic regression of the misses on `features` (len(tested), F)."""

    def __init__(self, features: Floats, missed: Bools, images: Ints, tested: Ints) -> None:
        self._features, self._tested = features, tested
        self._missed, self._images = missed[tested], pd.factorize(images[tested])[0]
        # A slight ridge penalty keeps the weights finite where a class is always or never found.
        pull, weights = 0.05 * np.eye(features.shape[1]), np.zeros(features.shape[1])
        for _ in range(30):
            self._chances = (1 + np.tanh(features @ weights / 2)) / 2
            self._variances = (self._chances * (1 - self._chances)).clip(1e-6)
            self._inverse = np.linalg.inv(features.T * self._variances @ features + pull)
            step = self._inverse @ (features.T @ (self._missed - self._chances) - pull @ weights)
            weights += step / max(np.abs(features @ step).max() / 3, 1)
            if np.abs(step).max() < 1e-3:
                break

    def strength(self, group: _Group) -> float:
        """The group's excess of misses over what this model expects, in standard deviations."""
        members, known = group.members[self._tested], group.known[self._tested]
        variances, surprise = self._variances, self._missed - self._chances
        if not members.any():
            return 0
        # Remove the part of the group that the features already explain.
        contrast = (members - members[known].mean()) * known
        contrast -= self._features @ (self._inverse @ (self._features.T @ (variances * contrast)))
        excess, variance = contrast @ surprise, variances @ contrast**2
        if excess <= 0 or variance < 1e-3:
            return 0
        together = self._correlation(surprise - variances * contrast * excess / variance)
        if_together = (np.bincount(self._images, np.sqrt(variances) * contrast) ** 2).sum()
        variance = max(variance, (1 - together) * variance + together * if_together)
        return float(excess / np.sqrt(variance) * self._skew(members))

    def _correlation(self, surprise: Floats) -> float:
        """How strongly the misses within one image are correlated, from 0 to 1."""
        weights = 1 / np.bincount(self._images)  # so that a few crowded images do not dominate
        seen, most = (
            weights @ (np.bincount(self._images, each) ** 2 - np.bincount(self._images, each**2))
            for each in (surprise, np.sqrt(self._variances))
        )
        return float(np.clip(seen / most, 0, 1)) if most > 1e-6 else 0

    def _skew(self, members: Bools) -> float:
        """A factor of at most 1 that corrects the normal approximation where misses are rare."""
        seen, due = self._missed[members].mean(), self._chances[members].mean().clip(1e-6, 1 - 1e-6)
        if abs(seen - due) < 1e-3:
            return 1
        shares = np.array([[seen, 1 - seen], [due, 1 - due]]).clip(1e-12)
        divergence = shares[0] @ np.log(shares[0] / shares[1])
        return float(min(np.sqrt(2 * divergence * due * (1 - due)) / abs(seen - due), 1))

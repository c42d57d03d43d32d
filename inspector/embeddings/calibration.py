"""Turns evidence into the chance of an error, by comparison with errors planted on purpose."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from inspector.embeddings.vectors import sample_of
from inspector.structures.arrays import Bools, Floats

SHOWN = 0.5  # the suspicion from which pages and commands show a suspect

_FEWEST_PLANTED = 20
_LEAST_RECALL = 0.5  # a test that misses most planted errors raises mostly false alarms
_ERROR_RATES = 0.03, 0.3  # the least and the most that are assumed of a dataset
_ALWAYS_LEFT_OUT = 0.01  # of the labels, since one or two errors are too few to be estimated
_MOST_TO_FIT = 50_000


class Trust(NamedTuple):
    """How many errors of one kind were planted, and how many of them were found."""

    planted: int
    found: int

    @property
    def is_enough(self) -> bool:
        return self.planted >= _FEWEST_PLANTED and self.found >= _LEAST_RECALL * self.planted


def suspicion(
    given: Floats, planted: Floats, tries: int, objects: int, is_mended: Bools | bool = True
) -> tuple[Floats, Trust]:
    """(G,) the chance that each given case is an error, and how far that can be trusted.

    Args:
        given: (G, F) the evidence on the labels as they are.
        planted: (P, F) the same evidence on errors that were made on purpose.
        tries: How many errors were made. Those beyond P left no trace.
        objects: How many labels there are, which turns a rate of errors into a count.
        is_mended: (P,) whether the proposal would undo each planted error. Only then is it found.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    if not len(planted) or not len(given):
        return np.zeros(len(given)), Trust(tries, len(planted) * (not len(given)))
    scaler = StandardScaler().fit(np.vstack([given, planted]))
    given, planted = scaler.transform(given), scaler.transform(planted)

    def log_odds(sound: Floats) -> tuple[Floats, Floats]:
        """The odds of the given and the planted cases, if there were one error for each label."""
        rows = sample_of(np.arange(len(sound)), _MOST_TO_FIT)
        is_error = np.repeat([False, True], [len(rows), len(planted)])
        weights = np.where(is_error, objects / tries, len(sound) / len(rows))
        model = LogisticRegression(C=3, max_iter=500)
        model.fit(np.vstack([sound[rows], planted]), is_error, weights)
        return model.decision_function(given), model.decision_function(planted)

    # The labels hold real errors, which would teach that errors are normal. Half of all errors are
    # as plain as the plainer half of the planted ones, which tells how many to leave out.
    given_odds, planted_odds = log_odds(given)
    errors = 2 * int((given_odds >= np.median(planted_odds)).sum())
    if errors > objects / 2:  # most labels are right, so it is the evidence that fails
        errors = 0
    errors = max(errors, math.ceil(_ALWAYS_LEFT_OUT * objects))
    errors = int(min(errors, _ERROR_RATES[1] * objects, len(given) / 2))
    given_odds, planted_odds = log_odds(given[np.argsort(-given_odds)[errors:]])
    prior = np.log(max(errors / objects, _ERROR_RATES[0]))
    scores, planted_scores = (
        1 / (1 + np.exp(-(odds + prior).clip(-30, 30))) for odds in (given_odds, planted_odds)
    )
    return scores, Trust(tries, int(((planted_scores >= SHOWN) & is_mended).sum()))

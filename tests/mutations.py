"""Copies of a document in which one value is odd or missing, and which still parse.

Damage to a file's bytes seldom gets past its parser. These reach the code behind the parser.
INSPECTOR_FUZZ sets the number of rounds for each input, for a longer run.
"""

import copy
import os
import random

ROUNDS = int(os.environ.get("INSPECTOR_FUZZ", 24))
MISSING = object()
ODD_VALUES = [
    *(MISSING, None, True, 0, -1, 0.5, 10**8, 10**30, 1e308, float("nan"), float("inf")),
    *("", "x", "1", "a/../b", "\0", [], [[]], [None], [1], [2, 1], ["x", "y"], [1e308] * 4),
    *({}, {"x": 1}, [{}]),
]


def places(value, place=()):
    """The keys that lead to each part of a document. Of a long list, only the start is visited."""
    parts = value.items() if isinstance(value, dict) else ()
    for key, part in enumerate(value[:12]) if isinstance(value, list) else parts:
        yield (*place, key)
        yield from places(part, (*place, key))


def mutated(document, rounds=ROUNDS):
    """Yield `rounds` changed copies, the same in every run."""
    changes = [(place, value) for place in places(document) for value in ODD_VALUES]
    for place, value in random.Random(0).sample(changes, min(rounds, len(changes))):
        parent = changed = copy.deepcopy(document)
        for key in place[:-1]:
            parent = parent[key]
        if value is MISSING:
            del parent[place[-1]]
        else:
            parent[place[-1]] = copy.deepcopy(value)
        yield changed

"""Works out which class each prediction means, from an id, a number or a name."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from inspector.common.text import counted, listed
from inspector.components.trainer import trainers
from inspector.datasets import Dataset
from inspector.datasets.documents import whole_number
from inspector.datasets.files import folded
from inspector.datasets.read.reading import quoted, some_of
from inspector.evaluation.matching import ON_IT
from inspector.evaluation.predictions import Origin, PredictionError
from inspector.evaluation.reading.evidence import ENOUGH, Evidence
from inspector.structures.arrays import Ints

MODEL_LABEL = "model_label"  # the column for a network's class numbers, whose meaning is unknown

_COLUMNS = "label", "category_name", "category_id", MODEL_LABEL
_COCO_IDS = sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83})

_IDS = "the label file's category ids"
_FROM = "places in the class list, from 0", "places in the class list, from 1"
_COCO = "COCO's ids"
_TRAINERS = "the trainer's class numbers"


class _Sightings(NamedTuple):
    """The best-scoring predictions that lie on a label. They show what the class numbers mean.

    A "key" is a class as the predictions write it. A "reading" gives the dataset's class for each
    key.
    """

    keys: Ints  # each prediction's key, as a position
    labelled: Ints  # the class of the label that it lies on

    def agreeing(self, reading: Ints) -> int:
        return int((reading[self.keys] == self.labelled).sum())

    def prefer(self, other: Ints, reading: Ints, chance: int = 0) -> bool:
        """Whether `other` fits the labels far better than `reading`, beyond `chance` gains."""
        before, after = (each[self.keys] == self.labelled for each in (reading, other))
        won, lost = (after & ~before).sum() - chance, (before & ~after).sum()
        is_general = 2 * after.sum() >= len(after)
        return bool(is_general and won >= max(ENOUGH, 3 * lost, after.sum() / 10))

    def comparison(self, other: Ints, reading: Ints) -> str:
        return (
            f"Then {self.agreeing(other):,} of the {len(self.keys):,} surest predictions on a label"
            f" have its class, and not {self.agreeing(reading):,}"
        )


def class_numbers(
    data: Dataset, frame: pd.DataFrame, images: Ints, evidence: Evidence, origin: Origin
) -> Ints:
    """(P,) each prediction's position in `data.class_names`, or −1 for an unknown class."""
    column = next((name for name in _COLUMNS if name in frame), None)
    if column is None:
        raise PredictionError("the predictions name no class; give each a category_id or a label")
    codes, distinct = pd.factorize(frame[column], use_na_sentinel=False)
    keys = distinct.tolist()
    numbers = list(map(whole_number, keys))
    pairs = evidence.nearest(images)
    pairs = pairs.take(pairs.iou >= ON_IT)
    seen = _Sightings(codes[evidence.rows[pairs.prediction]], data.classes[pairs.object])
    is_name = column != "category_id" and all(isinstance(key, str) for key in keys)
    found = _by_name(data, keys)
    if None not in numbers and not (is_name and (found >= 0).all()):
        expected = _numberings_of(data, frame, column)
        is_single = origin.validator is not None and origin.validator.merges_classes
        of_trainer = origin.validator.class_numbers(data) if origin.validator else []
        expected = [_TRAINERS, *expected] if of_trainer else expected
        found = _by_number(data, np.array(numbers), expected, seen, is_single, of_trainer)
    elif (
        any(keys == [trainer.only_class] for trainer in trainers())
        and found[0] < 0 < data.num_classes
    ):
        found[0] = 0
    if (found < 0).all() and all(isinstance(key, float) and 0 <= key <= 1 for key in keys):
        raise PredictionError(
            "the classes lie between 0 and 1; they may be swapped with the scores"
        )
    if (found < 0).all():
        raise PredictionError(
            f"none of the predictions' classes, {some_of(list(map(quoted, keys)))}, is among the"
            f" dataset's: {some_of(data.class_names)}"
        )
    origin.blame("classes", _renumbering(data, keys, found, seen))
    if (found < 0).any():
        unknown = some_of([quoted(keys[at]) for at in np.flatnonzero(found < 0)])
        left_out = counted(int((found[codes] < 0).sum()), "prediction")
        origin.notes.append(f"Left out: {left_out} of classes that this dataset lacks: {unknown}.")
    classes: Ints = found[codes]
    return classes


def _by_name(data: Dataset, keys: list[Any]) -> Ints:
    def loose(name: object) -> str:
        return folded(str(name)).replace("_", " ").strip()

    places = {name: at for at, name in enumerate(data.class_names)}
    known = {loose(name): at for name, at in places.items()}
    known |= {key: places[name] for name, key in data.tables.class_ids.items()} | places
    return np.array([known.get(key, known.get(loose(key), -1)) for key in keys])


def _numberings_of(data: Dataset, frame: pd.DataFrame, column: str) -> list[str]:
    """The numberings that a column may rightly use, the likeliest first."""
    ids = [_IDS] * any(data.tables.class_ids.values())
    if column == MODEL_LABEL:
        return [*ids, *_FROM, _COCO]
    if column != "category_id":
        return [_FROM[0]]
    of_trainers = (trainer.first_class_numbers(frame) for trainer in trainers())
    firsts = next(filter(None, of_trainers), ()) if ids else (1, 0)
    return [*ids, *(_FROM[first] for first in firsts), *[_COCO] * bool(firsts)]


def _by_number(
    data: Dataset,
    numbers: Ints,
    expected: list[str],
    seen: _Sightings,
    is_single: bool,
    of_trainer: list[int | None],
) -> Ints:
    """Find the class of each distinct number.

    Raises PredictionError if a numbering that is not `expected` fits the labels far better.
    """
    names = data.class_names[: data.num_classes]
    numberings = {
        _IDS: [whole_number(data.tables.class_ids.get(name)) for name in names],
        _FROM[0]: range(len(names)),
        _FROM[1]: range(1, len(names) + 1),
        _COCO: _COCO_IDS * (len(names) == len(_COCO_IDS)),
        _TRAINERS: of_trainer,
    }

    def read(numbering: str, shift: int = 0) -> Ints:
        places = {number: at for at, number in enumerate(numberings[numbering])}
        return np.array([places.get(number + shift, -1) for number in numbers.tolist()])

    def merit(found: Ints) -> tuple[int, int]:
        return seen.agreeing(found), int((found >= 0).sum())

    chosen = max(expected, key=lambda numbering: merit(read(numbering)))
    found, (agreed, known) = read(chosen), merit(read(chosen))
    # A model that was trained with a single class always predicts the first, whatever the labels
    # are.
    if len(numbers) == 1 and (is_single or (found[0] == 0 and len(set(seen.labelled)) > 1)):
        return np.array([0])
    others = {
        f"are off by one; add {shift:+} to each, to make them {chosen}": read(chosen, shift)
        for shift in (-1, 1)
    } | {f"seem to be {other}; make them {chosen}": read(other) for other in numberings}
    cause, other = max(others.items(), key=lambda item: merit(item[1]))
    agreeing, all_known = seen.agreeing(other), (other >= 0).all() and known < len(numbers)
    is_better = agreeing > 2 * agreed and 2 * agreeing >= len(seen.keys)
    is_whole = seen.agreeing(_best_renumbering(found, seen)[0]) < 1.2 * agreeing
    if (is_whole and seen.prefer(other, found)) or (all_known and (is_better or not known)):
        proof = f". {seen.comparison(other, found)}" if len(seen.keys) else ""
        raise PredictionError(f"the class numbers {cause}{proof}")
    return found


def _best_renumbering(reading: Ints, seen: _Sightings) -> tuple[Ints, list[int]]:
    """Find the one-to-one reading that fits the labels best, and the keys that it changes."""
    counts = Counter(zip(seen.keys.tolist(), seen.labelled.tolist(), strict=True))
    chosen: dict[int, int] = {}
    for key, label in sorted(counts, key=lambda pair: (-counts[pair], reading[pair[0]] != pair[1])):
        if key not in chosen and label not in chosen.values():
            chosen[key] = label
    best = reading.copy()
    best[list(chosen)] = list(chosen.values())
    return best, [key for key in chosen if best[key] != reading[key]]


def _renumbering(data: Dataset, keys: list[Any], reading: Ints, seen: _Sightings) -> str:
    """Describe how the classes are permuted, if that fits the labels far better, or return ""."""
    best, changed = _best_renumbering(reading, seen)
    # Each changed class fits one label by construction. If only one changes, the model may just be
    # wrong.
    if len(changed) < 2 or not seen.prefer(best, reading, chance=len(changed)):
        return ""
    examples = [
        f"{keys[key]!r:.40} lies on {data.class_names[best[key]]}"
        + (f" (not {data.class_names[reading[key]]})" if reading[key] >= 0 else "")
        for key in changed[:3]
    ]
    return (
        f"The predicted classes are numbered in another order than the labels: {listed(examples)}."
        " Give each prediction its class's name, or renumber them."
        f" {seen.comparison(best, reading)}."
    )

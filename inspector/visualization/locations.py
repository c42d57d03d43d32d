"""Answers questions about one encoder's locations on one sample, for any encoder."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from inspector.components.encoder import IGNORED, NEGATIVE, POSITIVE, Location
from inspector.pipeline import Trace
from inspector.pipeline.fates import LOST
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.assignment import Level

CANDIDATES_NOTE = (
    "These are candidates only: during training, the model's predictions choose among them."
)

_NEAR_MISSES = 6
_SHORT_ARRAY = 20  # values; of a longer array, only those that are not 0 are written out
_COLUMNS = ["level", "row", "column", "anchor", "shape", "label", "sampled", "objects", "iou"]


class Locations:
    """The locations of one encoder on one traced sample.

    The methods name an object by `at`, which is its position in `trace.objects`.
    """

    def __init__(self, trace: Trace, name: str) -> None:
        self.trace, self.name = trace, name
        self.encoder = trace.chunk.recipe.encoders[name]
        self.levels = trace.levels(name)
        self.matches = trace.assignment[name]
        positive = "candidate" if trace.candidates_only(name) else "positive"
        self.words = {POSITIVE: positive, NEGATIVE: "negative", IGNORED: "ignored"}

    @cached_property
    def before(self) -> list[Array]:
        """The label maps before random subsampling."""
        return self.trace.label_maps(self.name, sampled=False)

    @cached_property
    def after(self) -> list[Array]:
        return self.trace.label_maps(self.name, sampled=True)

    @cached_property
    def subsamples(self) -> bool:
        return not all(map(np.array_equal, self.before, self.after))

    @property
    def has_anchors(self) -> bool:
        return any(level.has_anchors for level in self.levels)

    @cached_property
    def fates(self) -> pd.DataFrame | None:
        """One row for each of `trace.objects`, or None if this encoder gives no fates."""
        table = self.trace.fates
        if self.encoder.assigns:
            return table[table["encoder"] == self.name].reset_index(drop=True)
        return None

    @property
    def lost(self) -> Bools:
        """(N,) marks the objects of `trace.objects` whose fate counts as lost."""
        if self.fates is None:
            return ~self.trace.objects.kept
        return self.fates["fate"].isin(LOST).to_numpy()

    def counts(self, sampled: bool) -> pd.DataFrame:
        """One row per level, with its grid and how many of its locations have each label."""
        maps = self.after if sampled else self.before
        columns = {
            word: [np.count_nonzero(labels == label) for labels in maps]
            for label, word in self.words.items()
        }
        grids = ["{1} × {0} × {2}".format(*level.shape) for level in self.levels]
        return pd.DataFrame({"level": [lv.name for lv in self.levels], "grid": grids, **columns})

    def of_object(self, at: int) -> list[Location]:
        of_object = self.matches.take(self.matches.object == at)
        columns = np.column_stack(
            [of_object.level, of_object.row, of_object.column, of_object.anchor]
        )
        return [Location(*place) for place in columns.tolist()]

    def near_misses(self, at: int) -> list[Location]:
        """The closest locations that the object did not get, and the closest negative ones too.

        Anchors are ranked by IoU, and bare points by their distance from its centre, in strides.
        """
        box, of_object = self.trace.objects.boxes[at], self.matches.take(self.matches.object == at)
        missed: list[tuple[float, Location]] = []
        negative: list[tuple[float, Location]] = []
        for number, level in enumerate(self.levels):
            rows, columns, closeness = (_overlaps if level.has_anchors else _nearness)(level, box)
            free, here = np.ones(level.shape, bool), of_object.take(of_object.level == number)
            free[here.row, here.column, here.anchor] = False
            window = np.ix_(rows, columns)
            closeness = closeness * free[window]
            missed += _closest(closeness, number, rows, columns)
            closeness = closeness * (self.before[number][window] == NEGATIVE)
            negative += _closest(closeness, number, rows, columns)
        chosen = {*sorted(missed)[:_NEAR_MISSES], *sorted(negative)[: _NEAR_MISSES // 2]}
        return [place for _, place in sorted(chosen)]

    def at_pixel(self, x: float, y: float, levels: Iterable[int]) -> list[Location]:
        """Every anchor of the cell that is nearest to a point of the canvas, on each of these
        levels.
        """
        found = []
        for number in levels:
            level = self.levels[number]
            if all(level.shape):
                row, column = int(np.abs(level.ys - y).argmin()), int(np.abs(level.xs - x).argmin())
                found += [Location(number, row, column, n) for n in range(len(level.anchors))]
        return found

    def heat(self, level: int, at: int | None = None) -> Floats:
        """(rows, columns) the best IoU of each cell's anchors with one object, or with any."""
        objects = self.trace.objects
        best = np.zeros(self.levels[level].shape[:2])
        for box in objects.boxes[objects.kept & ~objects.ignored if at is None else [at]]:
            rows, columns, ious = _overlaps(self.levels[level], box)
            window = np.ix_(rows, columns)
            best[window] = np.maximum(best[window], ious.max(axis=2))
        return best

    def boxes(self, places: Sequence[Location]) -> Floats:
        """(M, 4) the anchors at `places`, on the canvas. A point without an anchor has no area."""
        level, *cells = np.array(places, np.int64).reshape(-1, 4).T
        corners = np.empty((len(places), 4))
        for number, grid in enumerate(self.levels):
            corners[level == number] = grid.boxes_at(*(part[level == number] for part in cells))
        return corners

    def describe(self, place: Location) -> str:
        cell = f"{self.levels[place.level].name} · row {place.row}, column {place.column}"
        anchor = f", anchor {place.anchor}" if self.has_anchors else ""
        return cell + anchor + (f" · object {rows}" if (rows := self._rows(place)) else "")

    def table(self, places: Sequence[Location], at: int | None = None) -> pd.DataFrame:
        """One row per location. `iou` is with the object at `at`, or else with the closest one."""
        objects, rows = self.trace.objects, []
        others = objects.boxes[objects.kept if at is None else [at]]
        ious = boxes.iou(self.boxes(places)[:, None], others).max(axis=1, initial=0)
        for place, iou in zip(places, ious, strict=True):
            level, cell = self.levels[place.level], place[1:]
            shape = "{:.0f} × {:.0f}".format(*level.anchors[place.anchor])
            rows.append(
                (
                    level.name,
                    *cell,
                    shape if level.has_anchors else "point",
                    self.words[self.before[place.level][cell]],
                    self.words[self.after[place.level][cell]],
                    self._rows(place),
                    iou if level.has_anchors else np.nan,
                )
            )
        return pd.DataFrame(rows, columns=_COLUMNS)

    def numbers(self, place: Location) -> dict[str, str]:
        """The values that each array holds for one location, as text, by the array's key."""
        values = self.trace.values_at(self.name, place)
        return {self.encoder.prefix + key: written(array) for key, array in values.items()}

    def _rows(self, place: Location) -> str:
        """The objects that have this location."""
        return ", ".join(map(str, self._owners.get(place, ())))

    @cached_property
    def _owners(self) -> dict[tuple[int, ...], list[int]]:
        found, owners = self.matches, defaultdict(list)
        places = np.column_stack([found.level, found.row, found.column, found.anchor]).tolist()
        for row, place in zip(self.trace.objects.row[found.object].tolist(), places, strict=True):
            owners[tuple(place)].append(row)
        return dict(owners)


def _closest(
    closeness: Floats, level: int, rows: Ints, columns: Ints
) -> list[tuple[float, Location]]:
    """The closest few locations of a window, each with its negated closeness for sorting."""
    scores, found = closeness.flatten(), []
    for _ in range(min(_NEAR_MISSES, int(np.count_nonzero(scores)))):
        best = scores.argmax()
        row, column, anchor = np.unravel_index(best, closeness.shape)
        place = Location(level, int(rows[row]), int(columns[column]), int(anchor))
        found.append((-float(scores[best]), place))
        scores[best] = 0
    return found


def _overlaps(level: Level, box: Floats) -> tuple[Ints, Ints, Floats]:
    """The rows and columns whose anchors touch the box, and their (rows, columns, anchors) IoUs."""
    touched, lengths = [], []
    for axis, centers in enumerate((level.xs, level.ys)):
        half = level.anchors[:, axis] / 2
        low = np.maximum(centers[:, None] - half, box[axis])
        length = np.maximum(np.minimum(centers[:, None] + half, box[axis + 2]) - low, 0)
        touched.append(np.flatnonzero((length > 0).any(axis=1)))
        lengths.append(length[touched[-1]])
    shared = lengths[1][:, None] * lengths[0][None]
    union = level.anchors.prod(axis=1) + boxes.areas(box) - shared
    return touched[1], touched[0], boxes.ratio(shared, union)


def _nearness(level: Level, box: Floats, reach: int = 128) -> tuple[Ints, Ints, Floats]:
    """Like `_overlaps`, for a grid without anchors. Closeness is 1 at the box's centre."""
    x, y = boxes.centers(box)
    across, down = np.abs(level.xs - x) / level.stride, np.abs(level.ys - y) / level.stride
    rows, columns = np.flatnonzero(down < reach), np.flatnonzero(across < reach)
    return rows, columns, 1 / (1 + np.hypot(down[rows, None, None], across[None, columns, None]))


def written(array: Array) -> str:
    """Write an array's numbers in one line."""
    values = np.ravel(array)
    if len(values) <= _SHORT_ARRAY:
        return ", ".join(f"{value:.5g}" for value in values.tolist())
    entries = [f"[{n}] {values[n].item():.5g}" for n in np.flatnonzero(values)]
    rest = [f"{len(values) - len(entries)} zeros"] * (len(entries) < len(values))
    return ", ".join(entries + rest)

"""CenterNet ("Objects as Points"): a peak in a class's heatmap, and a size at that cell."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import cv2
import numpy as np

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.encoder import Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import cells
from inspector.targets.matchers.conflicts import cell_winners


@dataclass(frozen=True, kw_only=True)
class _Peaks(cells.Contest):
    in_cells: Floats  # (N, 4) each box, cut to the canvas
    peaks: Matches  # every object that is drawn, whoever has its cell
    reads: Ints  # (N,) the other object whose different box is read at its peak, or −1


@register("centernet")
class CenterNet(cells.CellEncoder, frozen=True, kw_only=True):
    """The original CenterNet: a Gaussian peak for each object, with its size and offset there.

    A cell yields one size. Objects that share it are all listed for the loss, as in the original,
    but we count that size as the last one's.
    """

    skip_crowds: cells.SkipCrowds = False
    stride: Annotated[int, param("Stride of the heatmap, in px.", 1, 64)] = 4
    min_overlap: Annotated[float, param("The IoU that sets a Gaussian's radius.", 0.05, 0.99)] = 0.7
    max_objects: Annotated[
        int, param("Most objects per image. Later ones get no target.", 1, 10_000)
    ] = 128
    count_dropped: Annotated[
        bool, param("Count objects that were cropped out towards that limit, as the original does.")
    ] = False
    num_classes: cells.NumClasses = None
    cut_last_cell: Annotated[
        bool, quirk("C1", "Cut boxes one cell short of the right and the bottom edge.")
    ] = False

    def outputs(self, num_classes: int) -> dict[str, Output]:
        classes = cells.class_count(self.num_classes, num_classes)
        return {
            "hm": Output(np.float32, (classes, None, None), pad=None),  # `ind` counts on its width
            "wh": Output(np.float32, (self.max_objects, 2)),
            "reg": Output(np.float32, (self.max_objects, 2)),
            "ind": Output(np.int64, (self.max_objects,)),
            "reg_mask": Output(np.uint8, (self.max_objects,)),
        }

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects, canvas = scenes.objects, scenes.canvas[scenes.objects.scene]
        limit = np.maximum(canvas / self.stride - self.cut_last_cell, 0)
        in_cells = boxes.clip(cells.bounded(objects.boxes) / self.stride, limit)
        drawn = self._entrants(objects)
        drawn = drawn[self._queue(scenes)[drawn] < self.max_objects]
        drawn = drawn[boxes.areas(in_cells[drawn]) > 0]
        column, row = boxes.centers(in_cells[drawn]).T.astype(np.int64)
        peaks = Matches(drawn, np.zeros_like(drawn), row, column, np.zeros_like(drawn))
        last = drawn[cell_winners(peaks, objects.scene[drawn], drawn)]
        intact = np.isclose(in_cells[drawn], in_cells[last]).all(axis=1)
        reads = np.full(len(objects), -1)
        reads[drawn[~intact]] = last[~intact]
        # Of one class, a peak stands for the last object whose box it reads, else for the last.
        heatmap = objects.scene[drawn] * len(scenes.class_names) + objects.classes[drawn]
        return _Peaks.settled(
            peaks,
            cell_winners(peaks, heatmap, drawn + intact * len(objects)),
            failures=self._class_failures(scenes, self.num_classes),
            in_cells=in_cells,
            peaks=peaks,
            reads=reads,
        )

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, _Peaks)
        objects, in_cells = scenes.objects, assignment.in_cells
        verdicts = assignment.verdicts(
            objects, lambda _, taker: f"same centre cell and class as object {objects.row[taker]}"
        )
        source = assignment.reads
        misshapen = (verdicts.positives > 0) & (source >= 0)
        verdicts.by[misshapen] = source[misshapen]
        verdicts.rule(
            misshapen,
            Fate.CORRUPTED,
            lambda n: (
                f"same centre cell as object {objects.row[source[n]]}, of another class, so its "
                f"peak reads that one's box: IoU {boxes.iou(in_cells[n], in_cells[source[n]]):.2f}"
            ),
        )
        self._rule_capacity(verdicts, self._queue(scenes), self.max_objects)
        whole = boxes.clip(cells.bounded(objects.boxes), scenes.canvas[objects.scene]) / self.stride
        cut = boxes.areas(whole) > boxes.areas(in_cells)
        verdicts.warn(cut & (verdicts.positives > 0), "cut short at the edge")
        in_last_cell = "it lies in the last row or column of cells, which is cut off (C1)"
        return self._rule_rest(
            verdicts, objects, lambda n: in_last_cell if cut[n] else cells.OFF_CANVAS
        )

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        assert isinstance(assignment, _Peaks)
        peaks = assignment.peaks.take(cells.of_scene(assignment.peaks, scenes, position))
        columns, rows = cells.grid_sizes(scenes.canvas[position], (self.stride,))[0]
        corners, slot = assignment.in_cells[peaks.object], self._ranks(scenes)[peaks.object]
        size = boxes.sides(corners).astype(np.float32)

        def listed(values: Array, dtype: type[np.generic]) -> Array:
            array = np.zeros((self.max_objects, *values.shape[1:]), dtype)
            array[slot] = values
            return array

        count = cells.class_count(self.num_classes, len(scenes.class_names))
        heatmaps = np.zeros((count, rows, columns), np.float32)
        radii = gaussian_radius(np.ceil(size), self.min_overlap)
        classes = scenes.objects.classes[peaks.object]
        for label, *peak in np.column_stack([classes, peaks.row, peaks.column, radii]).tolist():
            _raise_gaussian(heatmaps[label], *peak)
        offset = boxes.centers(corners) - np.column_stack([peaks.column, peaks.row])
        return {
            "hm": heatmaps,
            "wh": listed(size, np.float32),
            "reg": listed(offset, np.float32),
            "ind": listed(peaks.row * columns + peaks.column, np.int64),
            "reg_mask": listed(np.ones(len(peaks)), np.uint8),
        }

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        """Predicted `wh` and `reg` are maps (2, rows, columns)."""
        heatmaps = arrays["hm"]
        classes, row, column = found = cells.scored(heatmaps * _is_peak(heatmaps), min_score)
        size, offset = (_as_map(arrays, key)[:, row, column].T for key in ("wh", "reg"))
        corners = boxes.from_centers(np.column_stack([column, row]) + offset, size) * self.stride
        return cells.joined([(corners, heatmaps[found], classes)])

    def levels(self, canvas: Size) -> list[Level]:
        return [cells.level(canvas, self.stride, 0.5)]

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        index = location.row * arrays["hm"].shape[2] + location.column
        here = (arrays["ind"] == index) & (arrays["reg_mask"] > 0)
        heat = arrays["hm"][:, location.row, location.column]
        return {"hm": heat, "wh": arrays["wh"][here], "reg": arrays["reg"][here]}

    def finer(self) -> dict[str, Any]:
        return {"stride": self.stride // 2} if self.stride > 1 else {}

    def _queue(self, scenes: Scenes) -> Ints:
        """(N,) how many objects count towards `max_objects` before each."""
        if not self.count_dropped:
            return self._ranks(scenes)
        whole = scenes.unfiltered or scenes
        places: Ints = np.flatnonzero(whole.objects.kept) - whole.offsets[scenes.objects.scene]
        return places


def gaussian_radius(size: Floats, overlap: float) -> Ints:
    """(N,) whole cells, for boxes of `size` (N, 2) cells.

    The original takes the least of three roots, none divided by its leading coefficient. So the
    radius is not what geometry gives, and the least is always this one, for a box that grows.
    """
    width, height = size.astype(np.float64).T
    a, b, c = 4 * overlap, -2 * overlap * (width + height), (overlap - 1) * width * height
    radius: Floats = (b + np.sqrt(b**2 - 4 * a * c)) / 2
    return radius.astype(np.int64)


def _raise_gaussian(heatmap: Array, row: int, column: int, radius: int) -> None:
    top, left = max(row - radius, 0), max(column - radius, 0)
    patch = heatmap[top : row + radius + 1, left : column + radius + 1]
    sigma = (2 * radius + 1) / 6
    bell = np.exp(np.arange(-radius, radius + 1) ** 2 / (-2 * sigma**2))
    down = bell[top - row + radius :][: patch.shape[0]]
    across = bell[left - column + radius :][: patch.shape[1]]
    np.maximum(patch, np.outer(down, across), out=patch)


def _is_peak(heatmaps: Array) -> Bools:
    """Whether no cell of the 3 x 3 around it is higher, in each class's map."""
    square = np.ones((3, 3), np.uint8)
    return np.array([plane == cv2.dilate(plane, square) for plane in heatmaps.astype(np.float32)])


def _as_map(arrays: Arrays, key: str) -> Array:
    """(2, rows, columns) as a network gives it, from either that or the targets' list."""
    if arrays[key].ndim == 3:
        return arrays[key]
    listed, (_, rows, columns) = np.flatnonzero(arrays["reg_mask"])[::-1], arrays["hm"].shape
    index, last = np.unique(arrays["ind"][listed], return_index=True)
    flat = np.zeros((2, rows * columns))
    flat[:, index] = arrays[key][listed[last]].T
    return flat.reshape(2, rows, columns)

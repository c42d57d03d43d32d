"""The binary, instance and valid maps of PaddleSeg's LaneNet."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import cv2
import msgspec
import numpy as np

from inspector.common.errors import DatasetError, ImageError, SampleError
from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.encoder import Encoder, Output, Shapes, Size
from inspector.components.labelmaps import moved_map
from inspector.components.registry import register
from inspector.structures.arrays import Array, Arrays, Bools, Ints
from inspector.structures.assignment import Assignment, Fate, Verdicts
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

_BORDER = 255  # in the binary map, where a step added pixels
_IS_LANE = np.isin(np.arange(256), (1, 255)).astype(np.uint8)
_LEAST_AGREEMENT = 0.5


@dataclass(frozen=True)
class _Maps:
    binary: Array  # (H, W) uint8: 1 on lanes
    instance: Array  # (H, W) uint8
    values: dict[int, int]  # an object's row → its value in `instance`

    def renumbered(self, taken: set[int]) -> _Maps:
        """The maps with free values for the lanes whose values are `taken`, while free
        ones last.
        """
        used, table = set(self.values.values()), np.arange(256, dtype=np.uint8)
        free = [value for value in range(1, 256) if value not in taken and value not in used]
        for old, new in zip(sorted(used & taken), free, strict=False):
            table[old] = new
        values = {row: int(table[value]) for row, value in self.values.items()}
        return _Maps(self.binary, cv2.LUT(self.instance, table), values)


@dataclass(frozen=True)
class _Moved:
    binary: Array
    instance: Array
    originals: dict[int, _Maps]  # of each image in the scene, by its key

    def values(self, scenes: Scenes, position: int) -> Ints:
        """The value in `instance` of each of the scene's objects."""
        objects, span = scenes.objects, scenes.span(position)
        lanes = zip(objects.source[span].tolist(), objects.row[span].tolist(), strict=True)
        return np.array([self.originals[key].values[row] for key, row in lanes], np.int64)


@dataclass(frozen=True)
class _LaneLayout:
    """How the lanes of an instance map lie, by value."""

    pieces: dict[int, int]
    touching: set[int]

    @classmethod
    def of(cls, instance: Array) -> _LaneLayout:
        ys, xs = np.nonzero(instance)
        values = instance[ys, xs].astype(np.int64)
        blobs = cv2.connectedComponents((instance > 0).view(np.uint8))[1][ys, xs].astype(np.int64)
        blob, value = np.divmod(np.unique(blobs * 256 + values), 256)
        lanes, pieces = np.unique(value, return_counts=True)
        shared = np.bincount(blob)[blob] > 1
        return cls(dict(zip(lanes.tolist(), pieces.tolist(), strict=True)), set(value[shared]))


@register("lane_maps")
class LaneMaps(Encoder, frozen=True, kw_only=True):
    """Lane maps: `binary` (1 on lanes, 255 on added borders), `valid` and `instance`.

    Mask files are used as they are. Any other shape is drawn, at the image's original size.
    """

    thickness: Annotated[int, param("Width at which a polyline lane is drawn, in px.", 1, 100)] = 5
    visual: Annotated[bool, param("Give both maps as plain 2-D uint8, and no `valid`.")] = False
    unaugmented_instances: Annotated[
        bool, quirk("L1", "Take the instance map through the fixed `resize` and no other step.")
    ] = False
    any_instance_size: Annotated[
        bool, quirk("L7", "Accept an instance map of another size than its image.")
    ] = False

    def outputs(self, num_classes: int) -> dict[str, Output]:
        instance = Output(np.uint8, (None, None))
        if self.visual:
            return {"binary": Output(np.uint8, (None, None), _BORDER), "instance": instance}
        return {
            "binary": Output(np.int32, (1, None, None), _BORDER),
            "instance": instance,
            "valid": Output(np.int32, (1, None, None)),
        }

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        moved = self._moved(scenes, position, context)
        binary, instance = moved.binary, moved.instance
        right, below = (scenes.canvas[position] - scenes.size[position]).tolist()
        if right or below:
            binary = np.pad(binary, ((0, below), (0, right)), constant_values=_BORDER)
            instance = np.pad(instance, ((0, below), (0, right)))
        if self.visual:
            return {"binary": binary, "instance": instance}
        binary = binary[None].astype(np.int32)
        valid = (binary != _BORDER).astype(np.int32)
        return {"binary": binary, "instance": instance, "valid": valid}

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        verdicts = Verdicts.unmatched(len(scenes.objects))
        for position in np.unique(
            scenes.objects.scene[context.follows(scenes.objects.row)]
        ).tolist():
            span = scenes.span(position)
            in_scene = Verdicts(*(column[span] for column in vars(verdicts).values()))
            try:
                if position not in scenes.failures:
                    self._judge_scene(in_scene, scenes, position, context)
            except DatasetError as error:
                in_scene.rule(
                    np.ones(len(in_scene.fate), bool), Fate.DROPPED, f"its sample fails: {error}"
                )
        return verdicts

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        instance, binary = arrays["instance"], arrays["binary"]
        if not np.isin(instance, np.arange(256)).all():
            raise SampleError(
                "`instance` must number the lanes up to 255; cluster embeddings first"
            )
        binary = binary.reshape(binary.shape[-2:])
        if binary.shape == instance.shape:
            instance = np.where((binary >= min_score) & (binary <= 1), instance, 0)
        values = np.setdiff1d(instance, [0])
        return Shapes.of_masks(instance[: canvas.height, : canvas.width] == values[:, None, None])

    def label_masks(self, scenes: Scenes, position: int, context: Context) -> Iterator[Bools]:
        aligned = msgspec.structs.replace(self, unaugmented_instances=False)
        moved = aligned._moved(scenes, position, context)
        on_lane = moved.binary == 1 if moved.binary.shape == moved.instance.shape else True
        return ((moved.instance == value) & on_lane for value in moved.values(scenes, position))

    def _judge_scene(
        self, verdicts: Verdicts, scenes: Scenes, position: int, context: Context
    ) -> None:
        moved, span = self._moved(scenes, position, context), scenes.span(position)
        keys, values = scenes.objects.source[span].tolist(), moved.values(scenes, position)
        pixels = np.bincount(moved.instance.ravel(), minlength=256)[values]
        agreeing = np.zeros(len(keys))
        if moved.binary.shape == moved.instance.shape:
            agreeing += np.bincount(moved.instance[moved.binary == 1], minlength=256)[values]
        share = agreeing / np.maximum(pixels, 1)
        verdicts.rule(pixels == 0, Fate.UNMATCHED, "none of its pixels is left in the instance map")
        verdicts.rule(pixels > 0, Fate.TRAINED, "")
        verdicts.rule(
            (pixels > 0) & (share < _LEAST_AGREEMENT),
            Fate.CORRUPTED,
            lambda at: f"only {share[at]:.0%} of its instance pixels are lane in the binary map",
        )

        if context.followed is not None:
            return
        after = _LaneLayout.of(moved.instance)
        before = {key: _LaneLayout.of(maps.instance) for key, maps in moved.originals.items()}
        broken: Bools = np.zeros(len(keys), bool)
        merged: Bools = np.bincount(values)[values] > 1  # a mosaic has run out of values
        for at, (key, value) in enumerate(zip(keys, values.tolist(), strict=True)):
            broken[at] = after.pieces.get(value, 0) > before[key].pieces.get(value, 0)
            merged[at] |= value in after.touching and value not in before[key].touching
        verdicts.warn(pixels == 0, "lane vanishes")
        verdicts.warn(broken, "lane breaks up")
        verdicts.warn(merged & (pixels > 0), "lane merges with another")

    def _moved(self, scenes: Scenes, position: int, context: Context) -> _Moved:
        objects, span = scenes.objects, scenes.span(position)
        originals: dict[int, _Maps] = {}

        def read(index: int, key: int) -> _Maps:
            if key not in originals:
                kept = set(objects.row[span][objects.source[span] == key].tolist())
                taken = {value for maps in originals.values() for value in maps.values.values()}
                maps = self._read(index, kept, context)
                originals[key] = maps.renumbered(taken) if taken else maps
            return originals[key]

        def through(warp: Warp) -> bool:
            return warp.step == "resize" or not self.unaugmented_instances

        binary = moved_map(scenes, position, lambda *image: read(*image).binary, _BORDER)
        instance = moved_map(
            scenes, position, lambda *image: read(*image).instance, through=through
        )
        assert binary is not None and instance is not None
        return _Moved(binary, instance, originals)

    def _read(self, index: int, kept: set[int], context: Context) -> _Maps:
        source = context.source
        binary, instance, values = source.lane_maps(index, self.thickness)
        width, height = source.sizes[index].tolist()
        checked = {"binary": binary} | ({} if self.any_instance_size else {"instance": instance})
        for name, labels in checked.items():
            if labels.shape != (height, width):
                raise ImageError(
                    f"{source.path(index)} is {width} × {height},"
                    f" and its {name} map {labels.shape[1]} × {labels.shape[0]}"
                )
        by_row = dict(
            zip(source.rows_of(np.array([index]))[0].tolist(), values.tolist(), strict=True)
        )
        binary = cv2.LUT(binary, _IS_LANE)
        dropped = [value for row, value in by_row.items() if row not in kept]
        if dropped and not self.unaugmented_instances and binary.shape == instance.shape:
            stays = ~np.isin(instance, dropped)
            binary, instance = binary * stays, instance * stays
        return _Maps(binary, instance, by_row)

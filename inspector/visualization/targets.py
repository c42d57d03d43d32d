"""Overlays of where an encoder puts its targets. They work for any encoder."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from inspector.components.encoder import IGNORED, NEGATIVE, POSITIVE, Location
from inspector.pipeline import Trace
from inspector.pipeline.runner import Needs
from inspector.structures import boxes
from inspector.structures.arrays import Array, Floats
from inspector.structures.assignment import Level
from inspector.visualization import skeletons
from inspector.visualization.labels import BOXES, CLASSES, TRANSCRIPTIONS, stage_overlay
from inspector.visualization.locations import Locations
from inspector.visualization.overlay import (
    VERTICES,
    Boxes,
    Overlay,
    Points,
    Polyline,
    Raster,
    Shape,
    Style,
    Text,
    Window,
    rgb,
)
from inspector.visualization.styles import ANCHOR_STYLES, FATE_STYLES

ANCHORS, GRID, HEAT = "Anchors", "Grid", "IoU"
ITS_LOCATIONS, PROBE, LOST = "The object's locations", "At the pixel", "Lost"

_MOST_MARKERS = 1500  # more cells of one label than this are tinted instead
_MOST_ANCHORS = 60  # more positive anchors than this start hidden
_MOST_TAGS = 20
_MOST_GRID_LINES = 42
_TAKEN = Style("#ff5ca8", width=1.5, dash=(8, 3), marker="triangle")
_PROBE = Style("#ffffff", width=1, marker="cross", radius=7)


def canvas_picture(trace: Trace) -> Array:
    """The picture after all steps, with a batch's padding in black."""
    picture = trace.picture()
    below, right = np.subtract(trace.canvas[::-1], picture.shape[:2])
    return np.pad(picture, [(0, below), (0, right), (0, 0)]) if below or right else picture


def fate_overlay(found: Locations) -> Overlay:
    """Draw the labels styled by their fates, with a tag on each object that is lost.

    For an encoder that reads only boxes, outlines are left out, since it does not see them.
    """
    if found.fates is None:
        return stage_overlay(found.trace).hiding(CLASSES)
    fates, objects = found.fates["fate"].astype(str).tolist(), found.trace.objects
    labels = stage_overlay(found.trace, fates=dict(enumerate(fates)))
    # A mosaic may hold an object twice, with two fates, so its row alone does not tell.
    lost = {
        (int(objects.row[at]), FATE_STYLES[fates[at]].color)
        for at in np.flatnonzero(found.lost & objects.kept)
    }
    boxes_alone = bool(found.levels) and not any(Needs.of([found.encoder]))
    # A pose is learnt at its box's locations, though another encoder serves it.
    posed = Needs.of(found.trace.chunk.recipe.targets).keypoints
    always = {CLASSES, *(skeletons.LAYERS.values() if posed else ())}
    shapes: list[Shape] = []
    for shape in labels.shapes:
        if (
            isinstance(shape, Text)
            and (shape.object, shape.color) in lost
            and shape.layer == CLASSES
        ):
            shapes.append(replace(shape, layer=LOST))
        elif boxes_alone and isinstance(shape, Boxes):
            shapes.append(replace(shape, style=replace(shape.style, width=2.5)))
        elif not boxes_alone or shape.layer in always:
            shapes.append(shape)
    hidden = {CLASSES, TRANSCRIPTIONS, VERTICES, BOXES}
    drawn = {s.object for s in shapes if s.layer not in always and not isinstance(s, Boxes | Text)}
    overlay = Overlay(shapes, frozenset(hidden | ({LOST} if len(lost) > _MOST_TAGS else set())))
    return overlay if drawn >= set(objects.row[objects.kept].tolist()) else overlay.showing(BOXES)


def location_overlay(found: Locations, levels: Sequence[int], sampled: bool = False) -> Overlay:
    """The positive, negative and ignored locations of some levels, and the grid of a single one."""
    maps = found.after if sampled else found.before
    levels = [number for number in levels if maps[number].size]
    overlay = _grid(found.levels[levels[0]]) if len(levels) == 1 else Overlay()
    for label in NEGATIVE, IGNORED:
        shares = {number: (maps[number] == label).mean(axis=2) for number in levels}
        overlay += _cells(found, label, shares)
    places = [
        Location(number, *cell)
        for number in levels
        for cell in np.argwhere(maps[number] == POSITIVE).tolist()
    ]
    layer, style = found.words[POSITIVE].capitalize(), ANCHOR_STYLES[POSITIVE]
    marks = Overlay(list(_marks(found, places, layer, style, ANCHORS)))
    return overlay + (marks.hiding(ANCHORS) if len(places) > _MOST_ANCHORS else marks)


def heat_overlay(
    found: Locations, levels: Sequence[int], at: int | None = None
) -> tuple[Overlay, float]:
    """Draw each cell's best IoU with the object at `at`, or with any object.

    Also returns the highest IoU, which is drawn yellow. Several levels share the finest one's grid.
    """
    levels = [number for number in levels if all(found.levels[number].shape)]
    if not levels:
        return Overlay(), 0.0
    finest = max((found.levels[n] for n in levels), key=lambda level: len(level.xs) * len(level.ys))
    best = np.zeros(finest.shape[:2])
    for number in levels:
        level = found.levels[number]
        rows, columns = _nearest(level.ys, finest.ys), _nearest(level.xs, finest.xs)
        best = np.maximum(best, found.heat(number, at)[np.ix_(rows, columns)])
    high = float(best.max())
    return Overlay([Raster.of_heat(HEAT, best, level_window(finest), high or 1)]), high


def object_overlay(
    found: Locations, at: int, levels: Sequence[int], sampled: bool = False
) -> Overlay:
    """Draw one object's locations, and the closest locations that it did not get."""
    maps = found.after if sampled else found.before
    positives = [place for place in found.of_object(at) if maps[place.level][place[1:]] == POSITIVE]
    groups = {(ITS_LOCATIONS, ANCHOR_STYLES[POSITIVE]): positives}
    for place in found.near_misses(at):
        label = found.before[place.level][place[1:]]
        kind = "taken" if label == POSITIVE else found.words[label]
        style = _TAKEN if label == POSITIVE else replace(ANCHOR_STYLES[label], width=1.5)
        groups.setdefault((f"Near miss, {kind}", style), []).append(place)
    shapes: list[Shape] = []
    for (layer, style), places in reversed(groups.items()):
        shapes += _marks(found, [place for place in places if place.level in levels], layer, style)
    return Overlay(shapes)


def probe_overlay(
    found: Locations, pixel: tuple[int, int], places: Sequence[Location], chosen: Location | None
) -> Overlay:
    """The anchors at a pixel, each in the style of its label, and the `chosen` one in white."""
    shapes: list[Shape] = [Points(PROBE, np.array([pixel]) + 0.5, _PROBE)]
    for label, style in ANCHOR_STYLES.items():
        with_label = [place for place in places if found.before[place.level][place[1:]] == label]
        shapes += _marks(found, with_label, PROBE, style)
    if chosen:
        shapes += _marks(found, [chosen], PROBE, Style(_PROBE.color, width=2.5))
        x1, y1, _, _ = found.boxes([chosen])[0].clip(0).tolist()
        shapes.append(Text(PROBE, (x1, y1), found.describe(chosen), _PROBE.color))
    return Overlay(shapes)


def stacked(labels: Overlay, targets: Overlay) -> Overlay:
    """Join two overlays.

    What covers the whole picture goes below the labels, and the rest above.
    """
    below = {GRID, HEAT, "Negative", "Ignored"}
    both = labels + targets
    return replace(both, shapes=sorted(both.shapes, key=lambda shape: shape.layer not in below))


def level_window(level: Level) -> Window:
    """What a level's cells cover on the canvas."""
    xs, ys = _edges(level.xs, level.stride), _edges(level.ys, level.stride)
    return float(xs[0]), float(ys[0]), float(xs[-1]), float(ys[-1])


def _marks(
    found: Locations, places: Sequence[Location], layer: str, style: Style, anchor_layer: str = ""
) -> Iterator[Shape]:
    """A marker at each location's centre, and a box for each anchor."""
    if not places:
        return
    corners = found.boxes(places)
    hover = [*map(found.describe, places)] if len(places) <= _MOST_MARKERS else ""
    if found.has_anchors:
        yield Boxes(anchor_layer or layer, corners, style)
    style = replace(style, radius=min(style.radius, 1.75 if len(places) > 2 * _MOST_ANCHORS else 3))
    yield Points(layer, boxes.centers(corners), style, hover=hover)


def _cells(found: Locations, label: int, shares: dict[int, Floats]) -> Overlay:
    """Draw the cells whose anchors have `label`. `shares` is, by level, the share that have it."""
    layer, style = found.words[label].capitalize(), ANCHOR_STYLES[label]
    cells = sum(share.size for share in shares.values())
    shares = {number: share for number, share in shares.items() if share.any()}
    count = sum(map(np.count_nonzero, shares.values()))
    few = count <= _MOST_MARKERS
    if count <= _MOST_MARKERS / 5:
        style = replace(style, width=2, radius=3.5)
    shapes: list[Shape] = []
    for number, share in shares.items():
        level = found.levels[number]
        if few:
            rows, columns = np.nonzero(share)
            points = np.column_stack([level.xs[columns], level.ys[rows]])
            shapes.append(Points(layer, points, style, hover=f"{level.name} · {layer.lower()}"))
        else:
            shades = np.array([(*rgb(style.color), opacity) for opacity in range(256)], np.uint8)
            opacity = (share * (70 if label == NEGATIVE else 110)).astype(np.uint8)
            shapes.append(Raster(layer, shades[opacity], level_window(level)))
    # The tints of several levels would only muddy each other, and what is everywhere says little.
    usual = sum(map(np.sum, shares.values())) > cells * (0.2 if label == NEGATIVE else 0.9)
    shown = (few or len(shares) == 1) and not usual
    return Overlay(shapes) if shown else Overlay(shapes).hiding(layer)


def _grid(level: Level) -> Overlay:
    x1, y1, x2, y2 = level_window(level)
    lines = [np.array([(x, y1), (x, y2)]) for x in _edges(level.xs, level.stride)]
    lines += [np.array([(x1, y), (x2, y)]) for y in _edges(level.ys, level.stride)]
    grid = Overlay([Polyline(GRID, lines, Style("#ffffff", width=0.5), closed=False)])
    return grid.hiding(GRID) if len(level.xs) > _MOST_GRID_LINES else grid


def _edges(centers: Floats, stride: float) -> Floats:
    """(n + 1,) the bounds of n cells, halfway between their centres."""
    half = (centers[1] - centers[0] if len(centers) > 1 else stride) / 2
    middles = (centers[1:] + centers[:-1]) / 2
    return np.concatenate([centers[:1] - half, middles, centers[-1:] + half])


def _nearest(centers: Floats, wanted: Floats) -> Array:
    return np.searchsorted((centers[1:] + centers[:-1]) / 2, wanted)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector.structures.masks import rasterize
from inspector.structures.polygons import Polygons
from inspector.targets.text_polygons import eight_points, encloses, ring_iou
from tests.support import pipeline


def rectangle(x1, y1, x2, y2):
    return [[x1, y1], [x2, y1], [x2, y2], [x1, y2]]


def traced(objects, faithful=False, crowds=None, **parameters):
    image = {"width": 256, "height": 192, "segmentation": objects, "is_crowd": crowds}
    encoder = {"type": "point_targets", **parameters}
    return pipeline(image, faithful=faithful, targets=[encoder]).trace(0)


def star(seed, vertices):
    rng = np.random.default_rng(seed)
    angle = np.sort(rng.uniform(0, 2 * np.pi, vertices))
    return 100 + rng.uniform(30, 90, (vertices, 1)) * np.stack([np.cos(angle), np.sin(angle)], 1)


corner, side = st.integers(-80, 1100).map(lambda n: n / 4), st.integers(0, 800).map(lambda n: n / 4)


@given(st.lists(st.tuples(corner, corner, side, side, st.booleans()), max_size=12))
def test_the_chosen_points_are_those_of_a_search_over_the_whole_grid(shapes):
    rings = [[rectangle(x, y, x + w, y + h)] for x, y, w, h, _ in shapes]
    trace = traced(rings, crowds=[crowd for *_, crowd in shapes], min_outline_iou=0)
    best = {}
    for number, (x, y, w, h, crowd) in enumerate(shapes):
        cx, cy, w, h = x + w / 2, y + h / 2, max(w, 1e-6), max(h, 1e-6)
        level = int(np.clip(np.floor((np.log2(w / 4) + np.log2(h / 4)) / 2), 2, 5)) - 2
        ys, xs = np.mgrid[0 : 192 : 4 << level, 0 : 256 : 4 << level]
        distance = np.sqrt(((xs - cx) / w) ** 2 + ((ys - cy) / h) ** 2)
        place = level, *np.unravel_index(distance.argmin(), distance.shape)
        best[place] = min(best.get(place, (True, np.inf, 0)), (crowd, distance.min(), number))

    labels = [trace.targets[f"point_labels_lvl_{level}"][..., 0] for level in range(4)]
    found = {(n, *at): grid[tuple(at)] for n, grid in enumerate(labels) for at in np.argwhere(grid)}
    assert found == {place: -1 if crowd else n + 1 for place, (crowd, _, n) in best.items()}

    trained = trace.objects.boxes[(trace.fates["fate"] == "trained").to_numpy()]
    decoded = trace.decoded("point_targets").boxes
    np.testing.assert_allclose(
        sorted(decoded.round(2).tolist()), sorted(trained.tolist()), atol=0.01
    )


@given(st.lists(st.integers(1, 90), min_size=1, max_size=8), st.booleans())
def test_rings_of_any_lengths_expand_together_as_they_do_alone(lengths, by_near_vertices):
    rings = [[star(seed, vertices)] for seed, vertices in enumerate(lengths)]
    alone = [eight_points(Polygons.of([ring]), by_near_vertices)[0] for ring in rings]
    np.testing.assert_array_equal(eight_points(Polygons.of(rings), by_near_vertices), alone)


def test_outline_iou_and_enclosure_agree_with_drawn_masks():
    a, b = ([[star(seed + shift, 12)] for seed in range(20)] for shift in (0, 50))
    masks = [[rasterize(rings, 200, 200) for rings in side] for side in (a, b)]
    drawn = [(one & other).sum() / (one | other).sum() for one, other in zip(*masks, strict=True)]
    iou = ring_iou(Polygons.of(a), Polygons.of(b), np.full((20, 2), 200))
    np.testing.assert_allclose(iou, drawn, atol=0.02)
    inside = encloses(Polygons.of(a), np.full((20, 2), [140.5, 130.5]))
    assert inside.tolist() == [mask[130, 140] for mask in masks[0]]


def test_the_loser_of_a_point_is_displaced_and_faithfully_a_crowd_wins():
    words = [
        [rectangle(10, 10, 40, 30)],
        [rectangle(100, 60, 160, 84)],
        [rectangle(100, 60, 160, 84)],
    ]
    corrected = traced(words, crowds=[0, 0, 1]).fates
    assert corrected["fate"].tolist() == ["trained", "trained", "ignored"]
    faithful = traced(words, crowds=[0, 0, 1], faithful=True).fates
    assert faithful["fate"].tolist() == ["corrupted", "displaced", "ignored"]
    assert faithful["by"][1] == 2 and "object 2" in faithful["reason"][1]


def test_words_that_eight_points_misrepresent():
    x = np.linspace(20, 230, 25)
    wave = np.stack([x, 90 + 30 * np.sin(x / 17)], axis=1)
    turn = np.linspace(np.pi, 2 * np.pi, 7)
    arc = np.stack([np.cos(turn), np.sin(turn)], axis=1)
    fates = traced(
        [
            [np.vstack([wave, wave[::-1] + np.array([0, 14])])],
            [np.vstack([70 * arc, 45 * arc[::-1]]) + 100],
            [rectangle(10, 150, 60, 170)[::-1]],
            [rectangle(100, 150, 160, 170), rectangle(162, 150, 170, 170)],
        ]
    ).fates
    assert fates["fate"][0] == "corrupted"
    assert fates["best_iou"].tolist()[2:] == pytest.approx([1, 1])
    assert fates["flag"].tolist()[1:] == [
        "point off the word",
        "top and bottom swapped",
        "unused rings",
    ]


def test_a_level_may_have_a_point_on_every_pixel():
    labels = traced([[rectangle(8, 3, 14, 7)]], strides=[1, 2]).arrays["point_labels_lvl_0"]
    assert np.argwhere(labels).tolist() == [[5, 11, 0]]

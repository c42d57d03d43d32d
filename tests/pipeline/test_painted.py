"""Shapes are painted into an image, and must lie under their labels after any recipe."""

import cv2
import numpy as np
import pytest

from inspector.structures import affine
from inspector.structures.rotated import corners_of
from tests.support import pipeline

WIDTH, HEIGHT, FINE = 160, 120, 8
BLACK = {"fill": [0, 0, 0]}
RECTANGLE, REGION, POINT = range(3)  # a class each, painted in a channel each
STEPS = [
    {"type": "flip"},
    {"type": "flip", "direction": "vertical"},
    {"type": "quarter_turn"},
    {"type": "rotate", "max_angle": 180},
    {"type": "perspective"},
    {"type": "affine", "scale": 0.2, "shift": 0.2, "shear": 8, "max_angle": 30} | BLACK,
    {"type": "resize", "width": 190, "height": 130},
    {"type": "letterbox", "size": 170},
    {"type": "crop", "width": 120, "height": 130},
    {"type": "zoom_out", "max_ratio": 1.3} | BLACK,
    {"type": "min_iou_crop", "min_side": 0.7},
    {"type": "scale_jitter", "size": 160, "scale": [0.9, 1.3]} | BLACK,
]
FIRST = [
    [],
    [{"type": "mirrored_copy"}],
    [{"type": "tile", "size": 110, "min_visible": 0}],
    [{"type": "mosaic", "size": 96} | BLACK],
]
TARGETS = [{"type": name} for name in ("boxes", "rotated_boxes", "keypoints", "class_map")]


def coverage(ring):
    """uint8 (H, W): how much of each pixel a polygon covers."""
    fine = np.zeros((HEIGHT * FINE, WIDTH * FINE), np.uint8)
    cv2.fillPoly(fine, [np.rint(ring * FINE - 0.5).astype(np.int32)], 255)
    return cv2.resize(fine, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def painted(rng):
    (rectangle,) = corners_of(np.array([[*rng.uniform(35, 50, 2), 56, 16, rng.uniform(0, np.pi)]]))
    circle = np.exp(2j * np.pi * np.arange(12) / 12)[:, None].view(float)
    region = circle * rng.uniform(14, 28, (12, 1)) + (122, 45)
    face = np.array([[0, -12], [14, 0], [-14, 0]]) + rng.uniform((40, 98), (120, 108))
    pixels = np.dstack([*map(coverage, (rectangle, region, face[1] + 4 * circle))])
    as_mask = rng.random() < 0.5
    if as_mask:
        pixels[..., REGION] = 255 * (pixels[..., REGION] > 127)
    return {
        "width": WIDTH,
        "height": HEIGHT,
        "image": pixels,
        "classes": [RECTANGLE, REGION, POINT],
        "boxes": [None, None, [*face.min(axis=0) - 5, *face.max(axis=0) + 5]],
        "corners": [rectangle, None, None],
        "segmentation": [None, None if as_mask else [region], None],
        "masks": [None, pixels[..., REGION] > 0 if as_mask else None, None],
        "keypoints": [None, None, np.column_stack([face, [2, 2, 2]])],
    }


def farthest(pixels, mask):
    """How far the farthest of the marked pixels is from any of `mask`, along either axis."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_C, 3)[pixels].max(initial=0)


def assert_shapes_cover_their_paint(trace, paint):
    arrays, objects = trace.arrays, trace.objects
    # A step may drop an object whose paint stays. That has its own flag.
    dropped = set(objects.classes[~objects.kept & (objects.visible > 0)])
    # Where only the thin tip of a shape is in view, it may cover no pixel by half.
    faint = arrays["image"] > 16
    for number in {RECTANGLE, REGION} - dropped:
        labelled = arrays["class_map"] == number + 1
        assert farthest(labelled, faint[..., number]) <= 1
        assert farthest(paint[..., number], labelled) <= 1 or paint[..., number].sum() < 4
    if RECTANGLE not in dropped:
        rings = arrays["corners"][arrays["gt_labels"] == RECTANGLE]
        for y, x in np.argwhere(paint[..., RECTANGLE]) + 0.5:
            assert max(cv2.pointPolygonTest(ring, (x, y), True) for ring in rings) >= -1
    for at in np.flatnonzero(arrays["gt_labels"] == RECTANGLE):
        if objects.visible[objects.kept][at] == 1:  # tight: the paint reaches each corner
            inside = np.argwhere(faint[..., RECTANGLE])[:, ::-1] + 0.5
            ring = arrays["corners"][at]
            assert np.abs(inside[:, None] - ring).max(axis=2).min(axis=0).max() <= 1.5
            np.testing.assert_allclose(
                arrays["gt_boxes"][at], [*ring.min(0), *ring.max(0)], 0, 1e-3
            )


def assert_points_lie_on_their_paint(trace):
    scenes, blue = trace.chunk.scenes, trace.arrays["image"][..., POINT]
    mirrored = affine.mirrors(scenes.placements(0)[0].matrix[None])[0]
    kept = trace.objects.take(np.flatnonzero(trace.objects.kept))
    _, blobs = cv2.connectedComponents((blue > 0).view(np.uint8))
    for at in np.flatnonzero(kept.classes == POINT):
        points = trace.arrays["keypoints"][at]
        x, y, mark = points[2 if mirrored else 1]  # the painted eye is the left one
        if mark:
            assert blue[min(int(y), len(blue) - 1), min(int(x), blue.shape[1] - 1)] > 60
        if kept.visible[at] == 1:
            assert points[:, 2].all()
            assert np.linalg.det(points[1:, :2] - points[0, :2]) > 0  # still not a mirror image
            moments = cv2.moments(blue * (blobs == blobs[int(y), int(x)]))
            center = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
            assert np.abs(center - (x, y)).max() < 1


def drawn_case(number):
    """Drawn by NumPy, since Hypothesis' examples change with the modules that are imported."""
    rng = np.random.default_rng(number)
    steps = [STEPS[at] for at in rng.integers(len(STEPS), size=rng.integers(1, 5))]
    first, fuse = FIRST[rng.integers(len(FIRST))], bool(rng.integers(2))
    return pytest.param(first, steps, fuse, int(rng.integers(2**20)), id=str(number))


STRAY_PIXEL = pytest.param(
    FIRST[-1],
    [{"type": "rotate", "max_angle": 180}],
    False,
    2269,
    id="stray-pixel",
    marks=pytest.mark.xfail(
        reason="after this mosaic and turn, one pixel beside a region is labelled in the class map",
        raises=AssertionError,
        strict=True,
    ),
)


@pytest.mark.parametrize(
    ("first", "steps", "fuse", "seed"), [*map(drawn_case, range(120)), STRAY_PIXEL]
)
def test_points_rectangles_and_regions_lie_under_their_labels(first, steps, fuse, seed):
    scene = painted(np.random.default_rng(seed))
    made = pipeline(
        scene,
        skeleton=("nose", "left_eye", "right_eye"),
        steps=first + steps,
        targets=TARGETS,
        fuse=fuse,
        seed=seed,
    )
    trace = made.trace(0, copy=seed % 4)
    assert_shapes_cover_their_paint(trace, trace.arrays["image"] > 160)
    assert_points_lie_on_their_paint(trace)

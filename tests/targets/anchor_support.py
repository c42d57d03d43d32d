"""Random scenes and settings for the tests of the encoders that match anchors by IoU."""

import numpy as np
from hypothesis import strategies as st

from tests.targets import dense_anchors

KINDS = list(dense_anchors.BY_TYPE)


@st.composite
def hard_images(draw):
    """Boxes from specks to giants, with twins, slivers, empty ones and some far outside."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, canvas = rng.choice([0, 1, 3, 8, 25]), rng.integers(12, 300, 2)
    center = rng.uniform(-0.1, 1.1, (count, 2)) * canvas
    size = np.exp(rng.uniform(0, 5.5, (count, 1)) + rng.normal(0, 0.6, (count, 2)))
    for twin in np.flatnonzero(rng.random(count) < 0.4):
        center[twin] = center[twin - 1] + rng.choice([0, 1, 8]) * rng.uniform(-1, 1, 2)
        size[twin] = size[twin - 1] * rng.choice([1, rng.uniform(0.6, 1.5)])
    if rng.random() < 0.4:
        size *= rng.choice([1, 0, -1, 1e-4, 1e4], size.shape, p=[0.8, 0.05, 0.05, 0.05, 0.05])
        center += rng.choice([0, 3000], center.shape, p=[0.97, 0.03])
    boxes = np.hstack([center - size / 2, center + size / 2])
    if unit := rng.choice([0, 1, 8]):  # whole pixels make ties
        boxes = np.round(boxes / unit) * unit
    return {
        "width": int(canvas[0]),
        "height": int(canvas[1]),
        "boxes": boxes,
        "classes": rng.integers(0, 3, count).tolist(),
        "is_crowd": rng.random(count) < 0.15,
    }


def _one_of(*values):
    return st.sampled_from(values)


_SWITCH = st.booleans()
_THRESHOLDS = {
    "pos_thresh": _one_of(0.5, 0.7, 1),
    "neg_thresh": _one_of(0.05, 0.3, 0.5),
    "ratios": _one_of([0.5, 1, 2], [1], [0.23, 3.7]),
    "promote_zero_overlap": _SWITCH,
}
_INSIDE = _THRESHOLDS | {"negative_beats_best": _SWITCH}
_TENSORPACK = _INSIDE | {
    "max_size": _one_of(200, 320),
    "crowd_thresh": _one_of(9.99, 0.7, 0),
    "crowds_need_objects": _SWITCH,
    "sizes": _one_of([32, 64, 128, 256, 512], [5, 17, 40, 41, 90]),
}
_PARAMETERS = {
    "rpn_single": _TENSORPACK | {"stride": _one_of(7, 16)},
    "rpn_fpn": _TENSORPACK,
    "mx_anchor_targets": _INSIDE
    | {
        "stride": _one_of(8, 16, 21),
        "scales": _one_of([2, 4, 8], [0.5, 3.25]),
        "allowed_border": _one_of(0, 24),
        "feature_rounding": _one_of("floor", "ceil"),
    },
    "torchvision_rpn": _THRESHOLDS,
    "retinanet": _THRESHOLDS,
    "ssd_encode": {
        "preset": _one_of("mindspore", "ssd300"),
        "match_thresh": _one_of(0.2, 0.5),
        "steps": _one_of([], [20, 45, 64, 170, 200, 700]),  # the second pulls many centres in
        "fixed_first_shapes": _SWITCH,
        "match_in_order": _SWITCH,
    },
}


def settings_of(kind):
    return st.fixed_dictionaries({"type": st.just(kind), **_PARAMETERS[kind]})


def unsampled(encoder):
    return (
        encoder if encoder["type"] in ("retinanet", "ssd_encode") else encoder | {"sampling": False}
    )


def owners_in(chunk, position):
    """As `dense_anchors` gives them, from the label maps and the matches."""
    ((name, encoder),) = chunk.recipe.encoders.items()
    scenes, assignment = chunk.survivors, chunk.assignments[name]
    labels = encoder.label_maps(scenes, assignment, position, chunk.context(name), sampled=False)
    maps = [level.astype(int) - 1 for level in labels]
    matches = assignment.matches.take(scenes.objects.scene[assignment.matches.object] == position)
    assert len(matches) == sum((level == 1).sum() for level in labels)
    for number, owners in enumerate(maps):
        on_level = matches.take(matches.level == number)
        assert not owners[on_level.row, on_level.column, on_level.anchor].any()
        owners[on_level.row, on_level.column, on_level.anchor] = (
            on_level.object - scenes.span(position).start
        )
    return np.concatenate([owners.ravel() for owners in maps])


def dense_owners(chunk, position):
    (encoder,), span = chunk.recipe.targets, chunk.survivors.span(position)
    objects, dense = chunk.survivors.objects, dense_anchors.BY_TYPE[encoder.type]
    return dense(encoder, *chunk.canvas(position), objects.boxes[span], objects.ignored[span])

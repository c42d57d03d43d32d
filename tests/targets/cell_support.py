"""Random scenes and short cuts for the tests of the one-stage encoders."""

import re

import numpy as np
from hypothesis import strategies as st

from inspector.pipeline.fates import fate_table
from tests.support import pipeline

NUM_CLASSES = 3


@st.composite
def images(draw):
    """Boxes of every size, some past the edge or on top of another.

    Corners are multiples of ¼ or of 4 px, so ties are common and float32 holds them exactly.
    """
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    count, unit = draw(st.integers(0, 12)), draw(st.sampled_from([0.25, 4]))
    canvas = rng.integers(32, 700, 2)
    center = rng.uniform(-0.1, 1.1, (count, 2)) * canvas
    size = np.exp(rng.uniform(0.5, 6.5, (count, 1)) + rng.uniform(-0.8, 0.8, (count, 2)))
    for twin in np.flatnonzero(rng.random(count) < 0.4):
        center[twin] = center[twin - 1] + rng.uniform(-1, 1, 2)
        size[twin] = size[twin - 1] * rng.uniform(0.8, 1.2, 2)
    corners = np.round(np.hstack([center - size / 2, center + size / 2]) / unit) * unit
    return image(
        *corners.tolist(),
        size=canvas.tolist(),
        classes=rng.integers(0, NUM_CLASSES, count).tolist(),
    )


def image(*boxes, size=(256, 256), **columns):
    return {"width": size[0], "height": size[1], "boxes": list(boxes)} | columns


def encoding(encoder, *scenes, faithful=False):
    return pipeline(*scenes, num_classes=NUM_CLASSES, faithful=faithful, targets=[encoder])


def chunk_of(encoder, *scenes, faithful=False):
    return encoding(encoder, *scenes, faithful=faithful).chunk(range(len(scenes)), batched=False)


def fates_of(encoder, *scenes, faithful=False):
    return fate_table(chunk_of(encoder, *scenes, faithful=faithful))


def figures(reason):
    """The numbers in a reason, which tests pin instead of its wording."""
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", reason)]


def locations(chunk):
    """The set of (object, level, row, column, anchor)."""
    (assignment,) = chunk.assignments.values()
    listed = list(zip(*(part.tolist() for part in vars(assignment.matches).values()), strict=True))
    assert len(set(listed)) == len(listed)
    return set(listed)

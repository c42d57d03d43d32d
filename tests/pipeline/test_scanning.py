import numpy as np
from pandas.testing import assert_frame_equal

from inspector import Loader, coverage
from inspector.pipeline import scanning
from inspector.pipeline.scanning import unbatched
from tests.support import pipeline

SOUND = {"width": 64, "height": 64, "boxes": [[8, 8, 40, 40]]}
ASTRAY = SOUND | {"boxes": [[8, 8, 40, 40], [900, 900, 920, 920]]}
FLOODING = {"type": "torchvision_rpn", "promote_zero_overlap": True}


def chunk_sizes(*images, **recipe):
    rows = np.arange(len(images))
    return [len(chunk) for chunk in unbatched(pipeline(*images, **recipe), rows, 0, rows * 0)]


def test_only_flooded_scenes_make_chunks_smaller():
    images = [ASTRAY, SOUND] * 10
    assert chunk_sizes(*images, targets=[FLOODING]) == [8, 8, 4]
    assert chunk_sizes(*images, targets=[{"type": "torchvision_rpn"}]) == [20]
    assert chunk_sizes(*[SOUND] * 20, targets=[FLOODING]) == [20]


def test_coverage_is_the_same_however_it_is_cut(monkeypatch):
    bound = pipeline(*[ASTRAY, SOUND] * 10, targets=[FLOODING, {"type": "fcos"}])
    cut = coverage(bound)
    monkeypatch.setattr(scanning, "FLOODED_A_CHUNK", 100)
    assert_frame_equal(cut, coverage(bound))
    assert (cut["flag"] == "turns unrelated anchors positive").sum() == 10


def test_a_skipped_sample_is_found_in_a_later_chunk():
    anchors = {"sizes": [16], "ratios": [1], "max_size": 96}
    quirks = dict.fromkeys(
        ("fail_without_negatives", "promote_zero_overlap", "negative_beats_best"), True
    )
    filled = {"width": 24, "height": 24, "boxes": [[8, 8, 24, 24]]}
    targets = [{"type": "rpn_single", **anchors, **quirks}]
    bound = pipeline(*[ASTRAY] * 6, filled, SOUND, targets=targets, order={"omit_skipped": True})
    assert Loader(bound, shuffle=False).plan(0).index.tolist() == [0, 1, 2, 3, 4, 5, 7]

"""A mosaic's recent partners, and the decoded images that are kept for them and for tiles."""

import numpy as np
import pytest

from inspector import Loader, Pipeline, Recipe, outcomes
from inspector.pipeline.painting import recent
from tests.support import Painted, dataset

COUNT = 192
STEPS = [
    {"type": "resize_long", "long": 16},
    {"type": "mosaic", "size": 16, "partners": "recent"},
    {"type": "affine", "size": 16},
]


class Counted(Painted):
    decodes = 0

    def read_image(self, index, **options):
        self.decodes += 1
        return super().read_image(index, **options)


def counted(count, side=24):
    pixels = np.random.default_rng(0).integers(0, 255, (count, side, side, 3), np.uint8)
    scene = {"width": side, "height": side, "boxes": [[2, 2, 20, 20], [9, 2, 9.5, 20]]}
    data = dataset(*(scene | {"image": picture} for picture in pixels))
    return Counted(data.tables, data.given)


@pytest.mark.parametrize(("workers", "ranks"), [(0, 1), (3, 1), (2, 2), (0, 8)])
def test_an_epoch_decodes_each_image_once_and_gives_the_bits_of_a_replay(workers, ranks):
    made = Pipeline(counted(COUNT), Recipe({"steps": STEPS}), seed=3)
    batches = list(Loader(made, 8, workers=workers, rank=ranks - 1, world_size=ranks).epoch(2))
    assert made.data.decodes == COUNT // ranks
    for batch in batches[::5]:
        np.testing.assert_array_equal(made.batch(batch["index"], 2)["image"], batch["image"])


def test_partners_are_three_other_images_that_change_with_the_epoch():
    made = Pipeline(counted(COUNT), Recipe({"steps": STEPS}))
    others = np.array([made.trace(5, epoch).draws["mosaic"]["others"] for epoch in range(60)])
    assert all(len({5, *partners}) == 4 for partners in others.tolist())
    assert len(np.unique(others)) > 100  # of 180 draws from 191, 117 are expected


def test_the_scan_of_a_schedule_takes_each_epochs_own_partners():
    made = Pipeline(counted(130), Recipe({"steps": STEPS[:2], "epochs": 7}))
    rows = [made.chunk(range(130), epoch).survivors.objects.row for epoch in range(7)]
    weak = outcomes(made).undertrained["weak"]
    assert weak.tolist() == np.bincount(np.concatenate(rows))[weak.index].tolist() != []


def test_a_batch_of_tiles_decodes_its_image_once():
    made = Pipeline(counted(1, side=96), Recipe({"steps": [{"type": "tile", "size": 32}]}))
    batch = made.batch([0] * 8, copies=range(8))
    assert made.data.decodes == 1
    np.testing.assert_array_equal(batch["image"][7], made.sample(0, copy=7)["image"])


def test_the_oldest_pictures_go_when_the_count_or_the_bytes_are_passed(monkeypatch):
    monkeypatch.setattr(recent, "MAX_BYTES", 100)
    kept, made = recent.RecentPictures(3), []
    for key, size in zip("abcadaeda", [1, 1, 1, 1, 1, 1, 200, 1, 1], strict=True):
        kept.get(key, lambda key=key, size=size: made.append(key) or np.zeros(size, np.uint8))
    assert "".join(made) == "abcdaeda"

import gc
import hashlib
import json
import shutil
import threading
import tracemalloc
from itertools import islice
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import cv2
import numpy as np
import pytest

from inspector import InspectorError, Loader, Pipeline, Recipe, open_dataset
from inspector.common.errors import ImageError
from inspector.links import Address
from inspector.loader.throughput import measure
from tests.pipeline.compare import assert_same_arrays
from tests.support import Painted, pipeline

ONE = {"width": 16, "height": 12, "boxes": [[1, 1, 9, 9]]}
BROKEN = ONE | {"broken": True}
RECIPE = Recipe.from_yaml("""
steps:
  - {type: rotate}
  - {type: resize_short, short: 120}
  - {type: flip}
  - {type: color_jitter}
  - {type: normalize}
targets: [{type: boxes}]
""")


@pytest.fixture(scope="module")
def scenes(samples):
    return Pipeline(open_dataset(samples / "scenes").select(images=range(14)), RECIPE, seed=7)


@pytest.fixture
def reads(monkeypatch):
    """The rows of the images that are decoded."""
    rows, read = [], Painted.read_image

    def counted(self, index, **options):
        rows.append(index)
        return read(self, index, **options)

    monkeypatch.setattr(Painted, "read_image", counted)
    return rows


def worker_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("inspector-l")]


def indices(batches):
    return [batch["index"].tolist() for batch in batches]


@pytest.mark.parametrize("workers", [1, 3])
def test_workers_change_no_bit(scenes, workers):
    alone, ahead = (list(Loader(scenes, 4, workers=n).epoch(2)) for n in (0, workers))
    assert len(alone) == 4
    for expected, batch in zip(alone, ahead, strict=True):
        assert_same_arrays(batch, expected)


def test_a_sample_is_the_same_in_any_batch_on_any_rank(scenes):
    for batch in Loader(scenes, 3, rank=1, world_size=2).epoch(1):
        for position, index in enumerate(batch["index"]):
            sample = scenes.sample(index, epoch=1)
            for key, array in sample.items():
                padded = batch[key][position]
                assert np.array_equal(padded[tuple(map(slice, array.shape))], array)
            assert np.count_nonzero(batch["image"][position]) == np.count_nonzero(sample["image"])


def test_a_known_seed_gives_known_arrays():
    """Flips and crops only copy pixels, so this holds for every version of OpenCV."""
    pixels = (np.arange(12 * 16 * 3) % 251).astype(np.uint8).reshape(12, 16, 3)
    steps = [{"type": "flip"}, {"type": "crop", "width": 10, "height": 8}]
    made = pipeline(
        *[ONE | {"image": pixels}] * 6, steps=steps, targets=[{"type": "boxes"}], seed=3
    )
    batch = Loader(made, 3).batch(epoch=1, step=1)
    assert batch["index"].tolist() == [2, 0, 3]
    assert batch["gt_boxes"][:, 0].tolist() == [[1, 0, 9, 8], [2, 0, 10, 6], [0, 1, 4, 8]]
    assert hashlib.sha256(batch["image"].tobytes()).hexdigest()[:16] == "2c8284a9d9a37769"


def test_a_batch_is_rebuilt_from_epoch_and_step(scenes):
    served = list(Loader(scenes, 4).epoch(3))[2]
    assert_same_arrays(Loader(scenes, 4).batch(epoch=3, step=2), served)
    assert_same_arrays(scenes.batch(served["index"], 3, served["copy"]), served)


def test_each_plain_loop_is_a_new_epoch():
    loader = Loader(pipeline(*[ONE] * 4), 2)
    assert [batch["epoch"][0] for batch in loader] == [0, 0]
    assert [batch["epoch"][0] for batch in islice(loader, 2)] == [1, 1]  # not run to its end
    assert [batch["epoch"][0] for batch in loader] == [2, 2]


@pytest.mark.parametrize("resumed", [False, True])
def test_a_peek_changes_nothing(resumed):
    loader, other = (Loader(pipeline(*[ONE] * 6), 2) for _ in range(2))
    if resumed:
        for each_loader in loader, other:
            each_loader.load_state_dict(other.state_dict() | {"epoch": 3, "step": 1})
    next(iter(loader))
    assert loader.state_dict() == other.state_dict()
    next(loader.epoch(7))
    next(held := iter(loader))
    for _ in range(2):
        served, expected = (
            [(*batch["epoch"], *batch["index"]) for batch in loaded] for loaded in (loader, other)
        )
        assert served == expected
    held.close()
    assert loader.position == other.position


@pytest.mark.parametrize("go_on", [iter, lambda loader: loader.epoch(5)])
def test_resuming_decodes_nothing_that_was_served(reads, go_on):
    made = pipeline(*[ONE] * 10)
    everything, first = indices(Loader(made, 2).epoch(5)), Loader(made, 2)
    assert indices(islice(first.epoch(5), 3)) == everything[:3]
    second = Loader(made, 2, workers=1)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    reads.clear()
    assert indices(go_on(second)) == everything[3:]
    assert reads == everything[3] + everything[4]
    assert second.position == (6, 0)
    assert indices(second.epoch(5)) == everything


@pytest.mark.parametrize("preset", ["yolov8", "yolov8-eval"])
@pytest.mark.parametrize("folder", ["signs", "defects"])
def test_a_state_that_release_2_saved_under_yolov8_resumes(samples, preset, folder):
    stored = Path(__file__).parents[1] / "fixtures" / "yolov8-v2"
    state = json.loads((stored / "states.json").read_text())[f"{preset} {folder}"]
    data = open_dataset(samples / folder)
    loader, earlier = (
        Loader(Pipeline(data, recipe), 2, unreadable="replace")
        for recipe in (preset, stored / f"{preset}.yaml")
    )
    with pytest.raises(InspectorError, match="seed has changed"):
        loader.load_state_dict(state | {"seed": 1})
    assert loader.pipeline.recipe == Recipe.load(preset)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    assert_same_arrays(next(iter(loader)), earlier.batch(1, 1))


def test_a_moved_folder_resumes(samples, tmp_path):
    shutil.copytree(samples / "signs", tmp_path / "moved")
    here, there = (
        Loader(Pipeline(open_dataset(path), RECIPE), 2)
        for path in (samples / "signs", tmp_path / "moved")
    )
    next(here.epoch(1))
    there.load_state_dict(here.state_dict())
    assert_same_arrays(next(iter(there)), here.batch(1, 1))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (lambda: Loader(pipeline(ONE, steps=[{"type": "flip"}])), "the recipe has changed"),
        (lambda: Loader(pipeline(ONE | {"boxes": [[1, 1, 9, 8]]})), "the dataset has changed"),
        (lambda: Loader(pipeline(ONE, seed=1)), "seed has changed, from 0 to 1"),
        (lambda: Loader(pipeline(ONE), 4), "batch_size has changed, from 8 to 4"),
        (lambda: Loader(pipeline(ONE), world_size=2), "world_size has changed"),
    ],
)
def test_a_state_is_refused_where_the_batches_would_differ(changed, message):
    with pytest.raises(InspectorError, match=message):
        changed().load_state_dict(Loader(pipeline(ONE)).state_dict())


def test_a_link_holds_all_that_rebuilds_the_batch(samples):
    made = Pipeline(open_dataset(samples / "scenes"), RECIPE, seed=4)
    loader = Loader(made, 7, rank=1, world_size=2, drop_last=True)
    url = urlsplit(loader.link(epoch=2, step=3))
    address = Address.parse(parse_qs(url.query))
    place, data = address.place, open_dataset(samples / "scenes")
    assert (url.path, address.source.path) == ("/loader", (str(samples / "scenes"),))
    again = Pipeline(data, address.recipe, place.seed)
    again = Loader(again, place.batch_size, place.shuffle, 0, place.rank, place.world_size)
    assert len(again) == len(loader) == 4
    assert_same_arrays(again.batch(place.epoch, place.step), loader.batch(2, 3))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda made: Loader(made, 0), "batch_size must be a whole number from 1"),
        (lambda made: Loader(made, 2.5), "not 2.5"),
        (lambda made: Loader(made, workers=-1), "workers must"),
        (lambda made: Loader(made, rank=2, world_size=2), "rank must be .* from 0 to 1"),
        (lambda made: Loader(made, unreadable="skip"), '"raise" or "replace"'),
        (lambda made: Loader(made.data), r"Pipeline\(data, recipe\)"),
        (lambda made: Loader(made, shuffle="false"), "shuffle must be True or False"),
        (lambda made: Loader(made).tuples(["image"]), "an argument of its own"),
        (lambda made: Loader(made).epoch(-1), "the epoch must"),
        (lambda made: Loader(made).batch(0, 1), "the step must be .* from 0 to 0"),
        (lambda made: Loader(made, drop_last=True).batch(0, 0), "has no batches"),
        (lambda made: Loader(made).tuples("img"), "did you mean 'image'"),
        (lambda made: Loader(made).load_state_dict({"epoch": 1}), "not a state"),
        (lambda made: Loader(made).link(0, 0), "only in memory"),
    ],
)
def test_wrong_arguments_are_named(use, message):
    with pytest.raises(InspectorError, match=message):
        use(pipeline(ONE))


def test_an_error_arrives_in_its_turn_with_the_path():
    served = []
    with pytest.raises(ImageError, match=r"^5\.png is broken"):
        served.extend(Loader(pipeline(*[ONE] * 5, BROKEN, ONE, ONE), 2, shuffle=False))
    assert indices(served) == [[0, 1], [2, 3]]
    assert not worker_threads()


def test_an_unreadable_image_is_replaced_and_logged(caplog):
    made = pipeline(*[ONE] * 5, BROKEN, ONE, BROKEN, steps=[{"type": "flip"}])
    ranks = [Loader(made, 2, False, rank=n, world_size=2, unreadable="replace") for n in (0, 1)]
    first, second = (list(loader) for loader in ranks)
    assert indices(first) == [[0, 2], [4, 6]] and indices(second)[0] == [1, 3]
    assert len(second[1]["index"]) == 2 and not {5, 7} & set(second[1]["index"])
    assert "5.png is broken" in caplog.text and "7.png is broken" in caplog.text
    assert_same_arrays(ranks[1].batch(0, 1), second[1])
    assert_same_arrays(made.batch(second[1]["index"], 0, second[1]["copy"]), second[1])


def test_no_stand_in_comes_from_a_source_without_weight():
    images = [BROKEN | {"source": "train"}, ONE | {"source": "train"}]
    images += [ONE | {"source": "held out"}] * 10
    made = pipeline(*images, order={"weights": {"train": 1, "held out": 0}})
    loader = Loader(made, 12, unreadable="replace")
    assert 0 in loader.plan(0).index
    assert indices(loader) == [[1] * 12]


def test_a_stand_in_may_be_one_of_thousands_of_tiles():
    large = {"width": 1600, "height": 1600}
    made = pipeline(BROKEN, large, steps=[{"type": "tile", "size": 32}])
    batch = Loader(made, 1, shuffle=False, unreadable="replace").batch(0, 0)
    assert batch["index"] == [1] and batch["image"].shape == (1, 32, 32, 3)


def test_replacing_gives_up_when_nothing_can_be_read():
    with pytest.raises(ImageError, match="tried in its place, failed too"):
        list(Loader(pipeline(BROKEN, BROKEN), unreadable="replace"))


def without_negatives(**recipe):
    """Image 1 holds one anchor, which its object takes."""
    roomy = {"width": 96, "height": 96, "boxes": [[8, 8, 40, 40]]}
    filled = {"width": 24, "height": 24, "boxes": [[8, 8, 24, 24]]}
    anchors = {"sizes": [16], "ratios": [1], "max_size": 96}
    encoder = {"type": "rpn_single", "fail_without_negatives": True, **anchors}
    return pipeline(roomy, filled, *[roomy] * 3, targets=[encoder], **recipe)


def test_the_origin_passes_over_a_skipped_sample():
    made = without_negatives(faithful=True, origin="tensorpack")
    assert indices(Loader(made, 1, shuffle=False)) == [[0], [2], [3], [4]]
    ranks = [Loader(made, 1, False, rank=rank, world_size=2) for rank in (0, 1)]
    assert [indices(loader) for loader in ranks] == [[[0], [3]], [[2], [4]]]


def test_a_skip_that_was_not_foreseen_gets_a_stand_in():
    served = indices(Loader(without_negatives(), 1, shuffle=False))
    assert len(served) == 5 and [1] not in served


def test_prefetch_is_bounded_and_leaving_ends_the_threads(reads):
    before = cv2.getNumThreads()
    for _ in Loader(pipeline(*[ONE] * 100), 1, workers=2):
        assert worker_threads() and cv2.getNumThreads() == 1
        threading.Event().wait(0.1)  # room for the workers to run too far ahead
        break
    assert len(reads) <= 3
    assert not worker_threads() and cv2.getNumThreads() == before


def test_ctrl_c_ends_the_threads():
    with pytest.raises(KeyboardInterrupt):
        for _ in Loader(pipeline(*[ONE] * 100), 1):
            raise KeyboardInterrupt
    assert not worker_threads()


def test_overlapping_loaders_restore_opencv():
    before, made = cv2.getNumThreads(), pipeline(ONE, ONE)
    first, second = Loader(made, 1).epoch(), Loader(made, 1).epoch()
    next(first), next(second)
    first.close()
    assert cv2.getNumThreads() == 1
    second.close()
    assert cv2.getNumThreads() == before


def test_a_view_that_is_kept_is_never_overwritten():
    images = [ONE | {"image": np.full((12, 16, 3), shade, np.uint8)} for shade in range(20)]
    loader = Loader(pipeline(*images), 1, shuffle=False)
    corners = [batch["image"][0, :2].T[0] for batch in loader]
    assert [int(corner.max()) for corner in corners] == list(range(20))


def test_memory_is_reused_and_stays_flat():
    loader = Loader(pipeline(*[{"width": 128, "height": 128}] * 16), 4, workers=0)
    addresses, levels = set(), []
    tracemalloc.start()
    for _ in range(3):
        addresses |= {batch["image"].ctypes.data for _ in range(10) for batch in loader}
        gc.collect()
        levels.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(addresses) <= 3
    assert levels[2] - levels[1] < 128 * 128 * 3


def test_tuples_come_in_the_order_asked(scenes):
    loader = Loader(scenes, 4)
    boxes, index = next(loader.tuples("gt_boxes", "index", epoch=1))
    assert np.array_equal(boxes, loader.batch(1, 0)["gt_boxes"]) and index.shape == (4,)
    assert [array.dtype for array in next(loader.tuples())] == [
        output.dtype for output in loader.outputs.values()
    ]


def test_throughput_names_each_part_and_leaves_the_position(scenes):
    loader = Loader(scenes, 2)
    result = measure(loader, seconds=0.01)
    parts = result.parts.set_index("part")
    assert {"decode", "rotate", "folded warp", "boxes", "collate"} <= set(parts.index)
    assert (parts["ms"] > 0).all() and parts["share"].sum() == pytest.approx(1)
    assert result.images_per_second == pytest.approx(2 * result.batches_per_second)
    assert loader.position == (0, 0)

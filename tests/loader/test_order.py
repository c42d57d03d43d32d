from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inspector import InspectorError, Loader, Pipeline, Recipe, presets
from tests.support import dataset, pipeline

BOX = [[1, 1, 9, 9]]
ONE = {"width": 16, "height": 12, "boxes": BOX}
EMPTY = {"width": 16, "height": 12}


def batches(made, epoch=0, **options):
    """Each batch as (index, copy) pairs."""
    plan = Loader(made, **options).plan(epoch)
    return [list(zip(*map(np.ndarray.tolist, plan[n]), strict=True)) for n in range(len(plan))]


def samples(made, epoch=0, **options):
    return [sample for batch in batches(made, epoch, **options) for sample in batch]


def indices(made, epoch=0, **options):
    return [index for index, _ in samples(made, epoch, **options)]


def preset(name, *images, **changes):
    return Pipeline(dataset(*images), Recipe.load(name).replace(**changes))


def test_by_default_every_image_with_a_size_is_served(caplog):
    made = pipeline(*[ONE] * 9, EMPTY, {"width": 0, "height": 0})
    assert [len(batch) for batch in batches(made)] == [8, 2]
    assert sorted(indices(made)) == list(range(10))
    assert "10.png" in caplog.text


def test_the_shuffle_follows_seed_and_epoch():
    made, other = pipeline(*[ONE] * 10), pipeline(*[ONE] * 10, seed=1)
    assert indices(made) == [8, 7, 0, 6, 2, 9, 3, 4, 5, 1]
    assert indices(made) not in (indices(made, epoch=1), indices(other))
    assert indices(made, shuffle=False) == list(range(10))


def test_every_place_is_equally_likely():
    loader = Loader(pipeline(*[ONE] * 3))
    orders = Counter(tuple(loader.plan(epoch).index) for epoch in range(600))
    assert len(orders) == 6 and min(orders.values()) > 70


def test_arguments_override_the_recipe():
    made = pipeline(*[ONE] * 5, order={"batch_size": 2, "shuffle": False, "drop_last": True})
    assert indices(made) == [0, 1, 2, 3]
    assert [len(batch) for batch in batches(made, batch_size=3, drop_last=False)] == [3, 2]


@pytest.mark.parametrize(("crowds_count", "expected"), [(True, [0, 2]), (False, [0])])
def test_images_are_empty_after_the_opening_filters(crowds_count, expected):
    crowd, speck = ONE | {"is_crowd": [1]}, ONE | {"boxes": [[0, 0, 1, 1]]}
    steps = [{"type": "min_area", "area": 4}, {"type": "crop", "width": 1, "height": 1}]
    order = {"skip_empty": True, "crowds_count": crowds_count}
    made = pipeline(ONE, EMPTY, crowd, speck, steps=steps, order=order)
    assert indices(made, shuffle=False) == expected


def test_empty_tiles_are_skipped_and_repeats_keep_their_tile():
    wide = {"width": 96, "height": 32, "boxes": [[40, 4, 50, 9]]}
    steps = [{"type": "tile", "size": 32, "overlap": 0}]
    assert samples(pipeline(wide, steps=steps), shuffle=False) == [(0, 0), (0, 1), (0, 2)]
    made = pipeline(wide, steps=steps, order={"skip_empty": True, "repeat": 3})
    assert samples(made) == [(0, 1), (0, 4), (0, 7)]


def test_the_length_follows_steps_that_start_late():
    loader = Loader(pipeline(ONE, steps=[{"type": "mirrored_copy", "epochs": [1, 1]}]), 1)
    assert [(len(loader), len(list(loader))) for _ in range(3)] == [(1, 1), (2, 2), (1, 1)]


@pytest.mark.parametrize("faithful", [False, True])
def test_mx_rcnn_appends_mirrored_copies_and_faithfully_never_shuffles(faithful):
    made = preset("mx-rcnn", *[ONE] * 5, EMPTY, faithful=faithful)
    in_file_order = [(index, copy) for copy in (0, 1) for index in range(5)]
    served = samples(made, shuffle=True)
    assert sorted(served) == sorted(in_file_order)
    assert (served == in_file_order) == faithful


def test_mindspore_repeats_with_fresh_shuffles():
    served = batches(preset("mindspore-ssd", *[ONE] * 40))
    assert [len(batch) for batch in served] == [32] * 10
    assert [{copy for _, copy in batch} for batch in served] == [{n} for n in range(10)]
    assert len({tuple(index for index, _ in batch) for batch in served}) == 10


def test_mindspore_faithfully_evaluates_ten_times_without_the_tail():
    assert indices(preset("mindspore-ssd-eval", *[ONE] * 40, faithful=True)) == [*range(32)] * 10


@pytest.mark.parametrize("name", [name for name in presets() if name.endswith("-eval")])
def test_evaluation_serves_each_image_once(name):
    made = preset(name, *[ONE] * 9, EMPTY)
    assert indices(made) == list(range(10))
    shards = [indices(made, rank=rank, world_size=3) for rank in range(3)]
    assert sorted(index for shard in shards for index in shard) == list(range(10))


@given(st.integers(0, 40), st.integers(1, 7), st.integers(1, 5), st.booleans(), st.booleans())
def test_training_ranks_stay_in_step(count, size, ranks, drop_last, grouped):
    made = pipeline(*[ONE] * count, order={"drop_last": drop_last, "group_by_aspect": grouped})
    shares = [batches(made, batch_size=size, rank=rank, world_size=ranks) for rank in range(ranks)]
    everything = [batch for share in shares for batch in share]
    served = [sample for batch in everything for sample in batch]
    assert len({len(share) for share in shares}) == 1
    assert all(0 < len(batch) <= size for batch in everything)
    assert len(set(served)) == len(served)
    if drop_last:
        assert len(served) == count - count % (size * ranks)
    else:
        assert {index for index, _ in served} == set(range(count))
        assert len(served) == max(count, len(everything))  # twice only to fill a batch of one


def test_ranks_interleave():
    made = pipeline(*[ONE] * 6)
    assert indices(made, shuffle=False, rank=1, world_size=3) == [1, 4]


def mixed(weights=(), faithful=False, third=ONE):
    images = [ONE | {"source": "large"}] * 890 + [ONE | {"source": "small"}] * 10
    order = {"mix": True, "weights": weights, "skip_empty": True, "batch_size": 1}
    images += [third | {"source": "third"}] * 100
    return pipeline(*images, order=order, faithful=faithful, origin="tensorpack-text")


def shares(made):
    return (np.bincount(np.digitize(indices(made), [890, 900]), minlength=3) / 1000).tolist()


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ((), [1 / 3] * 3),
        ([3, 1, 0], [0.75, 0.25, 0]),
        ({"third": 2, "small": 1, "large": 1}, [0.25, 0.25, 0.5]),
    ],
)
def test_sources_are_mixed_by_weight(weights, expected):
    assert shares(mixed(weights)) == pytest.approx(expected, abs=0.05)
    assert len(set(samples(mixed(weights)))) == len(Loader(mixed(weights))) == 1000


def test_an_empty_source_faithfully_wastes_its_draws():
    assert shares(mixed([8, 1, 1], third=EMPTY)) == pytest.approx([0.8, 0.1, 0], abs=0.04)
    faithful = mixed([8, 1, 1], faithful=True, third=EMPTY)
    assert shares(faithful) == pytest.approx([0.3, 0.3, 0], abs=0.05)
    assert len(Loader(faithful)) == 3


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], "2 weights for the sources"),
        ({"larg": 1}, "did you mean 'large'"),
        ({"large": 1, "small": 1}, "lacks the source 'third'"),
        ([0, 0, 0], "no source has both"),
        ([1, -1, 1], "cannot be"),
    ],
)
def test_wrong_weights_are_refused(weights, message):
    with pytest.raises(InspectorError, match=message):
        len(Loader(mixed(weights)))


def test_grouping_cuts_padding_and_loses_nothing():
    images = [ONE, {"width": 12, "height": 16}, {"width": 30, "height": 10}] * 33
    sizes = dataset(*images).sizes

    def padded_area(served):
        return sum(len(b) * sizes[[index for index, _ in b]].max(axis=0).prod() for b in served)

    made = pipeline(*images, order={"group_by_aspect": True})
    assert padded_area(batches(made)) < 0.65 * padded_area(batches(pipeline(*images)))
    assert sorted(indices(made)) == list(range(99))
    kinds = [batch[0][0] % 3 for batch in batches(made)[:-1]]
    assert np.count_nonzero(np.diff(kinds)) > 2  # the groups do not come one after the other


def test_evaluation_refuses_what_would_repeat_or_lose_images():
    with pytest.raises(InspectorError, match="each sample once"):
        Recipe({"order": {"evaluation": True, "repeat": 2}})
    with pytest.raises(InspectorError, match="takes no `drop_last`"):
        Loader(preset("lanenet-eval", ONE), drop_last=True)

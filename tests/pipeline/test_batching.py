import numpy as np
import pytest

from inspector import InspectorError, Loader, Pipeline, open_dataset, presets
from inspector.pipeline.outputs import fixed_canvas
from tests.support import pipeline

SMALL = {"width": 16, "height": 12, "boxes": [[1, 1, 9, 9]]}
TALL = {"width": 10, "height": 20, "boxes": [[1, 1, 4, 4], [2, 2, 8, 8]]}
TARGETS = [{"type": "boxes"}, {"type": "image_info", "fields": ["file_name", "image_shape"]}]
RESIZE = {"type": "resize", "width": 40, "height": 24}


def collated(collate, *images, **recipe):
    return pipeline(*images, targets=TARGETS, order={"collate": collate}, **recipe).batch([0, 1])


def test_padding_marks_unused_rows():
    batch = collated("pad", SMALL, TALL)
    assert batch["image"].shape == (2, 20, 16, 3)
    assert batch["gt_labels"].tolist() == [[0, -1], [0, 0]]


@pytest.mark.parametrize(("second", "rows"), [(TALL, 2), (SMALL, 1)])
def test_objects_and_text_stay_lists_even_when_shapes_agree(second, rows):
    batch = collated("list", SMALL, second)
    assert type(batch["gt_boxes"]) is list and batch["gt_boxes"][1].shape == (rows, 4)
    assert batch["file_name"] == ["0.png", "1.png"]
    assert batch["image_shape"].shape == (2, 2)


def test_stacking_refuses_unequal_shapes():
    assert collated("stack", SMALL, SMALL)["gt_boxes"].shape == (2, 1, 4)
    with pytest.raises(InspectorError, match="`image` has several shapes"):
        collated("stack", SMALL, TALL)
    with pytest.raises(InspectorError, match="`gt_boxes` has several shapes"):
        collated("stack", SMALL, TALL, steps=[RESIZE])


@pytest.mark.parametrize(
    ("steps", "batch", "expected"),
    [
        ([], [], None),
        ([RESIZE, {"type": "flip"}, {"type": "zoom"}, {"type": "blur"}], [], (40, 24)),
        ([RESIZE, {"type": "rotate", "p": 0.001}], [], None),
        ([RESIZE, {"type": "rotate", "enabled": False}], [], (40, 24)),
        ([RESIZE, {"type": "quarter_turn"}], [], None),
        ([RESIZE, {"type": "crop", "epochs": [50, 60]}], [], None),
        ([RESIZE, {"type": "affine"}], [{"type": "pad", "pad_to_stride": 32}], (64, 32)),
        ([{"type": "letterbox", "size": 30}, {"type": "quarter_turn"}], [], (30, 30)),
        ([{"type": "mosaic", "size": 16}], [], (32, 32)),
        ([{"type": "mosaic", "size": 16, "p": 0.9}], [], None),
        ([], [{"type": "random_size", "sizes": [[20, 10]]}], (20, 10)),
        ([RESIZE], [{"type": "random_size", "sizes": [20, 30]}], None),
    ],
)
def test_a_canvas_is_fixed_only_if_no_draw_or_epoch_changes_it(steps, batch, expected):
    made = pipeline(SMALL, TALL, steps=steps, batch=batch)
    assert fixed_canvas((*made.recipe.steps, *made.recipe.batch)) == expected
    if expected:
        assert {tuple(size) for size in made.chunk([0, 1]).scenes.canvas} == {expected}


def test_outputs_tell_grids_from_object_counts():
    info = {"type": "image_info", "fields": ["original_image"]}
    targets = [{"type": "centernet"}, {"type": "boxes"}, {"type": "packed_masks"}, info]
    made = pipeline(*[SMALL] * 9, SMALL | {"width": 17}, steps=[RESIZE], targets=targets)
    shapes = {key: out.shape for key, out in Loader(made, 2, drop_last=True).outputs.items()}
    assert shapes["image"] == (2, 24, 40, 3)
    assert shapes["hm"] == (2, 1, 6, 10)
    assert shapes["gt_boxes"] == (2, None, 4)
    assert shapes["gt_masks_packed"] == (2, None, 24, 5)
    assert shapes["original_image"] == (2, 12, None, 3)
    assert Loader(made, 3).outputs["index"].shape == (None,)


@pytest.mark.parametrize("name", presets())
def test_every_preset_serves_the_outputs_it_declares(name, samples):
    data = open_dataset(samples / ("lanes" if name.startswith("lanenet") else "scenes"))
    loader = Loader(Pipeline(data.select(images=[0, 1]), name), 2)
    batch = loader.batch(0, 0)
    assert list(batch) == list(loader.outputs)
    for key, output in loader.outputs.items():
        array = np.asarray(batch[key][-1])
        assert array.dtype.type is output.dtype, key
        sizes = zip(output.shape, (len(batch[key]), *array.shape), strict=True)
        assert all(declared in (None, size) for declared, size in sizes), key

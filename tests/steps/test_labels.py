"""Reading rules, filters, tiles and collages: what happens to each object."""

import cv2
import numpy as np
import pytest

from inspector import InspectorError, Loader, Pipeline, Recipe, coverage, open_dataset
from tests.support import pipeline


def traced(steps, boxes, size=(100, 80), **image):
    return pipeline(
        {"width": size[0], "height": size[1], "boxes": boxes, **image}, steps=steps
    ).trace(0)


@pytest.mark.parametrize(
    ("step", "before", "after"),
    [
        ("clip", [-5, 10, 120, 30], [0, 10, 100, 30]),
        ("round_boxes", [0.5, 1.5, 10.5, 11.6], [0, 2, 10, 12]),
        ("shift_labels", [1, 2, 3, 4], [1.5, 2.5, 3.5, 4.5]),
        ("relative_coords", [0.25, 0.5, 0.5, 1], [25, 40, 50, 80]),
        ("inclusive_boxes", [10.3, 5.9, 10.3 + 20.7, 200], [10, 5, 31, 80]),
        ("inclusive_boxes", [-4, 0, 6, 0.2], [0, 0, 10, 1]),
    ],
)
def test_reading_rules(step, before, after):
    assert traced([{"type": step}], [before]).objects.boxes.tolist() == [after]


def test_an_object_keeps_the_first_reason_and_says_if_it_can_be_seen():
    steps = [{"type": "clip"}, {"type": "drop_flagged"}, {"type": "min_area", "area": 10}]
    boxes = [[0, 0, 2, 2], [0, 0, 2, 2], [200, 0, 230, 30], [0, 0, 9, 9]]
    fates = traced(steps, boxes, is_crowd=[1, 0, 0, 0]).fates
    for reason, cause in zip(fates["reason"], ["crowd", "10 px²", "0 px", ""], strict=True):
        assert cause in reason
    assert not fates["cropped"].any()
    assert fates["flag"].ne("").tolist() == [True, True, False, False]


def test_the_text_preset_drops_seals_and_watermarks_and_images_with_nothing_else(tmp_path):
    texts = {"a": ["arc_seal", "hardware", "dots@blue", "###@hard"], "b": ["watermark_cross"]}
    for name, image_texts in texts.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.zeros((64, 64, 3), np.uint8))
        lines = (f"{n};4;4;60;4;60;20;4;20;{text}" for n, text in enumerate(image_texts))
        (tmp_path / f"{name}.txt").write_text("\n".join(lines))
    made = Pipeline(open_dataset(tmp_path), "tensorpack-text")
    fates = made.trace(0).fates
    assert fates["fate"].tolist() == ["dropped", "trained", "dropped", "ignored"]
    assert "'dots'" in fates["reason"][2]
    assert [batch["index"].tolist() for batch in Loader(made).epoch(0)] == [[0]]


def test_classes_are_merged_then_kept_and_renumbered():
    steps = [
        {"type": "rename_classes", "names": [[0, "car"], [2, "car"]]},
        {"type": "keep_classes", "names": [3, "car"]},
    ]
    image = {"width": 9, "height": 9, "boxes": [[0, 0, 5, 5]] * 4, "classes": [0, 1, 2, 3]}
    made = pipeline(image, steps=steps, targets=[{"type": "boxes"}])
    assert made.class_names == ["3", "car"]
    assert made.sample(0)["gt_labels"].tolist() == [1, 1, 0]


def test_a_class_beyond_the_list_is_dropped_and_adds_no_channel(tmp_path):
    for folder in "images", "labels":
        (tmp_path / folder).mkdir()
    cv2.imwrite(str(tmp_path / "images" / "a.png"), np.zeros((64, 64, 3), np.uint8))
    (tmp_path / "labels" / "a.txt").write_text("1 0.3 0.3 0.2 0.2\n7 0.7 0.7 0.2 0.2\n")
    (tmp_path / "data.yaml").write_text("train: images\nnc: 2\nnames: [cat, dog]\n")
    steps = [{"type": "rename_classes", "names": [["cat", "kitten"]]}]
    recipe = Recipe({"steps": steps, "targets": [{"type": "centernet"}]})
    trace = Pipeline(open_dataset(tmp_path), recipe).trace(0)
    assert trace.fates["fate"].tolist() == ["trained", "dropped"]
    assert "class list" in trace.fates["reason"][1]
    assert trace.targets["hm"].max(axis=(1, 2)).tolist() == [0, 1]


def test_an_unknown_class_is_refused_when_the_pipeline_is_made():
    with pytest.raises(InspectorError, match="no class 'cat'"):
        pipeline({"width": 9, "height": 9}, steps=[{"type": "keep_classes", "names": ["cat"]}])


@pytest.mark.parametrize(
    ("box", "cause", "cropped"),
    [
        ([30, 20, 32, 40], "2 px", False),
        ([30, 0, 31.5, 20], "2 px", False),  # cut as well, but too thin wherever the crop falls
        ([0, 20, 26, 40], "sliver", True),
        ([0, 0, 29, 19], "area", True),
        ([0, 0, 20, 10], "cropped out", True),
        ([120, 0, 130, 10], "inside its image", False),
    ],
)
def test_the_affine_drop_rule_tells_a_crop_from_a_filter(box, cause, cropped):
    still = {"type": "affine", "scale": 0, "shift": 0, "size": 50}  # sees 25..75 by 15..65
    fates = traced([still], [box, [20, 20, 40, 40]]).fates
    assert fates["fate"].tolist() == ["dropped", "trained"]
    assert cause in fates["reason"][0]
    assert fates["cropped"].tolist() == [cropped, False]


def test_tiles_cover_the_image_and_each_object_appears_where_it_touches():
    boxes = [[5, 5, 15, 15], [90, 10, 130, 30], [500, 500, 510, 510]]
    image = {"width": 250, "height": 100, "boxes": boxes}
    made = pipeline(image, steps=[{"type": "tile", "size": 100, "overlap": 0.2}])
    assert made.variants().tolist() == [3]
    tiles = [made.trace(0, copy=copy) for copy in range(4)]
    assert [tile.draws["tile"]["corner"][0] for tile in tiles] == [0, 80, 150, 0]
    assert [dict(tile.fates[["object", "fate"]].to_numpy()) for tile in tiles[:3]] == [
        {0: "trained", 1: "dropped"},
        {1: "trained"},
        {2: "dropped"},
    ]


def test_an_object_counts_as_cropped_only_if_another_tile_keeps_it():
    boxes = [[90, 10, 130, 30], [10, 10, 240, 30], [200, 10, 400, 30]]
    step = {"type": "tile", "size": 100, "overlap": 0.2}
    fates = coverage(pipeline({"width": 250, "height": 100, "boxes": boxes}, steps=[step]))
    assert fates.query("fate == 'trained'")["object"].tolist() == [0]
    assert fates.query("cropped")["object"].tolist() == [0]


def coloured(count):
    return [
        {
            "width": 40,
            "height": 30,
            "image": np.full((30, 40, 3), 10 * number, np.uint8),
            "boxes": [[10, 10, 30, 20]],
        }
        for number in range(count)
    ]


def test_a_mosaic_keeps_each_object_on_its_own_picture():
    steps = [{"type": "flip"}, {"type": "mosaic", "size": 60, "fill": [255] * 3}]
    made = pipeline(*coloured(12), steps=steps, targets=[{"type": "boxes"}])
    trace = made.trace(5)
    assert trace.fates["image"].tolist() == [5, *trace.draws["mosaic"]["others"]]
    x, y = ((trace.objects.boxes[:, :2] + trace.objects.boxes[:, 2:]) / 2).astype(int).T
    assert trace.picture()[y, x, 0].tolist() == (10 * trace.objects.row).tolist()

    decoded = made.decode(made.sample(5))
    assert decoded["image"].tolist() == trace.fates["image"].tolist()
    np.testing.assert_allclose(decoded[["x1", "y1", "x2", "y2"]], [[10, 10, 30, 20]] * 4)


def test_mixup_blends_pixels_and_can_weigh_scores():
    trace = pipeline(*coloured(12), steps=[{"type": "mixup", "p": 1, "weigh_scores": True}]).trace(
        7
    )
    weight, other = trace.draws["mixup"]["weight"], trace.draws["mixup"]["other"]
    assert trace.picture()[0, 0, 0] == round(70 * weight + 10 * other * (1 - weight))
    assert trace.objects.score.tolist() == pytest.approx([weight, 1 - weight])


def test_a_step_runs_only_in_its_epochs():
    made = pipeline(*coloured(3), steps=[{"type": "mosaic", "size": 60, "epochs": [1, 2]}])
    assert [len(made.trace(0, epoch).objects) for epoch in range(4)] == [1, 4, 4, 1]


def test_a_box_in_a_mosaic_never_reaches_onto_a_neighbour():
    image = {"width": 20, "height": 20, "boxes": [[10, 10, 30, 30], [25, 5, 35, 15]]}
    objects = pipeline(image, steps=[{"type": "mosaic", "size": 128}]).trace(0).objects
    assert objects.kept.tolist() == [True, False] * 4
    assert not objects.cropped.any()  # no crop is to blame for a box outside its own image
    assert (objects.boxes[::2, 2:] - objects.boxes[::2, :2]).tolist() == [[10, 10]] * 4

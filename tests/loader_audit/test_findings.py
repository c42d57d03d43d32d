"""Each kind of fault gets its code and its cause, and what sound loaders do gets none."""

from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pytest

from benchmarks.loaders import by_hand
from benchmarks.loaders.by_hand import Handmade, change, clip, crop, keep, rotate, tidy
from inspector import Dataset, Pipeline, audit, from_frames
from inspector.datasets import Builder
from inspector.structures.polygons import ShapeKind
from tests.loader_audit.support import audited, flip, grave, items_of, pad, write_scenes

WIDE_CROP = partial(crop, share=0.8)
BUGS = {
    "mirrored": ([partial(flip, only=())], "misaligned-boxes"),
    "shifted by 0 px across and -30 px down": ([partial(pad, padding=0)], "misaligned-boxes"),
    "scaled by 0.80": ([change("boxes", lambda boxes: boxes * 0.8)], "misaligned-boxes"),
    "x and y swapped": (
        [change("boxes", lambda boxes: boxes[:, [1, 0, 3, 2]])],
        "misaligned-boxes",
    ),
    "rotated the other way": ([partial(rotate, sign=-1)], "misaligned-boxes"),
    "fit as xywh": ([change("boxes", by_hand.as_xywh)], "wrong-box-format"),
    "xyxy were taken for xywh": ([change("boxes", by_hand.as_xyxy), flip], "wrong-box-format"),
    "No arrow is ever": (
        [lambda record, rng: keep(record, record["labels"] > 0)],
        "missing-object",
    ),
    "cropped out": ([partial(crop, share=0.55), clip], "phantom-object"),
    "pushed back to the edge": ([partial(crop, share=0.5), by_hand.push_back], "phantom-object"),
    "pushed back inside": ([partial(crop, share=0.6), by_hand.slide_in], "misaligned-boxes"),
    "divided by 255 twice": (
        [change("image", lambda image: image / 255), by_hand.normalize],
        "wrong-pixel-range",
    ),
    "Divide by 255 first": (
        [change("image", lambda image: ((image - 60.0).clip(0) * 1.3 - 0.45) / 0.225)],
        "wrong-pixel-range",
    ),
    "clipped to the wrong side": (
        [lambda record, rng: record | {"boxes": record["boxes"].clip(0, len(record["image"]))}],
        "misaligned-boxes",
    ),
    "Use `permute`": ([change("image", by_hand.reshaped)], "scrambled-pixels"),
    "with `reshape`": (
        [change("image", lambda image: image.transpose(2, 0, 1).reshape(image.shape))],
        "scrambled-pixels",
    ),
    "another label": ([change("labels", lambda labels: labels[::-1])], "wrong-class"),
    "share their label": ([change("labels", lambda labels: labels // 2)], "wrong-class"),
    "as many labels": ([change("labels", lambda labels: labels[1:])], "wrong-class"),
}


@pytest.mark.parametrize("cause", BUGS)
def test_a_bug_gets_one_finding_that_names_it(data, cause):
    steps, code = BUGS[cause]
    result = audited(data, *steps)
    assert grave(result) == [code] and not result
    assert cause in result.findings["message"][0]


def test_another_images_labels_are_traced_to_it(data):
    (finding,) = audited(data, pad, labels_from=3).findings.itertuples()
    assert f"another image's, in the example those of {finding.sample + 3}.png" in finding.message


def test_the_tables_say_which_samples_and_objects_are_off(data):
    items = items_of(data)
    for item in items[1], items[4]:
        item["boxes"] = item["boxes"] + [25, 0, 25, 0]
    result = audit(items, data)
    (finding,) = result.findings.itertuples()
    assert finding.count == 2 and data.image_of[finding.object] == finding.sample in (1, 4)
    assert (
        result.samples["image"].tolist() == list(range(6)) and result.samples["error"].max() < 0.5
    )
    assert result.objects["object"].tolist() == list(range(24))
    off = result.objects["sample"].isin([1, 4])
    assert set(result.objects["status"][off]) == {"misaligned"}
    assert result.objects["iou"][off].max() < 0.5 and result.objects["iou"][~off].min() > 0.97


@pytest.mark.parametrize(
    ("options", "steps", "code", "cause"),
    [
        ("masks", [partial(flip, only=["boxes"])], "misaligned-masks", "mirrored"),
        ("masks", [change("masks", lambda masks: masks[::-1])], "misaligned-masks", "row by row"),
        ("masks", [change("masks", lambda masks: masks / 255)], "misaligned-masks", "empty"),
        ("poses", [partial(WIDE_CROP, only=["boxes"])], "misaligned-keypoints", "shifted"),
        ("poses", [change("keypoints", lambda poses: poses[::-1])], "misaligned-keypoints", "row"),
        ("poses", [partial(flip, pairs=None)], "unswapped-keypoints", "still labelled left"),
    ],
)
def test_masks_and_poses_are_checked_apart_from_boxes(data, options, steps, code, cause):
    result = audited(data, *steps, **{options: True})
    assert grave(result) == [code] and cause in result.findings["message"][0]


def test_two_bugs_get_a_finding_each(data):
    result = audited(data, partial(crop, share=0.6), clip, partial(flip, only=()), count=12)
    assert grave(result) == ["misaligned-boxes", "phantom-object"]


@pytest.mark.parametrize("step", [flip, pad])
def test_labels_that_change_in_place_are_wrong_from_the_second_epoch(data, step):
    result = audit(by_hand.Stored(data, step), data, count=8)
    assert grave(result) == ["misaligned-boxes"] and "second epoch" in repr(result)
    assert (result.objects["status"] == "misaligned").any()


def test_a_shuffled_loader_is_asked_for_the_same_items_twice(data):
    torch = pytest.importorskip("torch")
    loader = torch.utils.data.DataLoader(by_hand.Stored(data, pad), 2, True, collate_fn=list)
    assert "second epoch" in repr(audit(loader, data, count=4))


def test_losing_many_objects_is_a_finding_however_small_they_are(data):
    def half(record, rng):
        record = by_hand.moved(record, by_hand.scaling(0.6), by_hand.size_of(record) * 0.6)
        return keep(record, np.prod(record["boxes"][:, 2:] - record["boxes"][:, :2], axis=1) > 730)

    result = audited(data, half, count=8)
    assert grave(result) == ["missing-object"] and "an area of 7" in repr(result)


@pytest.mark.parametrize(("first", "codes"), [(0, ["background-class"]), (1, [])])
def test_torchvision_keeps_class_0_for_the_background(data, first, codes):
    items = items_of(data, by_hand.normalize, count=3)
    pairs = [
        (one["image"], {"boxes": one["boxes"], "labels": one["labels"] + first}) for one in items
    ]
    assert grave(audit(pairs, data)) == codes


def class_first(item):
    return item["image"], np.c_[item["labels"], item["boxes"]].astype(int)


def yolov5(item):
    rows = by_hand.as_yolo_rows(item, None)["boxes"]
    return item["image"].transpose(2, 0, 1), np.c_[np.zeros(len(rows)), rows], "a.jpg", None


def detr(item, padding=60, stated=None):
    """Its fractions are of the picture before the batch padded it."""
    rows, image = by_hand.as_yolo_rows(item, None)["boxes"], item["image"].transpose(2, 0, 1)
    target = {"boxes": rows[:, 1:], "labels": rows[:, 0], "size": stated or image.shape[1:]}
    return np.pad(image, ((0, 0), (0, padding), (0, padding))), target


@pytest.mark.parametrize(
    "form", [class_first, yolov5, detr, partial(detr, padding=0, stated=(480, 640))]
)
def test_the_reading_that_fits_is_taken(data, form):
    result = audit([form(item) for item in items_of(data, count=3)], data)
    assert result and result.findings.empty and "from 0" in result.behaviour["Classes"]


@pytest.mark.parametrize(("sign", "codes"), [(1, []), (-1, ["misaligned-boxes"])])
def test_a_rotated_box_must_lean_as_its_object_does(data, sign, codes):
    ring, builder = cv2.boxPoints(((100, 80), (90, 24), 30)), Builder()
    for image in range(3):
        row = builder.add_image(data.path(image), *data.sizes[image].tolist())
        builder.add_object(row, "ship", rings=[ring], kind=ShapeKind.ROTATED)
    served = np.array([[100, 80, 90, 24, -30.0 * sign]]).view(Rotated)
    items = [{"image": data.read_image(image), "boxes": served} for image in range(3)]
    assert grave(audit(items, Dataset(builder.tables()))) == codes


class Rotated(np.ndarray):
    """Boxes that state their format, as torchvision's do. Its degrees run anticlockwise."""

    format = SimpleNamespace(name="CXCYWHR")


def erase(record, rng):
    image = record["image"].copy()
    x1, y1, x2, y2 = record["boxes"][0].astype(int)
    image[y1:y2, x1:x2] = 0
    return record | {"image": image}


@pytest.mark.parametrize(
    "steps",
    [
        [flip, rotate, WIDE_CROP, tidy, pad, change("boxes", np.floor), by_hand.normalize],
        [rotate, rotate, tidy],
        [erase, change("labels", lambda labels: np.array([7, 2, 40])[labels])],
        [WIDE_CROP, partial(tidy, side=16), pad],
    ],
    ids=["everything", "two turns", "erasing and any numbering", "slivers dropped"],
)
def test_sound_loaders_pass(data, steps):
    result = audited(data, *steps, masks=True, poses=True)
    assert result and result.findings.empty
    assert result.samples["image"].tolist() == list(range(6))


def test_every_part_of_a_mosaic_is_found(data):
    result = audited(data, by_hand.mosaic, count=2)
    assert result and result.samples["sample"].tolist() == [0] * 4 + [1] * 4
    assert result.objects["status"].tolist() == ["matched"] * 32


def test_it_reports_what_the_loader_does(data):
    turn = cv2.getRotationMatrix2D((100, 100), 20, 1.25)
    items = items_of(
        data, lambda record, rng: by_hand.moved(record, turn, (240, 240)), tidy, count=3
    )
    result = audit([item | {"labels": 10 * item["labels"] + 10} for item in items], data)
    seen = result.behaviour
    assert (seen["Rotation"], seen["Scale"]) == ("20°", "1.25×")
    assert seen["Mirrored"].startswith("0%") and "own ids" in seen["Classes"]
    assert result.numbering == {"arrow": 10, "kite": 20, "wedge": 30}


def test_bgr_is_information(data):
    result = audited(data, change("image", lambda image: image[..., ::-1]), by_hand.normalize)
    assert result and result.findings["code"].tolist() == ["swapped-channels"]


def test_what_cannot_be_placed_is_neither_sound_nor_faulty(data, tmp_path):
    ys, xs = np.mgrid[:150, :200].astype(np.float32)
    bend = partial(cv2.remap, map1=xs + 6 * np.sin(ys / 12), map2=ys + 6 * np.sin(xs / 12))
    items = items_of(data, change("image", partial(bend, interpolation=1)), count=2)
    items += items_of(data, change("image", np.zeros_like), count=2)
    items += items_of(write_scenes(tmp_path / "others", 2, first=50), count=2)
    result = audit(items, data)
    assert result.verdict == "cannot tell" and not result and result.findings.empty
    assert result.samples["image"].isna().tolist() == [True] * 6


def test_splits_are_mixed_only_by_images_that_are_not_in_both(data):
    mixed = data.replace(images=data.images.assign(split=["train", "val"] * 6))
    assert grave(audited(mixed)) == ["wrong-split"]
    assert audit(items_of(mixed, count=12)[1::2], mixed)


def test_of_two_images_with_the_same_pixels_the_labels_choose(data):
    paths = data.images["path"].tolist()
    images = data.images.assign(path=paths[:3] * 2 + paths[6:], split=["val"] * 3 + ["train"] * 9)
    twinned = data.replace(images=images)
    result = audit(items_of(twinned, count=9)[3:], twinned)
    assert result and result.samples["image"].tolist() == [3, 4, 5, 6, 7, 8]


@pytest.mark.parametrize(("reseeds", "codes"), [(True, ["repeated-augmentation"]), (False, [])])
def test_draws_must_change_with_the_epoch(data, reseeds, codes):
    loader = Handmade(data, [WIDE_CROP, tidy], reseeds=reseeds)
    loader.set_epoch(5)
    assert grave(audit(loader, data, count=5)) == codes
    assert loader.epoch == 5


def test_a_loader_with_no_randomness_repeats_nothing(data):
    """Not even where one sample happens to be centred on an object, or all have one fixed crop."""
    objects = data.objects.copy()
    objects.loc[0, ["x1", "y1", "x2", "y2"]] = 100, 70, 140, 110
    centred = data.replace(objects=objects)
    assert audit(Handmade(centred, [by_hand.letterbox]), centred, count=6)
    window = by_hand.scaling(1, (-20, -10)), (160, 130)
    assert audit(
        Handmade(data, [lambda record, rng: by_hand.moved(record, *window), tidy]), data, count=6
    )


def test_frames_of_a_fixed_camera_are_told_apart(data, tmp_path):
    boxes = [(20 + 3 * frame, 60, 50 + 3 * frame, 90) for frame in range(20)]
    for frame, (x1, y1, x2, y2) in enumerate(boxes):
        picture = data.read_image(0)
        picture[y1:y2, x1:x2] = 255, 0, 0
        cv2.imwrite(str(tmp_path / f"{frame}.png"), picture)
    images = pd.DataFrame({"path": [str(tmp_path / f"{frame}.png") for frame in range(20)]})
    objects = pd.DataFrame(boxes, columns=["x1", "y1", "x2", "y2"]).assign(
        image=range(20), label="a"
    )
    video = from_frames(images.assign(width=240, height=180), objects)
    result = audit(iter(items_of(video, flip, pad, count=20)[17::-6]), video)
    assert result and result.samples["image"].tolist() == [17, 11, 5]


@pytest.mark.parametrize("preset", ["centernet", "yolov8", "ssd300-eval"])
def test_inspectors_own_pipelines_pass(data, preset):
    result = audit(Pipeline(data, preset), data, count=3)
    assert result and set(result.objects["status"]) <= {"matched", "dropped"}

"""Every library's form of an item or a batch reads as the same sample."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from inspector import InspectorError, audit
from inspector.loader_audit.items.layouts import samples_in
from inspector.loader_audit.matching import search
from inspector.registration.sources import Sources
from tests.loader_audit.support import grave, items_of

IMAGE = np.random.default_rng(0).integers(0, 256, (40, 80, 3), np.uint8)
IMAGE[0, 0], IMAGE[0, 1] = 0, 255
CHW = IMAGE.transpose(2, 0, 1)
BOXES, LABELS = np.array([[8.0, 4, 24, 20], [40, 10, 80, 30]]), np.array([3, 1])
XYWH = [[8, 4, 16, 16], [40, 10, 40, 20]]
CXCYWHN = np.array([[0.2, 0.3, 0.2, 0.4], [0.75, 0.5, 0.5, 0.5]])
TARGET = {"boxes": BOXES, "labels": LABELS}
RECORDS = [{"bbox": box, "category_id": label} for box, label in zip(XYWH, LABELS, strict=True)]


class Declared(np.ndarray):
    format = SimpleNamespace(name="XYWH")


class DataContainer(SimpleNamespace):
    pass


INSTANCES = SimpleNamespace(bboxes=SimpleNamespace(tensor=BOXES), labels=LABELS)
DATA_SAMPLE = SimpleNamespace(gt_instances=INSTANCES, img_path="a.jpg")
MMDETECTION_2 = {
    "img": CHW,
    "gt_bboxes": BOXES,
    "gt_labels": LABELS,
    "img_metas": {"filename": "a"},
}
SINGLES = {
    "mmdetection": {"inputs": CHW, "data_samples": DATA_SAMPLE},
    "mmdetection 2": {key: DataContainer(data=value) for key, value in MMDETECTION_2.items()},
    "detectron2": {
        "image": CHW,
        "instances": SimpleNamespace(gt_boxes=SimpleNamespace(tensor=BOXES), gt_classes=LABELS),
    },
    "torchvision": (CHW / 255, TARGET),
    "declared format": (CHW, TARGET | {"boxes": np.array(XYWH).view(Declared)}),
    "COCO records": (Image.fromarray(IMAGE), RECORDS),
    "three arrays": ((CHW - 120.0) / 58, BOXES, LABELS),
    "albumentations": {"image": IMAGE, "bboxes": BOXES.tolist(), "class_labels": [3.0, 1.0]},
    "a fifth column": {"image": IMAGE, "bboxes": [(*BOXES[0], 3), (*BOXES[1], 1)]},
    "Ultralytics": {"img": CHW, "bboxes": CXCYWHN, "cls": LABELS[:, None], "batch_idx": [0, 0]},
    "processor": {"pixel_values": CHW, "labels": {"boxes": CXCYWHN, "class_labels": LABELS}},
    "Hugging Face": {"image": IMAGE, "objects": {"bbox": XYWH, "category": [3, 1]}},
    "padded": {"image": IMAGE, "gt_boxes": np.r_[BOXES, [[0] * 4]], "gt_labels": [3, 1, -1]},
}
BATCHES = {
    "of mmdetection": {"inputs": [CHW] * 2, "data_samples": [DATA_SAMPLE] * 2},
    "of mmdetection 2": {k: DataContainer(data=[[v] * 2]) for k, v in MMDETECTION_2.items()},
    "of detectron2": [SINGLES["detectron2"]] * 2,
    "of YOLOv5": (
        np.array([CHW] * 2),
        np.c_[[0, 0, 1, 1], np.tile(LABELS, 2), np.tile(CXCYWHN, (2, 1))],
        ("a.jpg", "b.jpg"),
        (None, None),
    ),
    "of DETR": (
        SimpleNamespace(tensors=np.array([CHW] * 2)),
        [{"boxes": CXCYWHN, "labels": LABELS, "size": np.array([40, 80])}] * 2,
    ),
    "zipped": ((CHW, CHW), (TARGET, TARGET)),
    "uncollated": [(CHW, TARGET), (CHW, TARGET)],
    "dicts": [SINGLES["albumentations"]] * 2,
    "stacked": [
        np.array([CHW] * 2),
        {key: np.array([values] * 2) for key, values in TARGET.items()},
    ],
    "joined": {
        "img": np.array([CHW] * 2),
        "bboxes": np.tile(CXCYWHN, (2, 1)),
        "cls": np.tile(LABELS, 2),
        "batch_idx": np.array([0, 0, 1, 1]),
    },
    "processed": {
        "pixel_values": np.array([CHW] * 2),
        "labels": [SINGLES["processor"]["labels"]] * 2,
    },
}


@pytest.mark.parametrize("form", [*SINGLES, *BATCHES])
def test_every_form_gives_the_same_sample(form):
    samples = list(samples_in((SINGLES | BATCHES)[form]))
    assert len(samples) == 1 + (form in BATCHES)
    for sample in samples:
        assert np.abs(sample.picture.astype(int) - IMAGE).max() <= 1
        np.testing.assert_allclose(sample.boxes((*sample.formats, "xyxy")[0]), BOXES)
        assert sample.labels == [3, 1]


@pytest.mark.parametrize("empty", [[], np.zeros((0, 4)), np.zeros(0), np.zeros((5, 4))])
def test_a_sample_may_have_no_object(empty):
    (sample,) = samples_in({"image": IMAGE, "boxes": empty})
    assert sample.boxes("xyxy").shape == (0, 4)


def test_keypoints_may_be_flat_or_fractions():
    poses = np.array([[[8, 4], [24, 20]], [[40, 10], [60, 30]]], float)
    for given in poses, poses.reshape(-1, 2), poses / [80, 40]:
        (sample,) = samples_in({"image": IMAGE, "boxes": BOXES, "keypoints": given})
        np.testing.assert_allclose(sample.keypoints[..., :2], poses)


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        ([{"x": IMAGE}], {}, "item 0 .* no `image` among its keys \\(x\\).* `read`"),
        ([{"image": IMAGE, "boxes": np.ones((2, 3))}], {}, "3 numbers each"),
        ([{"image": IMAGE, "boxes": [[1, 2, 3, 4], [1]]}], {}, "do not fit together"),
        ([{"image": IMAGE, "boxes": np.ones((5001, 4))}], {}, "limit is 5,000"),
        ([{"image": "a.jpg"}], {}, "its image is"),
        ([IMAGE], {"read": lambda item: None}, "`read` must return"),
        ([], {}, "no sample"),
        ({"image": IMAGE}, {}, "not a dict"),
        ([IMAGE], {"box_format": "yolo"}, "no box format 'yolo'"),
        ([IMAGE], {"count": 1001}, "from 1 to 1,000"),
    ],
)
def test_bad_input_names_its_cause(data, samples, options, cause):
    with pytest.raises(InspectorError, match=cause):
        audit(samples, data, **options)


def test_an_error_in_their_code_is_theirs(data):
    with pytest.raises(InspectorError, match=r"your code .* item 0, at .*test_items.py") as caught:
        audit((1 / 0 for _ in range(1)), data)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_pictures_without_labels_are_not_called_sound(data):
    items = [{"image": item["image"]} for item in items_of(data, count=2)]
    assert audit(items, data).verdict == "cannot tell"


@pytest.mark.parametrize(("offset", "searches"), [(0, False), (5, True)])
def test_a_large_dataset_is_indexed_only_if_the_hints_are_false(
    data, monkeypatch, offset, searches
):
    made = []
    monkeypatch.setattr(search, "ALWAYS_INDEXED", 1)
    monkeypatch.setattr("inspector.loader_audit.run.Sources", lambda *given: made[0])
    made.append(Sources(data))
    items = enumerate(items_of(data, count=2))
    result = audit((item | {"image_id": 100 + at + offset} for at, item in items), data)
    assert result.samples["image"].tolist() == [0, 1]
    assert ("index" in vars(made[0])) == searches


def test_workers_that_copy_one_generator_are_found(data):
    torch = pytest.importorskip("torch")
    items, rng = items_of(data, count=12), np.random.default_rng(0)

    class Cropped:
        def __len__(self):
            return len(items)

        def __getitem__(self, index):
            x, y = rng.integers(3, 30, 2)
            image = items[index]["image"][y : y + 120, x : x + 160]
            boxes = items[index]["boxes"] - [x, y, x, y]
            return image, {"boxes": boxes[(boxes[:, :2] < [155, 115]).all(axis=1)]}

    torch.manual_seed(0)
    loader = torch.utils.data.DataLoader(Cropped(), 2, True, num_workers=2, collate_fn=list)
    result = audit(loader, data, count=12)  # the workers' copies leave six different draws
    assert grave(result) == ["repeated-augmentation"] and "two workers" in repr(result)

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from inspector import check, export, open_dataset, pack
from inspector.common.errors import DatasetError
from inspector.curation.statistics import pixel_shares
from inspector.structures.masks import voc_palette
from tests.datasets.trees import BOXES, PICTURE, TREES, codes, names_of, picture, png, write

VALUES = np.zeros((48, 64), np.uint8)
VALUES[6:30, 4:24], VALUES[12:42, 32:56], VALUES[46:] = 1, 2, 255
MASK, JPEG = png(VALUES), picture("JPEG")
NAMES = {"classes.txt": "background\ncup\nplate\n"}
COLOURS = np.array([(0, 0, 0), (9, 200, 9), (200, 9, 9)], np.uint8)[VALUES % 255]


def saved(values, format="PNG", palette=None):
    image, stream = Image.fromarray(values), io.BytesIO()
    if palette is not None:
        image.putpalette(palette.tobytes())
    image.save(stream, format)
    return stream.getvalue()


def alone(mask, names=NAMES):
    return {"images/a.png": PICTURE, "masks/a.png": mask} | names


@pytest.mark.parametrize(
    ("image", "mask", "entry", "split"),
    [
        ("images/val/a.jpg", "masks/val/a.png", "", "val"),
        ("images/val/a.jpg", "masks/val/a.png", "masks/val", "val"),
        ("train/images/a.jpg", "train/labels/a.png", "", "train"),
        ("images/training/a.jpg", "annotations/training/a.png", "", "train"),
        ("img_dir/val/a.jpg", "ann_dir/val/a.png", "", "val"),
        ("train/a.jpg", "trainannot/a.png", "", "train"),
        ("test/a.jpg", "test/a_mask.png", "", "test"),
        ("a.jpg", "a.png", "", ""),
        (
            "leftImg8bit/val/x/a_leftImg8bit.png",
            "gtFine/val/x/a_gtFine_labelTrainIds.png",
            "",
            "val",
        ),
    ],
)
def test_layouts(opened, folder, image, mask, entry, split):
    data = opened({image: JPEG, mask: MASK} | NAMES, entry)
    assert (data.format, data.images["path"].tolist()) == ("masks", [str(folder / image)])
    assert (data.boxes.tolist(), data.class_names) == (BOXES, ["cup", "plate"])
    assert (data.images["split"][0], data.void(0).sum(), codes(data)) == (split, 128, [])


@pytest.mark.parametrize(
    ("mask", "names", "classes"),
    [
        (saved(VALUES, palette=voc_palette()[::-1]), NAMES, ["cup", "plate"]),
        (
            png(VALUES.astype(np.uint16)),
            {"labels.txt": "__ignore__\n_background_\na\nb"},
            ["a", "b"],
        ),
        (png(np.dstack([VALUES] * 3)), {}, ["1", "2"]),
        (png(voc_palette()[VALUES]), NAMES, ["cup", "plate"]),
        (
            png(COLOURS),
            {"labelmap.txt": "# c\na:9,200,9::\nbackground:0,0,0::\nb:200,9,9::"},
            ["a", "b"],
        ),
        (png(COLOURS), {}, ["#09c809", "#c80909"]),
        (MASK, {"_classes.csv": "Pixel Value, Class\n0, background\n1, a\n2, b"}, ["a", "b"]),
        (
            png(np.array([0, 7, 9], np.uint8)[VALUES % 255]),
            {"data.yaml": "train: images\nnames: [bg, a, b]\nlabel_mapping: {7: 1, 9: 2}"},
            ["a", "b"],
        ),
    ],
    ids=["palette", "16 bits", "grey as rgb", "voc colours", "cvat", "colours", "roboflow", "yaml"],
)
def test_values_and_their_names(opened, mask, names, classes):
    data = opened(alone(mask, names))
    assert (data.boxes.tolist(), data.class_names, codes(data)) == (BOXES, classes, [])


def test_names_restart_in_each_split_and_a_mask_may_be_missing(opened):
    tree = {f"images/{name}.png": PICTURE for name in ("train/a", "val/a", "val/b")}
    data = opened(
        tree
        | {"masks/train/a.png": MASK, "masks/val/a.png": png(VALUES * 0), "masks/val/c.png": MASK}
    )
    assert (names_of(data), data.image_of.tolist()) == (
        ["train/a.png", "val/a.png", "val/b.png"],
        [0, 0],
    )
    assert (data.unparsed.tolist(), codes(data)) == (
        [False, False, True],
        ["missing-mask", "orphan-annotation"],
    )


def test_zero_is_a_class_if_its_name_is_no_background(opened):
    data = opened(alone(MASK, {"classes.txt": "road\ncup\nplate"}))
    assert (data.objects["label"].tolist(), data.background) == (["road", "cup", "plate"], "")


@pytest.mark.parametrize(
    ("names", "label"), [("", "255"), ("crack", "crack"), ("bg\ncrack", "crack")]
)
def test_black_and_white_masks_have_one_class(opened, names, label):
    data = opened(alone(png((VALUES == 1) * np.uint8(255)), {"classes.txt": names}))
    assert (data.class_names, data.boxes.tolist(), data.void(0)) == ([label], BOXES[:1], None)


def test_object_masks_tell_instances_apart(opened):
    tree = {
        "JPEGImages/a.jpg": JPEG,
        "JPEGImages/b.jpg": JPEG,
        "ImageSets/Segmentation/val.txt": "a",
    }
    tree |= {
        "SegmentationClass/a.png": png(np.where(VALUES == 2, 1, VALUES)),
        "SegmentationObject/a.png": MASK,
    }
    data = opened(tree | NAMES)
    assert (data.boxes.tolist(), data.classes.tolist()) == (BOXES, [0, 0])
    assert data.images["split"].tolist() == ["val"]


def blurred(values):
    return cv2.resize(values[::2, ::2], (64, 48), interpolation=cv2.INTER_LINEAR)


@pytest.mark.parametrize(
    ("mask", "names", "code", "labels"),
    [
        (png(np.where(VALUES == 2, 7, VALUES)), NAMES, "unknown-class", ["cup", "7"]),
        (png(VALUES[::2, ::2]), NAMES, "mask-size-mismatch", ["cup", "plate"]),
        (saved((VALUES == 1) * np.uint8(255), "JPEG"), {}, "blended-mask", ["255"]),
        (png(blurred((VALUES == 1) * np.uint8(255))), {}, "blended-mask", ["255"]),
        (png(blurred(VALUES)), NAMES, "blended-mask", ["cup", "plate"]),
        (png(blurred((VALUES == 2) * np.uint8(2)) // 1), NAMES, "blended-mask", ["cup", "plate"]),
        (MASK[:60], NAMES, "bad-record", []),
    ],
    ids=["no class", "size", "jpeg", "blended", "blended void", "blended classes", "cut off"],
)
def test_faults(opened, mask, names, code, labels):
    data = opened(alone(mask, names))
    assert (codes(data), data.objects["label"].tolist()) == ([code], labels)


def test_a_thin_class_is_no_blending(opened):
    values = VALUES.copy()
    values[3, :], values[:46, 60] = 1, 2
    assert codes(opened(alone(png(values)))) == []


def test_a_photo_is_no_mask(opened):
    noise = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)
    assert "over the limit of 1,000" in check(opened(alone(png(noise))))["message"][0]


def test_masks_without_their_images_are_refused(opened):
    with pytest.raises(DatasetError, match=r"b\.png looks like a mask"):
        opened({"images/a.png": PICTURE, "masks/b.png": MASK})


def test_folders_that_are_only_named_like_masks(folder):
    assert open_dataset(write(folder / "segmentation", alone(MASK))).format == "masks"
    assert open_dataset(write(folder / "labels", {"train/a.jpg": JPEG})).format == "images"
    faces = {"with_mask/a.jpg": JPEG, "without_mask/a.jpg": JPEG}
    assert open_dataset(write(folder / "faces", faces)).format == "images"


def test_shares_of_pixels(opened):
    shares = pixel_shares(opened(alone(MASK))).set_index("label")["pixels"].to_dict()
    assert shares == {"background": 1744, "plate": 720, "cup": 480, "void": 128}


@pytest.mark.parametrize("first", ["background", "road"])
def test_masks_are_written_as_they_were_read(opened, tmp_path, first):
    pack(opened(alone(MASK, {"classes.txt": f"{first}\ncup\nplate\n"})), tmp_path / "shards")
    export(open_dataset(tmp_path / "shards"), tmp_path / "out", "masks")
    assert np.array_equal(Image.open(tmp_path / "out/masks/a.png"), VALUES)
    assert (tmp_path / "out/classes.txt").read_text() == f"{first}\ncup\nplate\n"
    assert open_dataset(tmp_path / "out/data.yaml").format == "masks"


def test_polygons_are_filled_and_crowds_are_void(opened, tmp_path):
    data = opened(TREES["coco"])
    export(data, tmp_path / "out", "masks")
    assert np.array_equal(
        Image.open(tmp_path / "out/masks/a.png"), data.mask(0) + 255 * data.mask(1)
    )
    with pytest.raises(DatasetError, match="only boxes"):
        export(open_dataset(write(tmp_path / "boxes", TREES["yolo"])), tmp_path / "none", "masks")


def test_panoptic_files_yield_to_instances_and_need_no_telling_name(opened):
    tree = TREES["coco-panoptic"]
    document = tree["panoptic_val.json"]
    padded = {"images": document["images"], "note": "x" * 70_000} | document
    renamed = {"all.json": padded, "all/a.png": tree["panoptic_val/a.png"]}
    assert opened(tree | renamed, "all.json").format == "coco-panoptic"
    assert opened({"all.json": TREES["coco"]["labels.json"]}).format == "coco"

"""Tables of boxes, Open Images and Hugging Face's datasets."""

import json

import pyarrow.parquet as pq
import pytest

from inspector import check, export
from inspector.common.errors import DatasetError
from inspector.datasets import open_dataset
from tests.datasets.trees import (
    BOXES,
    PICTURE,
    TREES,
    codes,
    json_lines,
    messages,
    names_of,
    parquet,
    picture,
)

HEADER = "filename,class,xmin,ymin,xmax,ymax\n"
ROWS = "a.png,cup,4,6,24,30\na.png,plate,32,12,56,42\n"
SIZED = [[4, 6, 20, 24], [32, 12, 24, 30]]


@pytest.fixture
def table(opened):
    return lambda text, **options: opened({"t.csv": text, "images/a.png": PICTURE}, **options)


@pytest.mark.parametrize(
    "text",
    [
        (HEADER + ROWS).replace(",", ";"),
        (HEADER + ROWS).replace(",", "\t"),
        (HEADER + ROWS).replace(",", " | "),
        "sep=;\r\n" + (HEADER + ROWS).replace(",", ";"),
        "Boxes of 2024,,,,,\n,,,,,\n" + HEADER + ROWS + ",,,,,\n",
        HEADER + ROWS + "Total,,36,18,80,72\n",
        "My boxes\n\n" + HEADER.replace("\n", ",,\n") + ROWS,
        HEADER + ROWS.replace("\na", f"\n{HEADER}a"),
        "File Name,CLASS,X Min,Y Min,X Max,Y Max\n" + ROWS,
        '"filename", "class", "xmin", "ymin", "xmax", "ymax"\n' + ROWS.replace("cup", ' "cup"'),
        "," + HEADER + "0,a.png,cup,4.0,6,24,30\n1,a.png,plate,3.2e1,12,56,42\n",
        "ymax,xmax,ymin,xmin,label,image_id\n30,24,6,4,cup,a\n42,56,12,32,plate,a\n",
        "image,label,x,y,width,height\na.png,cup,4,6,20,24\na.png,plate,32,12,24,30\n",
        "image,label,x0,y0,x1,y1\n" + ROWS,
        "image,label,cx,cy,w,h\na.png,cup,14,18,20,24\na.png,plate,44,27,24,30\n",
        "image,label,x_center,y_center,w,h\na,cup,.21875,.375,.3125,.5\na,plate,.6875,.5625,.375,.625",
        HEADER[:-1] + ",width,height\na.png,cup,4,6,24,30,20,24\na.png,plate,32,12,56,42,24,30\n",
        'image,label,bbox\na,cup,"[4, 6, 24, 30]"\na,plate,"(32, 12, 56, 42)"\n',
        "image,label,bbox\na,cup,4 6 20 24\na,plate,32 12 24 30\n",
        f"image,boxes,labels\na,\"{SIZED}\",\"['cup', 'plate']\"\n",
        f'file_name,objects\na.png,"{ {"bbox": SIZED, "category": ["cup", "plate"]} }"\n',
        "C:\\me\\images\\a.png,4,6,24,30,cup\n\n\nimages/a.png,32,12,56,42,plate\n".replace(
            "images/", "C:\\me\\images\\"
        ),
        "a.png,4,6,24,30,cup,64,48\na.png,32,12,56,42,plate,64,48\n",
        "cup,4,6,20,24,a.png,64,48\nplate,32,12,24,30,a.png,64,48\n",
        "a.png,64,48,cup,4,6,24,30\na.png,64,48,plate,32,12,56,42\n",
    ],
)
def test_one_table_in_many_forms(table, text):
    data = table(text)
    assert (data.format, data.sizes.tolist(), codes(data)) == ("csv", [[64, 48]], [])
    assert (data.boxes.tolist(), data.objects["label"].tolist()) == (BOXES, ["cup", "plate"])


@pytest.mark.parametrize(
    ("cells", "box"),
    [
        ("4,5;6;24;30,25", [4.5, 6, 24, 30.25]),
        ("4,5;6,125;1.024;1 030,5", [4.5, 6.125, 1024, 1030.5]),
        ("4.5;6;1,024;1,030.5", [4.5, 6, 1024, 1030.5]),
    ],
)
def test_marks_in_numbers(table, cells, box):
    assert table(f"{HEADER.replace(',', ';')}a.png;cup;{cells}").boxes.tolist() == [box]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + 'a.png,cup,4,6,"1,024",30', "decimal comma or a mark for thousands"),
        (
            HEADER[:-1] + ",label\na.png,cup,4,6,24,30,mug",
            "both class and label could be the class",
        ),
        (HEADER[:-1] + ",x_min\na.png,cup,4,6,24,30,5", "both xmin and x_min"),
        (HEADER[:-1] + ",angle\na.png,cup,4,6,24,30,15", "column angle turns a box"),
        ("image,x1,y1,x2,y2,x3,y3,x4,y4\na.png,1,1,9,1,9,9,1,9", "corners of a shape"),
    ],
)
def test_a_doubt_is_named(table, text, cause):
    with pytest.raises(DatasetError, match=rf"t\.csv: .*{cause}"):
        table(text)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.png,cup,4,six,24,30", "is not a box"),
        ("a.png,cup,4,6", "is not a box"),
        ("a.png,,4,6,24,30", "no class"),
        ("a.png,cup,4,5,6,24,30", "more cells"),
        (",cup,4,6,24,30", "names no image"),
    ],
)
def test_a_bad_row_costs_only_itself(table, row, cause):
    data = table(f"Title\n{HEADER}\n{row}\n{ROWS}")
    (message,) = messages(data)
    assert (data.boxes.tolist(), "t.csv, row 4: " in message, cause in message) == (
        BOXES,
        True,
        True,
    )
    assert data.place(1).endswith("t.csv, row 6")


def test_other_columns_are_kept(opened):
    text = "image_id,id,class_name,class_id,x_min,y_min,x_max,y_max,rad_id,iscrowd,score,split\n"
    text += "7,11,plate,0,32,12,56,42,R9,1,0.5,valid\n7,12,cup,3,4,6,24,30,,0,0.25,valid\n"
    data = opened(
        {
            "t.csv": text + "8,,No finding,14,,,,,R2,,,train\n",
            "x/007.png": PICTURE,
            "x/8.png": PICTURE,
        }
    )
    assert (names_of(data), data.class_names) == (["x/007.png", "x/8.png"], ["plate", "cup"])
    assert data.images[["id", "split"]].to_numpy().tolist() == [[7, "val"], [8, "train"]]
    assert data.objects[["id", "crowd", "score"]].to_numpy().tolist() == [
        [11, True, 0.5],
        [12, False, 0.25],
    ]
    assert data.attributes["rad_id"].fillna("").tolist() == ["R9", ""]


def test_frames_of_a_video_with_their_boxes_in_one_cell(opened):
    boxes = [dict(zip(("x", "y", "width", "height"), box, strict=True)) for box in SIZED]
    text = f'video_id,video_frame,image_id,annotations\n0,0,0-0,[]\n1,0,1-0,"{boxes}"\n'
    data = opened({"train.csv": text} | {f"train_images/video_{n}/0.png": PICTURE for n in (0, 1)})
    assert (names_of(data), data.image_of.tolist()) == (["video_0/0.png", "video_1/0.png"], [1, 1])
    assert (data.boxes.tolist(), data.class_names) == (BOXES, ["object"])


def test_retinanets_list_numbers_the_classes(opened):
    tree = {"t.csv": "a.png,4,6,24,30,cup\n", "classes.csv": "plate,0\ncup,1\n", "a.png": PICTURE}
    assert opened(tree).class_names == ["plate", "cup"]


def test_the_tables_of_a_tensorflow_tutorial(opened):
    other = ROWS.replace("a.png", "b.png")
    tree = {"data/train_labels.csv": HEADER + ROWS, "data/test_labels.csv": HEADER + other}
    tree |= {
        "data/all.csv": HEADER + ROWS + other,
        "images/a.png": PICTURE,
        "images/b.png": PICTURE,
    }
    data = opened(tree)
    assert (data.images["split"].tolist(), len(data.boxes), codes(data)) == (
        ["test", "train"],
        4,
        ["unused-record"],
    )
    assert names_of(opened({}, "data/test_labels.csv")) == ["images/b.png"]
    with pytest.raises(DatasetError, match="label the same images"):
        opened({"data/train_old.csv": HEADER + ROWS})


def test_a_split_whose_table_has_no_rows(opened):
    tree = {"train/t.csv": HEADER + ROWS, "val/t.csv": HEADER}
    data = opened(tree | {"train/a.png": PICTURE, "val/b.png": PICTURE})
    assert data.images["split"].tolist() == ["train", "val"]


def test_another_splits_image_never_stands_in(opened):
    data = opened({"train.csv": HEADER + ROWS, "val.csv": HEADER + ROWS, "train/a.png": PICTURE})
    assert data.sizes.tolist() == [[64, 48], [0, 0]]


def test_a_name_that_two_folders_hold_is_an_error(opened):
    data = opened({"t.csv": HEADER + ROWS, "one/a.png": PICTURE, "two/a.png": PICTURE})
    assert (codes(data), data.unparsed[0]) == (["ambiguous-image"], True)


def test_open_images_reads_the_part_that_is_here(opened):
    tree = TREES["open-images"]
    data = opened(tree | {"boxes.csv": tree["boxes.csv"] + "b,/m/03,0,1,0,1,0\n"})
    assert (len(data), data.class_names, codes(data)) == (1, ["cup", "plate"], ["unused-record"])


def embedded(objects, name="a.png", **columns):
    return {"image": {"bytes": PICTURE, "path": name}, "objects": objects} | columns


@pytest.mark.parametrize(
    "row",
    [
        embedded({"bbox": SIZED, "category": ["cup", "plate"]}),
        embedded({"bbox": BOXES, "category_id": [0, 1]}, None),
        embedded(
            [{"bbox": SIZED[0], "label": 0}, {"bbox": SIZED[1], "label": 1}], width=64, height=48
        ),
        embedded(
            {"bbox": [[0.0625, 0.125, 0.375, 0.625], [0.5, 0.25, 0.875, 0.875]], "label": [0, 1]}
        ),
        {"image": {"bytes": PICTURE, "path": None}, "bboxes": SIZED, "labels": ["cup", "plate"]},
    ],
)
def test_parquet_in_many_forms(opened, folder, row):
    features = {"objects": {"feature": {"category": {"names": ["cup", "plate"]}}}}
    data = opened(
        {"default/validation/0000.parquet": parquet([row] * 3, features, row_group_size=2)}
    )
    assert (data.boxes.tolist(), data.class_names, codes(data)) == (BOXES * 3, ["cup", "plate"], [])
    assert (data.images["split"][0], data.images["path"].is_unique) == ("val", True)
    assert data.image_bytes(2) == PICTURE
    export(data, folder.parent / "out", "yolo")
    again = open_dataset(folder.parent / "out")
    assert (len(again.boxes), again.read_image(0).shape) == (6, (48, 64, 3))


def test_parquet_with_sizes_opens_without_its_pictures(opened, folder):
    rows = [embedded({"bbox": SIZED, "category": [0, 1]}, width=64, height=48)]
    content = bytearray(parquet(rows))
    chunk = (
        pq.read_metadata(
            opened({"a.parquet": bytes(content)}).tables.images["label_file"][0].as_py()
        )
        .row_group(0)
        .column(0)
    )
    assert chunk.path_in_schema == "image.bytes"
    content[4 : 4 + chunk.total_compressed_size] = b"\xff" * chunk.total_compressed_size
    data = opened({"a.parquet": bytes(content)})
    assert (data.boxes.tolist(), "unreadable-image" in set(check(data)["code"])) == (BOXES, True)


@pytest.mark.parametrize(
    ("objects", "box", "findings"),
    [
        ({}, [4, 6, 28, 36], ["ambiguous-boxes"]),
        ({"area": [480]}, [4, 6, 24, 30], []),
        ({"area": [700]}, [4, 6, 28, 36], []),
    ],
)
def test_a_box_that_fits_either_way(opened, objects, box, findings):
    record = {"file_name": "a.png", "objects": {"bbox": BOXES[:1], "category": [0]} | objects}
    data = opened({"metadata.jsonl": json_lines(record), "a.png": PICTURE})
    assert (data.boxes.tolist(), codes(data)) == ([box], findings)
    settled = json.dumps(record).replace("bbox", "bbox_xyxy")
    data = opened({"metadata.jsonl": settled})
    assert (data.boxes.tolist(), codes(data)) == (BOXES[:1], [])


def test_metadata_above_the_folders_with_shapes_and_attributes(opened):
    objects = {"bbox": SIZED, "category": [0, 1], "id": [5, 6], "pose": ["up", None]}
    objects["segmentation"] = [[[4, 6, 24, 6, 24, 30]], []]
    records = [
        {"file_name": "train/a.png", "objects": objects, "camera": "left"},
        {"file_name": "test/a.png", "objects": {"bbox": SIZED, "category": [0]}},
    ]
    data = opened(
        {
            "metadata.jsonl": json_lines(*records),
            "train/a.png": PICTURE,
            "test/a.png": picture(size=(9, 9)),
        }
    )
    assert (data.images["split"].tolist(), data.unparsed.tolist()) == (
        ["train", "test"],
        [False, True],
    )
    assert data.objects[["id", "kind"]].to_numpy().tolist() == [[5, "polygon"], [6, "box"]]
    assert (data.attributes["pose"][0], "differ in length" in messages(data)[0]) == ("up", True)


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        (
            {"a.parquet": parquet([{"image": {"bytes": PICTURE, "path": ""}, "label": 1}])},
            "none of its columns holds boxes",
        ),
        ({"a.parquet": b"PAR1 and no more"}, "cut off or damaged"),
        (dict.fromkeys(("full/train-0.parquet", "mini/train-0.parquet"), b""), "same split"),
    ],
)
def test_parquet_that_is_refused(opened, tree, cause):
    with pytest.raises(DatasetError, match=cause):
        opened(tree)

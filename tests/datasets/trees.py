"""Tiny datasets as {path: content}: one for each format, all showing the same two boxes."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

BOXES = [[4, 6, 24, 30], [32, 12, 56, 42]]


def picture(format="PNG", size=(64, 48), **options):
    stream = io.BytesIO()
    Image.new("RGB", size, (200, 100, 50)).save(stream, format, **options)
    return stream.getvalue()


def png(array):
    stream = io.BytesIO()
    Image.fromarray(array).save(stream, "PNG")
    return stream.getvalue()


def write(folder, tree):
    for name, content in tree.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict | list):
            content = json.dumps(content, ensure_ascii=False)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def coco(annotations=None, images=None, categories=None):
    """A COCO document. Annotations need give only what differs from a plain one."""
    plain = {"image_id": 1, "category_id": 1, "bbox": [4, 6, 20, 24]}
    return {
        "images": images or [{"id": 1, "file_name": "a.png", "width": 64, "height": 48}],
        "annotations": [
            {"id": n} | plain | fields for n, fields in enumerate(annotations or [{}], 1)
        ],
        "categories": categories or [{"id": 1, "name": "cup"}, {"id": 2, "name": "plate"}],
    }


def voc(*objects, filename="a.png"):
    tags = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    body = "".join(
        f"<object><name>{name}</name><bndbox>{tags.format(*box)}</bndbox></object>\n"
        for name, *box in objects
    )
    size = "<size><width>64</width><height>48</height></size>"
    return f"<annotation>\n<filename>{filename}</filename>{size}\n{body}</annotation>\n"


def labelme(*shapes, **keys):
    shapes = [{"label": "cup"} | shape for shape in shapes]
    return {"shapes": shapes, "imagePath": "a.png", "imageWidth": 64, "imageHeight": 48} | keys


def cvat(shapes, image='name="a.png"'):
    return (
        f'<annotations>\n<image {image} width="64" height="48">\n{shapes}\n</image></annotations>'
    )


def parquet(rows, features=None, **options):
    """A Parquet file of these records, with Hugging Face's description of its columns."""
    table = pa.Table.from_pylist(rows)
    described = {"huggingface": json.dumps({"info": {"features": features}})} if features else None
    pq.write_table(table.replace_schema_metadata(described), stream := io.BytesIO(), **options)
    return stream.getvalue()


def json_lines(*records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def task(*results, image="/data/upload/1/0d9c41f7-a.png", **annotation):
    """A task of Label Studio. A result is its `value`, or a pair of that and its other keys."""
    pairs = (result if isinstance(result, tuple) else (result, {}) for result in results)
    plain = {"from_name": "label", "original_width": 64, "original_height": 48}
    results = [
        {"id": f"r{n}", "value": value} | plain | keys for n, (value, keys) in enumerate(pairs)
    ]
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": results} | annotation]}


def _curved(x1, y1, x2, y2):
    across = np.linspace(0, x2 - x1, 7).round().astype(int).tolist()
    offsets = [(x, 0) for x in across] + [(x, y2 - y1) for x in reversed(across)]
    return ",".join(map(str, [x1, y1, x2, y2, *np.ravel(offsets)]))


def _lanes():
    lanes = np.zeros((48, 64), np.uint8)
    lanes[6:30, 4:24], lanes[12:42, 32:56] = 20, 70
    return lanes


PICTURE = picture()
LANES = _lanes()
YOLO_ROWS = "0 0.21875 0.375 0.3125 0.5\n1 0.6875 0.5625 0.375 0.625\n"
CUP_PERCENT = {"x": 6.25, "y": 12.5, "width": 31.25, "height": 50, "rectanglelabels": ["cup"]}
PLATE_PERCENT = {"x": 50, "y": 25, "width": 37.5, "height": 62.5, "rectanglelabels": ["plate"]}
RLE = {"size": [48, 64], "counts": [1548, *[30, 18] * 23, 30, 390]}

# In each, the first file is the one that holds the labels.
TREES = {
    "coco": {
        "labels.json": coco(
            [
                {"segmentation": [[4, 6, 24, 6, 24, 30]], "area": 240},
                {"category_id": 2, "bbox": [32, 12, 24, 30], "segmentation": RLE, "iscrowd": 1},
            ]
        ),
        "images/a.png": PICTURE,
    },
    "yolo": {
        "labels/train/a.txt": YOLO_ROWS,
        "data.yaml": "path: .\ntrain: images/train\nnames:\n  0: cup\n  1: plate\n",
        "images/train/a.png": PICTURE,
    },
    "voc": {
        "Annotations/a.xml": voc(("cup", 5, 7, 24, 30), ("plate", 33, 13, 56, 42)),
        "ImageSets/Main/train.txt": "a\n",
        "JPEGImages/a.png": PICTURE,
    },
    "labelme": {
        "a.json": labelme(
            {"shape_type": "rectangle", "points": [[4, 6], [24, 30]]},
            {"shape_type": "polygon", "points": [[32, 12], [56, 12], [56, 42]], "label": "plate"},
        ),
        "a.png": PICTURE,
    },
    "cvat": {
        "annotations.xml": cvat(
            '<mask label="cup" left="4" top="6" width="20" height="24" rle="0, 480"/>\n'
            '<polygon label="plate" points="32,12;56,12;56,42"/>'
        ),
        "images/a.png": PICTURE,
    },
    "icdar": {
        "gt/gt_a.txt": "4,6,24,6,24,30,4,30,Café\n32,12,56,12,56,42,32,42,###\n",
        "images/a.png": PICTURE,
    },
    "ctw1500": {
        "text_label_curve/a.txt": "".join(f"{_curved(*box)}\n" for box in BOXES),
        "text_image/a.png": PICTURE,
    },
    "totaltext": {
        "gts/poly_gt_a.txt": (
            "x: [[ 4 24 24]], y: [[ 6  6 30]], ornt: [u'h'], transcriptions: [u'open']\n"
            "x: [[32 56 56]], y: [[12 12 42]], ornt: [u'#'], transcriptions: [u'#']\n"
        ),
        "images/a.png": PICTURE,
    },
    "dota": {
        "labelTxt/a.txt": "gsd:0.2\n4 6 24 6 24 30 4 30 ship 0\n32 12 56 12 56 42 32 42 plane 1\n",
        "images/a.png": PICTURE,
    },
    "tusimple": {
        "label_data.json": json.dumps(
            {
                "lanes": [[4, -2, 24, -2], [-2, 32, -2, 56]],
                "h_samples": [6, 12, 30, 42],
                "raw_file": "clips/a.png",
            }
        )
        + "\n",
        "clips/a.png": PICTURE,
    },
    "masks": {
        "masks/a.png": png(LANES),
        "classes.txt": "0: bg\n20: cup\n70: plate",
        "images/a.png": PICTURE,
    },
    "coco-panoptic": {
        "panoptic_val.json": coco()
        | {
            "annotations": [
                {
                    "image_id": 1,
                    "file_name": "a.png",
                    "segments_info": [
                        {"id": 20 * 256, "category_id": 1},
                        {"id": 70 * 256, "category_id": 2},
                    ],
                }
            ]
        },
        "panoptic_val/a.png": png(np.dstack([LANES * 0, LANES, LANES * 0])),
        "val/a.png": PICTURE,
    },
    "mot": {
        "gt/gt.txt": "1,1,5,7,20,24,1,1,1\n1,2,33,13,24,30,0,3,0.5\n",
        "seqinfo.ini": "[Sequence]\nimDir=img1\nimWidth=64\nimHeight=48\nimExt=.png\n",
        "img1/a.png": PICTURE,
    },
    "visdrone": {
        "annotations/a.txt": "4,6,20,24,1,4,0,0\n32,12,24,30,0,0,0,0\n",
        "images/a.png": PICTURE,
    },
    "culane": {"clip/a.lines.txt": "4 6 24 30 \n32 12 56 42 \n", "clip/a.png": PICTURE},
    "paddleocr": {
        "Label.txt": 'set/a.png\t[{"transcription": "Café", "points": [[4, 6], [24, 6], [24, 30]]},'
        ' {"transcription": "###", "points": [[32, 12], [56, 12], [56, 42]]}]\n',
        "a.png": PICTURE,
    },
    "boxlist": {"train.txt": "images/a.png 4,6,24,30,0 32,12,56,42,1\n", "images/a.png": PICTURE},
    "lanelist": {
        "train.txt": "image/a.png binary/a.png instance/a.png\n",
        "image/a.png": PICTURE,
        "binary/a.png": png((LANES > 0) * np.uint8(255)),
        "instance/a.png": png(LANES),
    },
    "textlist": {
        "labels/a.txt": "0;4;6;24;6;24;30;4;30;open\n1;32;12;56;12;56;42;32;42;###\n",
        "train.txt": "images/a.png,labels/a.txt\n",
        "images/a.png": PICTURE,
    },
    "csv": {
        "boxes.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
        "a.png,64,48,cup,4,6,24,30\na.png,64,48,plate,32,12,56,42\n",
        "images/a.png": PICTURE,
    },
    "open-images": {
        "boxes.csv": "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n"
        "a,/m/01,0.0625,0.375,0.125,0.625,0\na,/m/02,0.5,0.875,0.25,0.875,1\n",
        "class-descriptions.csv": "/m/01,cup\n/m/02,plate\n",
        "images/a.png": PICTURE,
    },
    "label-studio": {"tasks.json": [task(CUP_PERCENT, PLATE_PERCENT)], "images/a.png": PICTURE},
    "huggingface": {
        "metadata.jsonl": json_lines(
            {
                "file_name": "a.png",
                "objects": {
                    "bbox": [[4, 6, 20, 24], [32, 12, 24, 30]],
                    "category": ["cup", "plate"],
                },
            }
        ),
        "a.png": PICTURE,
    },
    "via": {
        "regions.json": {
            "a.png99": {
                "filename": "a.png",
                "regions": [
                    {
                        "shape_attributes": {
                            "name": "rect",
                            "x": 4,
                            "y": 6,
                            "width": 20,
                            "height": 24,
                        },
                        "region_attributes": {"kind": "cup"},
                    },
                    {
                        "shape_attributes": {
                            "name": "polygon",
                            "all_points_x": [32, 56, 56],
                            "all_points_y": [12, 12, 42],
                        },
                        "region_attributes": {"kind": "plate"},
                    },
                ],
            }
        },
        "a.png": PICTURE,
    },
    "cityscapes": {
        "gtFine/a_gtFine_polygons.json": {
            "imgHeight": 48,
            "imgWidth": 64,
            "objects": [
                {"label": "cup", "polygon": [[4, 6], [24, 6], [24, 30]]},
                {"label": "plategroup", "polygon": [[32, 12], [56, 12], [56, 42]]},
            ],
        },
        "leftImg8bit/a_leftImg8bit.png": PICTURE,
    },
    "kitti": {
        "label_2/a.txt": "Car 0 1 -1.4 4 6 24 30 1.5 1.6 3.9 2.1 1.6 18.4 -1.3\n"
        "DontCare -1 -1 -10 32 12 56 42 -1 -1 -1 -1000 -1000 -1000 -10\n",
        "image_2/a.png": PICTURE,
    },
    "bdd100k": {
        "labels/frames.json": [
            {
                "name": "a.png",
                "labels": [
                    {"id": "7", "category": "cup", "box2d": {"x1": 4, "y1": 6, "x2": 23, "y2": 29}},
                    {
                        "category": "lane",
                        "poly2d": [{"vertices": [[32, 12], [56, 42]], "types": "LL"}],
                    },
                ],
            }
        ],
        "images/100k/a.png": PICTURE,
    },
    "widerface": {
        "wider_face_split/train_gt.txt": "0--Fair/a.png\n2\n"
        "4 6 20 24 0 0 0 0 0 0 \n32 12 24 30 2 0 0 1 0 0 \n",
        "WIDER_train/images/0--Fair/a.png": PICTURE,
    },
    "ndjson": {
        "set.ndjson": json_lines(
            {"type": "dataset", "path": ".", "class_names": {"0": "cup", "1": "plate"}},
            {
                "file": "a.png",
                "split": "train",
                "annotations": {
                    "boxes": [list(map(json.loads, row.split())) for row in YOLO_ROWS.splitlines()]
                },
            },
        ),
        "images/train/a.png": PICTURE,
    },
    "createml": {
        "annotations.json": [
            {
                "image": "a.png",
                "annotations": [
                    {"label": "cup", "coordinates": {"x": 14, "y": 18, "width": 20, "height": 24}},
                    {
                        "label": "plate",
                        "coordinates": {"x": 44, "y": 27, "width": 24, "height": 30},
                    },
                ],
            }
        ],
        "a.png": PICTURE,
    },
    "sagemaker": {
        "output.manifest": json_lines(
            {
                "source-ref": "s3://bucket/input/a.png",
                "job": {
                    "image_size": [{"width": 64, "height": 48}],
                    "annotations": [
                        {"class_id": 0, "left": 4, "top": 6, "width": 20, "height": 24},
                        {"class_id": 1, "left": 32, "top": 12, "width": 24, "height": 30},
                    ],
                },
                "job-metadata": {"class-map": {"0": "cup", "1": "plate"}},
            }
        ),
        "input/a.png": PICTURE,
    },
    "supervisely": {
        "ds/ann/a.png.json": {
            "size": {"height": 48, "width": 64},
            "objects": [
                {
                    "classTitle": "cup",
                    "geometryType": "rectangle",
                    "points": {"exterior": [[4, 6], [23, 29]]},
                },
                {"classTitle": "plate", "points": {"exterior": [[32, 12], [56, 12], [56, 42]]}},
            ],
        },
        "meta.json": {"classes": [{"title": "cup"}, {"title": "plate", "shape": "polygon"}]},
        "ds/img/a.png": PICTURE,
    },
    "named-boxes": {"Label/a.txt": "tea cup 4 6 24 30\nplate 32 12 56 42\n", "a.png": PICTURE},
}


def as_bytes(content):
    if isinstance(content, dict | list):
        content = json.dumps(content, indent=1)
    return content.encode() if isinstance(content, str) else content


def names_of(data):
    """Each image's last two path parts."""
    return ["/".join(path.replace("\\", "/").split("/")[-2:]) for path in data.images["path"]]


def codes(data):
    """Of what reading left out or doubted."""
    return data.tables.findings["code"].to_pylist()


def messages(data):
    return data.tables.findings["message"].to_pylist()

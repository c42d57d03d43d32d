"""Edits name their objects by what they are, and apply wherever a dataset is opened."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from inspector import Pipeline, check, diff, export, open_dataset
from inspector.checks.after_edits import findings_after_edits
from inspector.common.errors import DatasetError
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import Edit, EditFile
from inspector.datasets.editing.places import beside
from inspector.datasets.editing.targets import image_targets, object_targets, placed
from inspector.datasets.identity import was_read_from
from inspector.datasets.read.fastjson import JsonStream
from inspector.links import link
from tests.datasets.trees import PICTURE, TREES, coco, codes, messages, write

CUP, PLATE = {"colour": "red"}, {"category_id": 2, "bbox": [32, 12, 24, 30]}


@pytest.fixture
def edit(opened, folder):
    """Opens a tree, and gives a function that records an edit of the rows now in view."""

    def start(tree):
        editor = Editor(opened(tree), EditFile(beside(folder)))

        def record(do, *rows, to=None, corners=None, **values):
            name = image_targets if do in ("drop", "add") else object_targets
            targets = name(editor.current(), rows)
            targets = [placed(target, to, corners) for target in targets] if to else targets
            editor.record(Edit(do, on=tuple(targets), **values))
            return editor.current()

        record.editor = editor
        return record

    return start


@pytest.fixture
def reopened(opened, folder):
    return lambda tree=None, **options: opened(tree or {}, edits=beside(folder), **options)


def labelled(*annotations):
    return {"a.json": coco(list(annotations)), "a.png": PICTURE}


def test_each_kind_of_edit_reaches_an_export_and_the_rest_stays(edit, reopened, folder, tmp_path):
    record = edit(labelled(CUP, PLATE, PLATE | {"bbox": [1, 1, 2, 2]}))
    source = (folder / "a.json").read_bytes()
    record("delete", 2)
    record("relabel", 0, label="mug")
    record("move", 0, to=(5, 6, 25, 31))
    record("flag", 1, crowd=True)
    record(
        "add", 0, label="cup", to=(12, 4, 36, 28), corners=[[20, 4], [36, 20], [28, 28], [12, 12]]
    )
    record("rename", was="plate", label="dish")
    export(pickle.loads(pickle.dumps(reopened())), tmp_path / "out")
    data = open_dataset(tmp_path / "out")
    assert data.objects[["label", "x1", "crowd", "area", "id", "kind"]].to_numpy().tolist() == [
        ["mug", 5, False, 500, 1, "box"],
        ["dish", 32, True, 720, 2, "box"],
        ["cup", 12, False, 256, 3, "rotated"],
    ]
    assert (data.class_names, data.attributes["colour"][0]) == (["cup", "dish", "mug"], "red")
    assert (folder / "a.json").read_bytes() == source


def test_the_file_is_gone_through_once_however_many_edits_follow(edit, monkeypatch):
    record, passes, spans = edit(TREES["coco"]), [], JsonStream.spans
    monkeypatch.setattr(JsonStream, "spans", lambda self: passes.append(1) or spans(self))
    for flag in True, False, True:
        assert len(record("flag", 0, crowd=flag).attributes)
    assert len(passes) == 2  # its images, and its annotations


def test_a_merged_class_is_gone_from_an_export(edit, tmp_path):
    export(edit(labelled(CUP, PLATE))("rename", was="cup", label="plate"), tmp_path / "out")
    written = json.loads((tmp_path / "out/annotations.json").read_text())
    assert written["categories"] == [{"id": 2, "name": "plate"}]
    assert [annotation["category_id"] for annotation in written["annotations"]] == [2, 2]


@pytest.mark.parametrize(
    ("do", "values", "classes"),
    [
        ("relabel", {"label": "cup"}, 2),
        ("rename", {"was": "7", "label": "cup"}, 2),
        ("rename", {"was": "7", "label": "fork"}, 3),
    ],
)
def test_a_stray_class_can_be_mended(edit, do, values, classes):
    data = edit(labelled({"category_id": 7}))(do, *[0] * (do == "relabel"), **values)
    assert (data.num_classes, len(data.class_names), codes(data)) == (classes, classes, [])


@pytest.mark.parametrize(
    ("now", "left", "stale"),
    [
        ([PLATE, {"bbox": [1, 1, 5, 5]}, CUP | {"id": 9}], [32, 1], False),
        ([PLATE | {"id": 1}], [32], True),
        ([CUP | {"bbox": [5, 6, 20, 24]}], [5], True),
        ([CUP | {"category_id": 2}], [4], True),
        ([CUP, CUP], [4, 4], True),
    ],
    ids=["reordered", "gone", "moved", "relabelled", "doubled"],
)
def test_after_the_source_changes_an_edit_finds_its_object_or_is_stale(
    edit, reopened, now, left, stale
):
    edit(labelled(CUP, PLATE))("delete", 0)
    data = reopened(labelled(*now))
    assert (data.boxes[:, 0].tolist(), codes(data)) == (left, ["stale-edit"] * stale)
    assert all("line 2: cannot delete the 'cup'" in message for message in messages(data))


def test_of_two_twins_the_last_one_is_never_deleted(edit, reopened):
    assert edit(labelled(CUP, CUP))("delete", 0).objects["id"].tolist() == [2]
    data = reopened(labelled(CUP))
    assert (len(data.boxes), codes(data)) == (1, ["stale-edit"])


def test_objects_of_one_box_are_told_apart_by_the_rest(edit, reopened):
    blue = {"colour": "blue"}
    edit(labelled(CUP, blue))("delete", 0)
    assert reopened(labelled(blue, CUP)).attributes["colour"].tolist() == ["blue"]


@pytest.mark.parametrize(("row", "left"), [(0, []), (1, []), (2, ["duplicate-id"])])
def test_deleting_either_object_mends_a_repeated_id(edit, row, left):
    assert (
        codes(edit(labelled(CUP, PLATE | {"id": 1}, {"bbox": [1, 1, 5, 5]}))("delete", row)) == left
    )


def test_one_decision_may_name_both_twins(edit):
    assert len(edit(labelled(CUP, CUP, PLATE))("delete", 0, 1).boxes) == 1


def test_names_restart_in_each_split_and_the_folder_may_move(edit, reopened, folder):
    val = {name.replace("/train/", "/val/"): content for name, content in TREES["yolo"].items()}
    edit(TREES["yolo"] | val | {"data.yaml": "train: images/train\nval: images/val\nnc: 2"})(
        "delete", 2
    )
    assert [len(reopened(split=split).boxes) for split in ("train", "val")] == [2, 1]
    assert codes(reopened(split="train")) == []
    file, moved = beside(folder), folder.rename(folder.with_name("moved"))
    assert open_dataset(moved / "data.yaml", edits=file).image_of.tolist() == [0, 0, 1]


def test_what_is_called_fine_is_not_found_again(edit, reopened):
    record = edit(labelled({"bbox": [50, 6, 20, 24]}, PLATE | {"bbox": [60, 6, 20, 1]}))
    record("fine", 1, code="tiny-box")
    record("fine", 0)
    assert check(reopened())[["code", "object"]].to_numpy().tolist() == [["out-of-bounds", 1]]
    assert check(reopened().select(objects=[1]))["code"].tolist() == [
        "out-of-bounds",
        "unused-class",
    ]


def test_two_editors_lose_none_of_each_others_decisions(edit, folder):
    one = edit(labelled(*({"bbox": [n, 1, 5, 5]} for n in range(20)))).editor
    editors = [one, Editor(one.source, EditFile(beside(folder)))]
    edits = [Edit("delete", on=(target,)) for target in object_targets(one.source, range(20))]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda n: editors[n % 2].record(edits[n]), range(20)))
    editors[1].remove(edits[4])
    assert one.current().boxes[:, 0].tolist() == [4]
    with pytest.raises(DatasetError, match="changed meanwhile"):
        one.record(edits[5])
    assert (len(one.current().edited.edits), one.current().edited.stale) == (19, ())


def test_a_failed_write_changes_nothing(edit, monkeypatch):
    record = edit(labelled(CUP, PLATE))
    record("delete", 0)

    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(DatasetError, match="No space"):
        patch.setattr("pathlib.Path.replace", full)
        record("delete", 0)
    assert record.editor.current().boxes[:, 0].tolist() == [32]


HEADER = '{"inspector_edits": 1}\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"images": []}', "is not a file of edits"),
        ('{"inspector_edits": 3}', "version 3"),
        (HEADER + '{"do": "erase"}', "line 2.*erase"),
        (HEADER + '\n{"do": "relabel"}', 'line 3.*needs "label"'),
        (HEADER + '{"do": "delete", "on": [{"image": "a.png"}]}', "both of"),
        (
            HEADER
            + '{"do": "add", "label": "a", "on": [{"image": "a.png", "to": [1e99, 1, 1, 1]}]}',
            "line 2",
        ),
        (HEADER + "[" * 100_000, "line 2"),
        (None, "does not exist"),
        (HEADER + '{"do": "rename", "was": "cup", "label": "Weiß"}', "not UTF-8"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_by_its_cause(reopened, folder, text, cause):
    if text:
        beside(folder).write_text(text, encoding="cp1252")
    with pytest.raises(DatasetError, match=cause):
        reopened(labelled(CUP))


def test_a_file_that_was_typed_on_windows_inside_the_dataset(opened, folder):
    line = '{"do": "delete", "on": [{"image": "A.png", "label": "cup", "box": [4, 6, 24, 30]}]}'
    file = write(
        folder, {"my.edits.jsonl": f"{HEADER}{line}\n\n".replace("\n", "\r\n").encode("utf-16")}
    )
    data = opened(labelled(CUP, PLATE), edits=file / "my.edits.jsonl")
    assert (len(data.boxes), was_read_from(data, file / "my.edits.jsonl")) == (1, True)
    assert "label_edits=" in link(Pipeline(data, "ssd300"), "loader")


def test_nothing_outside_the_root_is_read_or_written(edit, reopened, folder):
    editor = edit(labelled(CUP)).editor
    with pytest.raises(DatasetError, match="outside"):
        reopened(root=folder)
    with pytest.raises(DatasetError, match="outside"):
        Editor(editor.source, EditFile(beside(folder), folder)).record(Edit("rename", "a", "cup"))
    assert list(folder.parent.iterdir()) == [folder]


@pytest.fixture(scope="module")
def defects(samples):
    data = open_dataset(samples / "defects")
    return data, check(data, pixels=False)


@settings(max_examples=10, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.lists(st.tuples(st.integers(0, 7), st.integers(0, 999)), min_size=1, max_size=6))
def test_carried_findings_are_those_of_a_new_check(defects, tmp_path_factory, steps):
    source, findings = defects
    editor = Editor(source, EditFile(tmp_path_factory.mktemp("edits") / "a.jsonl"))
    for action, number in steps:
        data = editor.current()
        cases = findings_after_edits(editor.current(), findings).dropna(subset="image")
        case = cases.iloc[number % len(cases)]
        row = number % len(data.boxes) if pd.isna(case["object"]) else case["object"]
        (target,), image = object_targets(data, [row]), tuple(image_targets(data, [case["image"]]))
        choices = [
            Edit("delete", on=(target,)),
            Edit("relabel", data.class_names[number % len(data.class_names)], on=(target,)),
            Edit("flag", crowd=True, on=(target,)),
            Edit("move", on=(placed(target, np.add(target.box, number % 300)),)),
            Edit("add", target.label, on=(placed(image[0], target.box),)),
            Edit("drop", on=image),
            Edit("fine", code=case["code"], on=(target,)),
            Edit("rename", data.class_names[0], target.label),
        ]
        editor.record(choices[action])
    edited = editor.current()
    carried, anew = findings_after_edits(edited, findings), check(edited, pixels=False)
    exact = [
        findings[~findings["code"].str.endswith("outlier")].reset_index(drop=True)
        for findings in (carried, anew)
    ]
    pd.testing.assert_frame_equal(*exact)
    assert diff(edited, open_dataset(**edited.opened_with)).empty


def test_when_the_first_of_three_copies_is_dropped_the_others_still_repeat(edit):
    images = [{"id": n, "file_name": f"{n}.png", "width": 64, "height": 48} for n in (1, 2, 3)]
    record = edit({"a.json": coco(images=images)} | {f"{n}.png": PICTURE for n in (1, 2, 3)})
    data, columns = record("drop", 0), ["code", "image", "other"]
    carried = findings_after_edits(data, check(record.editor.source))
    pd.testing.assert_frame_equal(carried[columns], check(data)[columns])
    assert carried["code"][0] == "duplicate-image"


def test_a_mended_yolo_fault_is_gone_from_checks_coverage_and_the_export(edit, tmp_path):
    rows = "0 0.5 0.5 0.2 0.2\n1 1.2 0.5 0.2 0.2\n"
    record = edit(TREES["yolo"] | {"labels/train/a.txt": rows})
    findings = check(record.editor.source)
    assert "skipped-by-ultralytics" in set(findings["code"])
    data = record("delete", 1)
    export(data, tmp_path / "out", None)
    for table in (
        findings_after_edits(data, findings),
        check(data),
        check(open_dataset(tmp_path / "out")),
    ):
        assert "skipped-by-ultralytics" not in set(table["code"])
    assert Pipeline(data, "yolo11").subset.served.tolist() == [0]

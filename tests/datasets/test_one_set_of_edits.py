"""A dataset has one set of edits under any name, and no decision in it depends on another."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import export, open_dataset
from inspector.cli import main
from inspector.common.errors import DatasetError
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import Edit, EditFile
from inspector.datasets.editing.places import beside, places_of
from inspector.datasets.editing.targets import (
    image_targets,
    object_targets,
    placed,
    with_first_names,
)
from inspector.structures.masks import encode_rle
from tests.datasets.trees import PICTURE, TREES, coco, write

FIXTURE = Path(__file__).parent.parent / "fixtures" / "edits-v1"
ROWS = "0 0.2 0.3 0.2 0.2\n1 0.7 0.6 0.2 0.2\n"
YOLO = {"data.yaml": "train: images/train\nval: images/val\nnames: [cup, plate]"}
for split in "train", "val":
    YOLO |= {f"images/{split}/a.png": PICTURE, f"labels/{split}/a.txt": ROWS}


def editor_for(path):
    """As the app makes one: on the file that the dataset's next edit goes to."""
    data = open_dataset(path)
    return Editor(data, EditFile(places_of(data).for_new_edits()))


def decide(editor, do, *rows, to=None, **values):
    data = editor.current()
    targets = (image_targets if do in ("drop", "add") else object_targets)(data, rows)
    targets = [placed(target, to) for target in targets] if to else targets
    editor.record(edit := with_first_names(Edit(do, on=tuple(targets), **values), data))
    return edit


def with_saved_edits(path):
    return open_dataset(path, edits=places_of(open_dataset(path)).with_edits())


def rows_of(data):
    return data.objects[["image", "label", "x1", "y2", "crowd"]].to_numpy().tolist()


def version_1(file, *lines):
    file.write_text("\n".join(map(json.dumps, [{"inspector_edits": 1}, *lines])))


@pytest.fixture
def names(folder):
    """Four paths of one YOLO set."""
    write(folder, YOLO)
    run = write(
        folder.parent / "runs" / "train", {"args.yaml": f"task: detect\ndata: {folder}/data.yaml"}
    )
    (link := folder.parent.parent / "link").symlink_to(folder)
    return [folder, folder / "data.yaml", run, link]


@pytest.mark.parametrize("format", TREES)
@pytest.mark.parametrize("first", range(3))
def test_in_every_format_an_edit_under_one_name_is_found_under_the_others(folder, format, first):
    data = open_dataset(write(folder, TREES[format]))
    (link := folder.parent.parent / "link").symlink_to(folder)
    label_file = data.tables.images["label_file"][0].as_py()
    paths = [folder, link, link / Path(label_file).relative_to(folder)]
    try:
        if not np.array_equal(open_dataset(paths[2]).boxes, data.boxes):
            paths[2] = folder
    except DatasetError:  # such as a mask, which cannot be opened alone
        paths[2] = folder
    decide(editor_for(paths[first]), "delete", 0)
    assert [len(with_saved_edits(path).boxes) for path in paths] == [len(data.boxes) - 1] * 3


@pytest.mark.parametrize("first", range(4))
def test_a_folder_its_settings_a_run_and_a_symlink_write_one_file(names, first):
    for path in *names[first:], *names[:first]:
        decide(editor_for(path), "delete", 0)
    assert list(names[0].parent.parent.rglob("*.edits.jsonl")) == [beside(names[0])]
    assert [len(with_saved_edits(path).boxes) for path in names] == [0] * 4


def test_a_command_names_the_edits_and_following_it_applies_them(names, tmp_path, capsys):
    decide(editor_for(names[0]), "delete", 0)
    for number, path in enumerate(names):
        with pytest.raises(SystemExit):
            main(["convert", str(path), "--output", str(tmp_path / f"plain-{number}")])
        option = capsys.readouterr().err.partition(" use ")[2].split()
        with pytest.raises(SystemExit):
            main(["convert", str(path), *option, "--output", str(tmp_path / str(number))])
        assert "not applied" not in capsys.readouterr().err
        assert len(open_dataset(tmp_path / str(number)).boxes) == 3


def test_a_part_shares_the_edits_of_the_whole(folder):
    for split in "train", "valid":
        write(
            folder,
            {f"{split}/labels.json": coco([{}, {"category_id": 2}]), f"{split}/a.png": PICTURE},
        )
    decide(editor_for(folder / "valid"), "delete", 0)
    decide(editor_for(folder), "delete", 1)
    parts = [with_saved_edits(folder / name) for name in ("train", "valid/labels.json", "")]
    assert [part.objects["label"].tolist() for part in parts] == [
        ["cup"],
        ["plate"],
        ["cup", "plate"],
    ]
    assert not any(part.edited.stale for part in parts)


def test_a_neighbouring_or_nested_dataset_has_edits_of_its_own(folder):
    write(folder, {"v1.json": coco(), "v2.json": coco(), "a.png": PICTURE})
    decide(editor_for(folder / "v1.json"), "delete", 0)
    assert places_of(open_dataset(folder / "v2.json")).with_edits() is None
    outer = write(folder / "yolo", YOLO | {f"old/{name}": text for name, text in YOLO.items()})
    decide(editor_for(outer / "data.yaml"), "delete", 0)
    assert places_of(open_dataset(outer / "old")).with_edits() is None


def test_the_files_that_two_names_had_before_both_apply_and_stay(names):
    def target(split, label, box):
        return {"image": f"images/{split}/a.png", "split": split, "label": label, "box": box}

    cup, plate = open_dataset(names[0]).boxes[:2].round(2).tolist()
    version_1(beside(names[1]), {"do": "rename", "was": "cup", "label": "mug"})
    version_1(beside(names[2]), {"do": "delete", "on": [target("val", "plate", plate)]})
    version_1(
        beside(names[0]),
        {"do": "delete", "on": [target("val", "cup", cup), target("val", "plate", plate)]},
        {"do": "relabel", "label": "cup", "on": [target("train", "plate", plate)]},
    )
    before = beside(names[1]).read_bytes()
    assert with_saved_edits(names[2]).objects["label"].tolist() == ["mug", "mug"]
    decide(editor_for(names[2]), "flag", 0, crowd=True)
    for data in map(with_saved_edits, names):
        assert (data.objects["label"].tolist(), data.crowd.tolist()) == (["mug"] * 2, [True, False])
        assert (len(data.edited.edits), data.edited.stale) == (5, ())
    assert beside(names[1]).read_bytes() == before


def test_a_writer_through_a_symlink_to_the_file_loses_nothing(folder):
    write(folder, {"a.json": coco([{"bbox": [n, 1, 5, 5]} for n in range(40)]), "a.png": PICTURE})
    data, link = open_dataset(folder), folder.with_name("link.jsonl")
    link.symlink_to(beside(folder))
    editors = [Editor(data, EditFile(file)) for file in (beside(folder), link)]
    edits = [Edit("delete", on=(target,)) for target in object_targets(data, range(40))]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda n: editors[n % 2].record(edits[n]), range(40)))
    assert len(with_saved_edits(folder).boxes) == 0


def test_a_file_of_version_1_keeps_its_meaning_before_and_after_it_is_added_to(tmp_path):
    labels = shutil.copytree(FIXTURE, tmp_path / "set") / "cups.json"
    editor = editor_for(labels)
    expected = [
        [0, "bowl", 5, 31, True],
        [0, "fork", 32, 42, False],
        [1, "fork", 1, 9, False],
        [1, "mug", 21, 41, False],
    ]
    assert (rows_of(editor.current()), editor.current().class_names) == (
        expected,
        ["mug", "fork", "bowl"],
    )
    decide(editor, "delete", 3)
    assert beside(labels).read_text().startswith('{"inspector_edits": 2}')
    reopened = with_saved_edits(labels)
    assert (rows_of(reopened), reopened.edited.stale) == (expected[:3], ())


DECISIONS = st.tuples(
    st.sampled_from(["delete", "relabel", "flag", "move", "rename"]),
    st.integers(0, 4),
    st.integers(0, 2),
)


@settings(max_examples=40)
@given(st.lists(DECISIONS, min_size=2, max_size=5), st.integers(0, 4))
def test_taking_a_decision_back_gives_what_never_making_it_would(tmp_path_factory, steps, undone):
    """Each step names an object or a class of the source, whatever has become of it."""
    folder = tmp_path_factory.mktemp("set")
    categories = [{"id": n, "name": name} for n, name in enumerate(["cup", "plate", "fork"], 1)]
    objects = [{}, {}, {"category_id": 2}, {"category_id": 3}, {"bbox": [30, 6, 9, 9]}]
    source = open_dataset(write(folder, {"a.json": coco(objects, None, categories)}))

    def play(name, numbered_steps):
        editor, edits = Editor(source, EditFile(folder / name)), {}
        for number, (do, row, choice) in numbered_steps:
            data = editor.current()
            (now,), label = data.edited.object_rows(np.array([row])), data.class_names[choice]
            if do == "rename":
                edits[number] = decide(editor, do, was=label, label=f"name {number}")
            elif now >= 0:
                values = {
                    "relabel": {"label": label},
                    "flag": {"crowd": bool(choice)},
                    "move": {"to": (number, 1, 20 + choice, 20)},
                }
                edits[number] = decide(editor, do, now, **values.get(do, {}))
        return editor, edits

    editor, edits = play("undone.jsonl", enumerate(steps))
    removed = list(edits)[undone % len(edits)]
    if list(edits.values()).count(edits[removed]) > 1:
        removed = max(number for number in edits if edits[number] == edits[removed])
    editor.remove(edits.pop(removed))
    never = play("never.jsonl", [(number, steps[number]) for number in edits])[0].current()
    data = editor.current()
    assert (rows_of(data), data.class_names) == (rows_of(never), never.class_names)
    assert (data.objects["id"].tolist(), data.edited.stale) == (never.objects["id"].tolist(), ())


def test_a_decision_is_saved_whole_or_not_at_all(folder):
    editor = editor_for(write(folder, YOLO))
    both = Edit("flag", crowd=True, on=tuple(object_targets(editor.current(), [0, 1])))
    decide(editor, "delete", 1)
    with pytest.raises(DatasetError, match="changed meanwhile"):
        editor.record(both)
    assert not editor.current().crowd.any()


def test_an_added_object_stays_while_a_later_decision_needs_it(folder):
    editor = editor_for(write(folder, YOLO))
    added = decide(editor, "add", 0, label="cup", to=(1, 1, 9, 9))
    moved = decide(editor, "move", 4, to=(2, 2, 9, 9))
    with pytest.raises(DatasetError, match="a later decision builds on it"):
        editor.remove(added)
    for edit in moved, added:
        editor.remove(edit)
    assert len(editor.current().boxes) == 4


@pytest.mark.parametrize("order", list(permutations(["add", "add again", "add plate"])))
def test_adding_a_box_that_is_there_makes_no_twin(folder, order):
    editor = editor_for(write(folder, {"a.json": coco(), "a.png": PICTURE}))
    for name in order:
        decide(editor, "add", 0, label="plate" if "plate" in name else "cup", to=(4, 6, 24, 30.1))
    assert editor.current().objects["label"].tolist() == ["cup", "plate"]


TRIANGLE = np.zeros((48, 64), np.uint8)
TRIANGLE[6:30, 4:24] = np.tri(24, 20)
SHAPES = {
    "polygon": {"a.json": coco([{"segmentation": [[4, 6, 24, 6, 14, 30]]}])},
    "mask": {"a.json": coco([{"segmentation": encode_rle(TRIANGLE)}])},
    "rotated": {"labelTxt/a.txt": "14 6 24 18 14 30 4 18 cup 0\n"},
}


@pytest.mark.parametrize("to", ["yolo-seg", "yolo-obb", "coco"])
@pytest.mark.parametrize("kind", SHAPES)
def test_a_shape_moves_with_its_box_into_every_export(folder, tmp_path, kind, to):
    image = "images/a.png" if kind == "rotated" else "a.png"
    editor = editor_for(write(folder, SHAPES[kind] | {image: PICTURE}))
    before = editor.current().corners(0)
    decide(editor, "move", 0, to=(30, 10, 50, 34))
    decide(editor, "add", 0, label="cup", to=(1, 1, 9, 9))
    export(editor.current(), tmp_path / "out", to)
    written = open_dataset(tmp_path / "out")
    assert written.corners(0).mean(axis=0) == pytest.approx(
        np.add(before.mean(axis=0), (26, 4)), abs=1
    )
    assert written.boxes[1] == pytest.approx([1, 1, 9, 9], abs=0.01)


@pytest.mark.parametrize(
    ("bbox", "ring", "to", "expected"),
    [
        ([54, 6, 20, 20], [54, 6, 74, 6, 54, 26], (54, 6, 64, 26), 150),
        ([1, 1, 40, 40], [4, 6, 24, 6, 4, 26], (4, 6, 24, 26), 200),
    ],
    ids=["clipped", "moved onto its outline"],
)
def test_an_outline_that_is_right_is_not_stretched(folder, bbox, ring, to, expected):
    tree = {"a.json": coco([{"bbox": bbox, "segmentation": [ring]}]), "a.png": PICTURE}
    editor = editor_for(write(folder, tree))
    decide(editor, "move", 0, to=to)
    assert editor.current().area[0] == pytest.approx(expected)


def test_a_new_class_of_a_pose_set_keeps_the_mirror_pairs(folder, tmp_path):
    settings = "train: images\nval: images\nnames: [cat]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]"
    row = "0 0.5 0.5 0.4 0.4 0.4 0.4 2 0.6 0.4 2\n"
    editor = editor_for(
        write(folder, {"data.yaml": settings, "images/a.png": PICTURE, "labels/a.txt": row * 2})
    )
    decide(editor, "relabel", 0, label="dog")
    decide(editor, "add", 0, label="fox", to=(1, 1, 9, 9))
    export(editor.current(), tmp_path / "out", "yolo-pose")
    assert [skeleton.flip for skeleton in open_dataset(tmp_path / "out").skeletons.values()] == [
        (1, 0)
    ] * 3

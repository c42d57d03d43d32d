"""From a run's folder to a recipe, and back to arguments."""

import pickle
import shlex
import zipfile

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import InspectorError, Pipeline, Recipe, open_dataset
from inspector.trainers.ultralytics.arguments import Arguments
from inspector.trainers.ultralytics.to_arguments import arguments_of, command, with_strides
from tests.trainers import cases

WRITTEN = {
    "task": "detect",
    "mode": "train",
    "model": "yolo11n.pt",
    "data": "data.yaml",
    "lr0": 0.01,
}


@pytest.fixture
def run(tmp_path):
    def write(results=0, checkpoint=None, **arguments):
        folder = tmp_path / "runs" / "detect" / "train"
        (folder / "weights").mkdir(parents=True, exist_ok=True)
        (folder / "args.yaml").write_text(yaml.dump(WRITTEN | arguments))
        rows = "".join(f"{epoch:>9},0.5\n" for epoch in range(1, results + 1))
        (folder / "results.csv").write_text("epoch,time\n" + rows)
        if checkpoint:
            with zipfile.ZipFile(folder / "weights" / "last.pt", "w") as archive:
                archive.writestr("last/data.pkl", pickle.dumps(checkpoint, protocol=2))
        return folder

    return write


def step(recipe, name):
    return dict(recipe.named_steps)[name]


@pytest.mark.parametrize("name", ["yolo11", "yolo11-seg", "yolo11-obb", "yolo11-pose", "yolo26"])
def test_a_preset_is_a_run_at_the_defaults(run, name):
    family, dash, end = name.partition("-")
    folder = run(model=f"{family}n{dash}{end}.pt", task=None)
    assert Recipe.load(folder) == Recipe.load(folder / "args.yaml") == Recipe.load(name)
    assert Recipe.load(folder, mode="val") == Recipe.load(f"{name}-eval")
    assert Recipe.from_yaml(Recipe.load(folder).to_yaml()).to_ultralytics()["model"].endswith(".pt")


@pytest.mark.parametrize(
    "arguments",
    [arguments for _, arguments in cases.RANDOM.values() if "closed" not in arguments]
    + [
        {"epochs": 5, "mixup": 0.2},
        {"epochs": 300, "close_mosaic": 0, "multi_scale": 0.25, "bgr": 0.1, "lr0": 0.002},
        {"task": "segment", "model": "yolov8s-seg-p6.yaml", "mask_ratio": 2, "overlap_mask": False},
        {"batch": 64, "device": [0, 1], "compile": True, "fraction": [200, 0.5]},
        {"batch": -1, "model": "mine.yaml"},
        {"mosaic": 0, "hsv_h": 0, "hsv_s": 0, "hsv_v": 0, "fliplr": 0},
    ],
)
def test_arguments_come_back_and_make_the_same_recipe(run, arguments):
    recipe = Recipe.load(run(**arguments))
    back, rounded = recipe.to_ultralytics(), {"imgsz": 192} if "imgsz" in arguments else {}
    assert {key: back[key] for key in arguments} == arguments | rounded
    assert Recipe.load(run(**back)) == recipe


def test_every_argument_that_shapes_samples_changes_the_recipe(run):
    others = yaml.safe_load(
        """{task: obb, mode: val, model: yolo26n.pt, imgsz: 320, cache: ram, epochs: 50, batch: 4,
        device: "0,1", compile: true, single_cls: true, classes: 0, fraction: 0.5, rect: true,
        overlap_mask: false, mask_ratio: 2, close_mosaic: 3, copy_paste_mode: mixup, stopped: 9,
        scale_range: [1, 2], perspective: 0.001, version: 8.3.0, strides: [4, 8], reg_max: 8}"""
    )
    base = {"task": "segment", "copy_paste": 0.1}
    for key in set(Arguments.__struct_fields__) - {"data", "split", "time"}:
        assert Recipe.load(run(**base | {key: others.get(key, 0.25)})) != Recipe.load(
            run(**base)
        ), key


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"augmentations": [{"transform": "Rotate"}]}, "`augmentations`"),
        ({"time": 2}, "`time`"),
        ({"mosaik": 0.5}, "'mosaic'"),
        ({"swirl": 0.5}, "`swirl`"),
        ({"task": "classify"}, "`task`"),
        ({"mode": "export"}, "`mode`"),
        ({"model": "rtdetr-l.pt"}, "`model`"),
        ({"mosaic": 2}, "`mosaic`"),
        ({"imgsz": "large"}, "`imgsz`"),
        ({"imgsz": 10**6}, "`imgsz`"),
        ({"scale": [0.5]}, "`scale`"),
        ({"fraction": 0}, "`fraction`"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(run, arguments, named):
    with pytest.raises(InspectorError, match=named):
        Recipe.load(run(**arguments))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("model: resnet50\nbatch_size: 128\n", "not from an Ultralytics run"),
        ("task: detect\nimgsz: [640\n", "line 2"),
        ("task: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("- task", "not from an Ultralytics run"),
    ],
)
def test_a_broken_or_foreign_file_names_its_cause(tmp_path, text, cause):
    (tmp_path / "args.yaml").write_text(text)
    with pytest.raises(InspectorError, match=cause):
        Recipe.load(tmp_path)
    with pytest.raises(InspectorError, match=cause):
        open_dataset(tmp_path / "args.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(run, encoding):
    folder = run(scale=(0.5, 1.5), imgsz=320)
    recipe, text = Recipe.load(folder), (folder / "args.yaml").read_text()
    (folder / "args.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert Recipe.load(folder) == recipe and step(recipe, "affine").scale_range == (0.5, 1.5)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=1)
    ),
    max_leaves=3,
)


@settings(max_examples=300)
@given(st.dictionaries(st.sampled_from([*Arguments.__struct_fields__, "lr0"]), VALUES, max_size=3))
def test_any_values_give_a_recipe_or_a_refusal(arguments):
    try:
        recipe = Recipe.from_yaml(yaml.safe_dump(WRITTEN | arguments))
        line = command(recipe.to_ultralytics())
    except InspectorError:
        return
    assert shlex.split(line)[0] == "yolo" and all("=" in word for word in shlex.split(line)[2:])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("the checkpoint was unpickled",)


def test_a_checkpoint_tells_version_and_model_without_being_unpickled(run):
    saved = {"model": [Trap(), {"yaml_file": "yolov8s-p2.yaml"}], "version": "8.4.100"}
    recipe = Recipe.load(run(model="runs/detect/train/weights/last.pt", checkpoint=saved))
    assert (recipe.targets[0].strides, recipe.targets[0].rule) == (
        (4, 8, 16, 32),
        "ultralytics-8.4.60",
    )
    assert not recipe.notes


@pytest.mark.parametrize(
    ("arguments", "saved", "model", "finer"),
    [
        ({"resume": True}, {"yaml_file": "yolo11m.yaml"}, "yolo11m.pt", "yolo26m"),
        ({"resume": True}, {"yaml_file": "yolo11.yaml", "scale": "s"}, "yolo11s.pt", "yolo26s"),
        ({"resume": True}, {"width_multiple": 0.75, "head": ["C2f"]}, "yolov8m.pt", "yolov8m"),
        ({}, {"yaml_file": "yolo11x.yaml"}, "other/weights/last.pt", "yolo26x"),
        ({"model": "yolov9c.pt", "version": "8.2.0"}, {}, "yolov9c.pt", "yolov8l"),
        ({"model": "yolov10s.pt", "val_period": 1}, {}, "yolov10s.pt", "yolo26s"),
        ({"model": "yolov8n-semiconductor.pt"}, {}, "yolov8n-semiconductor.pt", "yolo26n"),
    ],
)
def test_the_next_run_keeps_the_model_that_this_one_began_with(run, arguments, saved, model, finer):
    recipe = Recipe.load(run(checkpoint=saved, **{"model": "other/weights/last.pt"} | arguments))
    assert recipe.to_ultralytics()["model"] == model
    assert with_strides(arguments_of(recipe), (4, 8, 16, 32))["model"] == f"{finer}-p2.yaml"


def test_a_resumed_run_without_weights_says_which_model_is_assumed(run):
    recipe = Recipe.load(folder := run(model="runs/detect/train/weights/last.pt", resume=True))
    assert "yolov8n.pt is assumed" in recipe.notes[0]
    assert Recipe.load(folder, model="yolo11l.pt").to_ultralytics()["model"] == "yolo11l.pt"


def test_yolov8_has_ultralytics_rules_and_arguments_in_its_plain_layout(tmp_path):
    labels = {"a": cases.BOX, "b": cases.BOX + "1 1.2 .5 .2 .2\n"}
    data = open_dataset(cases.write_awkward(tmp_path, labels, {}))
    made = Pipeline(data, Recipe.load("yolov8", imgsz=64))
    sample = made.sample(0)
    assert made.subset.served.tolist() == [0] and "img" not in sample
    assert (sample["image"].shape, sample["image"].dtype) == ((3, 64, 64), "float32")
    assert made.recipe.steps[:-1] == Recipe.load("yolo11", imgsz=64).steps[:-1]


def test_what_is_assumed_is_said_and_can_be_set(run):
    folder = run(model="best.pt", half=False, batch=-1, imgsz=630)
    (folder / "weights" / "last.pt").write_bytes(b"no archive")
    notes = " ".join(Recipe.load(folder).notes)
    assert all(word in notes for word in ("8.3", "strides", "GPU memory", "640"))
    told = Recipe.load(folder, version="8.4.190", strides=[8, 16, 32, 64], batch=4, imgsz=704)
    assert not told.notes and told.targets[0].rule == "ultralytics-8.4.190"


@pytest.mark.parametrize(
    ("arguments", "epochs", "mosaics"),
    [
        ({"epochs": 10}, 10, 0),
        ({"epochs": 5}, 5, 0),
        ({"epochs": 5, "version": "8.4.156"}, 5, 5),
        ({"epochs": 100, "patience": 20, "results": 37}, 37, 37),
        ({"epochs": 100, "results": 37}, 100, 90),
        ({"time": 1.5, "results": 37}, 37, 27),
    ],
)
def test_the_schedule_is_the_one_that_ran(run, arguments, epochs, mosaics):
    recipe = Recipe.load(run(**arguments))
    assert recipe.epochs == epochs
    assert sum(map(step(recipe, "mosaic").runs_in, range(epochs))) == mosaics
    assert recipe.to_ultralytics()["epochs"] == arguments.get("epochs", 37)


def test_edits_become_arguments_or_are_refused_by_name():
    recipe = Recipe.load("yolo11")
    edited = recipe.edit("steps", 3, scale=0.9).edit("steps", 5, enabled=False)
    edited = edited.edit("targets", 0, strides=[4, 8, 16, 32])
    line = "yolo train model=yolo26n-p2.yaml imgsz=640 epochs=100 fliplr=0.0 scale=0.9"
    assert command(edited.to_ultralytics()) == f"{line} pretrained=yolo26n.pt"
    steps = recipe.to_dict()["steps"]
    for named, other in {
        "`blur`": recipe.replace(steps=[*steps, {"type": "blur"}]),
        "`min_side` of affine": recipe.edit("steps", 3, min_side=8),
        "`size` of mosaic": recipe.edit("steps", 2, size=320),
        "`epochs` of flip": recipe.edit("steps", 5, epochs=[0, 9]),
        "`strides`": recipe.edit("targets", 0, strides=[8, 16]),
        "`fcos`": recipe.replace(targets=[{"type": "fcos"}]),
        "`repeat` of order": recipe.replace(order={"repeat": 2}),
        "`normalize`": recipe.edit("steps", 6, dtype="float32"),
    }.items():
        with pytest.raises(InspectorError, match=named):
            other.to_ultralytics()


@pytest.mark.parametrize(
    ("data", "save_dir", "moved"),
    [
        ("datasets/boats/data.yaml", None, False),
        ("/home/gpu/work/datasets/boats/data.yaml", "/home/gpu/work/runs/detect/train", True),
        (r"D:\ml\boats\data.yaml", None, True),
        ("boats.yaml", None, True),
    ],
)
def test_a_runs_dataset_is_found_from_another_machine(run, tmp_path, data, save_dir, moved):
    file = cases.write_labelled(tmp_path / "datasets" / "boats", "detect", 2)
    file.write_text(file.read_text() + f"download: open({str(tmp_path / 'ran')!r}, 'w')\n")
    folder = run(data=data, save_dir=save_dir)
    opened = open_dataset(folder)
    assert len(Pipeline(opened, folder)) == 2 and not (tmp_path / "ran").exists()
    assert ("moved-dataset" in opened.tables.findings["code"].to_pylist()) == moved


def test_another_projects_dataset_is_not_taken_for_it_and_the_root_holds(run, tmp_path):
    cases.write_labelled(tmp_path, "detect", 2)
    with pytest.raises(InspectorError, match="--recipe"):
        open_dataset(run(data="/content/cars/data.yaml"))
    assert len(open_dataset(run())) == 2
    with pytest.raises(InspectorError, match="neither there nor near"):
        open_dataset(run(), root=tmp_path / "runs")


def test_a_bare_data_yaml_is_sought_only_where_the_run_started(run, tmp_path, monkeypatch):
    folder = run(data="data.yaml")
    monkeypatch.chdir(cases.write_labelled(tmp_path / "another", "detect", 2).parent)
    with pytest.raises(InspectorError, match="--recipe"):
        open_dataset(folder)
    cases.write_labelled(tmp_path, "detect", 3)
    for save_dir, moved in (str(folder), False), ("/home/gpu/cars/runs/detect/train", True):
        findings = open_dataset(run(save_dir=save_dir)).tables.findings
        assert ("moved-dataset" in findings["code"].to_pylist()) == moved


def test_another_programs_arguments_do_not_hide_the_dataset_beside_them(tmp_path):
    cases.write_labelled(tmp_path, "detect", 2)
    (tmp_path / "args.yaml").write_text("learning_rate: 0.1")
    assert len(open_dataset(tmp_path)) == 2

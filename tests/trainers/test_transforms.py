"""Recipes against what the libraries served when `make transforms` last ran."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from inspector import Pipeline, Recipe, from_frames
from inspector.common.errors import RecipeError
from tests.reference import transform_cases as cases
from tests.reference import transforms_peer as peer
from tests.support import dataset

DATA = dataset(*cases.IMAGES)
RECORDED = json.loads(cases.RECORDED.read_text())
STANDARD_ERRORS = 4  # there are some hundred comparisons


def served(recipe, epochs):
    count = len(DATA)
    indices, copies = np.tile(np.arange(count), epochs), np.arange(epochs).repeat(count)
    scenes = Pipeline(DATA, recipe).chunk(indices, copies=copies, batched=False).survivors
    return np.split(scenes.objects.boxes, scenes.offsets[1:-1])


@pytest.mark.parametrize("name", RECORDED)
def test_a_recipe_serves_what_the_library_served(name):
    case = RECORDED[name]
    recipes = [Recipe(case[key]) for key in ("recipe", "back") if key in case]
    if "settings" in case:  # RF-DETR resizes the batch in its model, after the dataset
        recipes = [
            Recipe.load("rf-detr", **cases.RF_DETR_MODEL, **case["settings"]).replace(batch=[])
        ]
    for recipe in recipes:
        if "boxes" in case:
            boxes, expected = (
                np.concatenate(served(recipe, 1)[:4]),
                np.reshape(case["boxes"], (-1, 4)),
            )
            if any(step.adds_objects for step in recipe.steps):  # the copies come in another order
                nearest = np.abs(expected[:, None] - boxes).max(axis=2).argmin(axis=1)
                assert sorted(nearest) == list(range(len(boxes)))
                boxes = boxes[nearest]
            np.testing.assert_allclose(boxes, expected, atol=0.02)
        else:
            # One library's rounding of a size may be a pixel off the other's.
            allowed = STANDARD_ERRORS * np.array(case["errors"]) + 0.01 * np.array(case["figures"])
            difference = np.abs(cases.figures(served(recipe, 3 * cases.EPOCHS)) - case["figures"])
            assert (difference <= allowed).all()
    if "library" in case:
        compile(recipes[0].to_code(case["library"]), name, "exec")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("library", peer.PIPELINES)
def test_live_transforms_and_written_code_still_give_the_recorded_recipes(library):
    pytest.importorskip(library)
    names, make = peer.PIPELINES[library]
    for name in names:
        recipe = Recipe.from_transforms(make(name))
        assert recipe == Recipe(RECORDED[f"{library}: {name}"]["recipe"]), name
        back = Recipe.from_transforms(peer.transform_of(recipe.to_code(library)))
        assert back == Recipe(RECORDED[f"{library}: {name} as {library}"]["back"]), name


def saved(*transforms, **boxes):
    parts = [{"__class_fullname__": name, **arguments} for name, arguments in transforms]
    pipeline = {"__class_fullname__": "Compose", "transforms": parts, "bbox_params": boxes}
    return json.dumps({"__version__": "2.0.8", "transform": pipeline})


def test_a_saved_pipeline_loads_and_names_the_colours_that_it_leaves_out(tmp_path):
    (tmp_path / "a.json").write_text(
        saved(("RandomFog", {}), ("HorizontalFlip", {"p": 0.3}), min_area=9)
    )
    recipe = Recipe.load(tmp_path / "a.json")
    assert [step.type for step in recipe.steps] == ["clip", "box_filter", "flip"]
    assert recipe.steps[2].p == 0.3 and "RandomFog" in recipe.notes[0]


def old_transform(name, **attributes):
    """An object with the interface of albumentations 1.3."""
    members = {"__module__": "albumentations.core", "_to_dict": lambda self: saved_form}
    saved_form = {"__class_fullname__": name, **attributes}
    return type(name, (), members | attributes)()


@pytest.mark.parametrize(
    ("release", "borders", "trims", "resizes_always"),
    [
        ("1.3.1", ["fill", "fill"], False, True),
        ("1.4.15", ["reflect", "fill"], False, False),
        ("2.0.8", ["reflect", "reflect"], True, False),
    ],
)
def test_live_transforms_follow_the_installed_release(
    monkeypatch, release, borders, trims, resizes_always
):
    monkeypatch.setitem(sys.modules, "albumentations", SimpleNamespace(__version__=release))
    resize = old_transform("Resize", width=64, height=64)
    recipe = Recipe.from_transforms(
        [
            old_transform("PadIfNeeded", min_width=200, min_height=200, border_mode=4),
            old_transform("Rotate", limit=20, border_mode=4),
            old_transform("CoarseDropout"),
            old_transform("Sequential", transforms=[resize], p=0.5),
        ]
    )
    steps = {step.type: step for step in recipe.steps}
    assert [steps["pad_to"].border, steps["random_affine"].border] == borders
    assert sum("have no labels" in note for note in recipe.notes) == borders.count("fill")
    assert steps["dropout"].trim_boxes == trims
    assert (not steps["resize"].branch) == resizes_always


@pytest.mark.parametrize("fuse", [True, False])
def test_a_reflected_border_shows_each_copy_under_its_box(tmp_path, fuse):
    picture = np.zeros((40, 60, 3), np.uint8)
    picture[4:12, 6:20] = 255
    Image.fromarray(picture).save(tmp_path / "a.png")
    images = pd.DataFrame({"path": [str(tmp_path / "a.png")], "width": 60, "height": 40})
    objects = pd.DataFrame({"image": [0], "label": "a", "x1": 6, "y1": 4, "x2": 20, "y2": 12})
    steps = [{"type": "add_border", "margins": [70, 10, 50, 0], "border": "reflect"}]
    recipe = Recipe({"steps": steps, "fuse": fuse})
    chunk = Pipeline(from_frames(images, objects), recipe).chunk([0])
    labelled = np.zeros((50, 180), bool)
    for left, top, right, bottom in chunk.survivors.objects.boxes.astype(int):
        labelled[top:bottom, left:right] = True
    assert len(chunk.scenes.objects) == 6
    np.testing.assert_array_equal(chunk.picture(0)[..., 0] > 0, labelled)


def test_the_first_detrs_processor_file_loads():
    file = {"feature_extractor_type": "DetrFeatureExtractor", "size": 800, "max_size": 1000}
    recipe = Recipe.from_yaml(json.dumps(file))
    assert (recipe.steps[3].short, recipe.steps[3].max_size) == (800, 1000)
    assert recipe.batch[0].type == "pad"


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (("ElasticTransform", {}), "ElasticTransform cannot be followed"),
        (("Resize", {"height": 9}), "Resize lacks 'width'"),
        (("Rotate", {"limit": "much"}), "Rotate has a value of the wrong kind"),
    ],
)
def test_what_moves_labels_and_is_not_followed_is_refused_by_name(transform, message):
    with pytest.raises(RecipeError, match=message):
        Recipe.from_yaml(saved(transform))


@pytest.mark.parametrize("library", ["albumentations", "torchvision"])
def test_code_refuses_a_mosaic_and_keeps_notes_as_comments(library):
    with pytest.raises(RecipeError, match="no transform for the mosaic step"):
        Recipe({"steps": [{"type": "mosaic"}]}).to_code(library)
    code = Recipe({"notes": ["a\nraise b"], "steps": [{"type": "flip"}]}).to_code(library)
    assert "\nraise" not in code and "HorizontalFlip(p=0.5)" in code


def test_a_choice_goes_out_where_its_steps_stand():
    steps = [{"type": "choose"}, {"type": "resize"}, {"type": "flip", "branch": "group"}]
    code = Recipe({"steps": steps}).to_code("torchvision")
    assert code.index("Resize") < code.index("RandomApply([v2.RandomHorizontalFlip(p=0.5)], p=0.5)")
    with pytest.raises(RecipeError, match="move the grey step next to"):
        Recipe({"steps": [*steps, steps[1], {"type": "grey", "branch": "group"}]}).to_code(
            "torchvision"
        )

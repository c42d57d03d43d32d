import pickle

import pytest

from inspector import InspectorError, Recipe, presets

PLAIN = "steps:\n  - {type: flip, p: 0.001}\n  - type: rotate\n    max_angle: 5\n"


@pytest.mark.parametrize("name", presets())
def test_a_preset_survives_saving_and_pickling(name, tmp_path):
    recipe = Recipe.load(name)
    recipe.save(tmp_path / "mine.yaml")
    assert Recipe.load(tmp_path / "mine.yaml").to_dict() == recipe.to_dict()
    assert pickle.loads(pickle.dumps(recipe)) == recipe
    assert recipe.description


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN.replace("0.001", "1e-3").encode(),
        PLAIN.replace(": 5", ': "5"').encode(),
        f"---\nversion: 1.0 # é\ntargets:\norder:\n{PLAIN}".encode(),
    ],
)
def test_a_file_as_people_save_it(content, tmp_path):
    (tmp_path / "recipe.yml").write_bytes(content)
    assert Recipe.load(tmp_path / "recipe.yml") == Recipe.from_yaml(PLAIN)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stepz: []", "unknown key 'stepz'; did you mean 'steps'"),
        ("version: 2\nnew: 1", "version 2"),
        ("steps: [{type: flop}]", "steps[0]: there is no step 'flop'; did you mean 'flip'"),
        ("steps: [{p: 1}]", "steps[0] needs a `type`"),
        ("steps: [flip]", "`steps[0]` cannot be 'flip': Expected `mapping`"),
        ("steps: [{flip: {p: 1}}]", "steps[0] needs a `type`, as in `- {type: NAME"),
        ("channels: RGB", "`channels` cannot be 'RGB': did you mean 'rgb'?"),
        ("origin: coco", "the choices are lanenet, mindspore"),
        ("steps: [{type: normalize, std: [1, 0, 1]}]", "`std[1]` cannot be 0:"),
        ("steps: [{type: clip}, {type: flip, p: 2}]", "steps[1] (flip): `p` cannot be 2"),
        ("steps: [{type: flip, p: .nan}]", "`p` cannot be nan"),
        ("steps: [{type: flip, p: 0,5}]", "unknown key 5"),
        ("steps: [{type: flip, p: 1, p: 0}]", "line 1 repeats the key 'p'"),
        ("steps: [{type: flip, epochs: [3, 1]}]", "first epoch first"),
        ("steps: [{type: resize_short, short: [9, 3]}]", "lower end first"),
        ("steps: [{type: pad}]", "belongs under `batch:`"),
        ("steps: [{type: rpn_fpn}]", "there is no step 'rpn_fpn'"),
        ("steps: [{type: flip}, {type: tile}]", "must come before"),
        ("batch: [{type: pad}, {type: random_size}]", "before `pad`"),
        ("steps: [{type: normalize}, {type: normalize}]", "normalises once"),
        ("channels: rgba\nsteps: [{type: normalize}]", "need 4 values"),
        ("targets: [{type: boxes}, {type: boxes}]", "`prefix`"),
        ("steps: [{type: keep_classes, names: [a], epochs: [0, 5]}]", "no `epochs`"),
        ("steps: [{type: rename_classes, names: [[a, b], [a, c]]}]", "a class twice"),
        ("steps: [{type: resize, width: 0600}]", "`width` cannot be '0600'"),
        ("steps: [{type: resize, width: 4:3}]", "`width` cannot be '4:3'"),
        ("faithful: !!bool maybe", "does not suit"),
        ('steps: [{type: flip, p: "\\ud800"}]', "invalid Unicode character"),
        ("version:", "an empty `version`"),
        ("steps: [", "not valid YAML on line 1"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("description: 2026-13-45", "month"),
        ("a: &a [*a]", "nested"),
        pytest.param("[" * 500_000, "nest", id="brackets"),
        pytest.param("- " * 400_000, "nested", id="dashes"),
        pytest.param(f"[{'1,' * 500_000}]", "over 200,000 values", id="values"),
        ("", "is a mapping"),
        ("- 1", "is a mapping"),
    ],
)
def test_a_wrong_recipe_is_refused_with_its_place(text, words):
    with pytest.raises(InspectorError) as refusal:
        Recipe.from_yaml(text, "mine.yaml")
    assert str(refusal.value).startswith("mine.yaml: ")
    assert words in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_aliases_cannot_multiply():
    lines = ["a0: &a0 [1, 1, 1, 1, 1, 1, 1, 1, 1]"]
    lines += [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InspectorError, match="aliases"):
        Recipe.from_yaml("\n".join(lines))


def test_a_missing_recipe_names_the_nearest_preset(tmp_path):
    with pytest.raises(InspectorError, match="did you mean 'tensorpack-fpn'"):
        Recipe.load("tensorpack_fpn")
    with pytest.raises(InspectorError, match="a folder"):
        Recipe.load(tmp_path)


def test_faithful_turns_on_each_quirk_that_is_not_set_by_name():
    recipe = Recipe({"faithful": True, "targets": [{"type": "point_targets", "last_wins": False}]})
    assert (recipe.targets[0].labels_from_zero, recipe.targets[0].last_wins) == (True, False)
    assert not recipe.fuse
    corrected = recipe.replace(faithful=False)
    assert corrected.fuse
    assert not corrected.targets[0].labels_from_zero


def test_equality_is_about_meaning():
    assert Recipe({"steps": [{"type": "flip", "p": 0.5}]}) == Recipe({"steps": [{"type": "flip"}]})
    assert Recipe({"steps": [{"type": "flip", "p": 0.4}]}) != Recipe({"steps": [{"type": "flip"}]})


def test_an_edit_leaves_the_original_alone():
    recipe = Recipe.from_yaml(PLAIN)
    assert recipe.edit("steps", 1, max_angle=30).steps[1].max_angle == 30
    assert recipe.to_dict()["steps"][1]["max_angle"] == 5


def test_class_names_with_leading_zeros_stay_as_written():
    recipe = Recipe.from_yaml("steps: [{type: keep_classes, names: [007, 010, 08, 0]}]")
    assert Recipe.from_yaml(recipe.to_yaml()).steps[0].names == ("007", "010", "08", 0)


def test_any_description_survives_saving():
    recipe = Recipe({"description": "two\nlines, [one] 'odd': é #\n\n"})
    assert Recipe.from_yaml(recipe.to_yaml()).description == recipe.description


def test_a_name_in_place_of_the_data_points_to_load():
    with pytest.raises(InspectorError, match=r"Recipe\.load"):
        Recipe("tensorpack-fpn")


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))
    Recipe.from_yaml(PLAIN).save("~/mine.yaml")
    assert Recipe.load("~/mine.yaml") == Recipe.load(tmp_path / "mine.yaml")

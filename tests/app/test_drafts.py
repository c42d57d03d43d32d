import pytest

from inspector.app.state.drafts import Draft
from inspector.common.errors import RecipeError
from inspector.pipeline import Recipe

STEPS = [{"type": "resize_short"}, {"type": "flip"}, {"type": "normalize"}]


@pytest.fixture
def draft():
    return Draft(Recipe({"steps": STEPS, "targets": [{"type": "yolo_targets"}]}))


def setting(name, value, section="steps", position=1, **more):
    place = {"section": section, "position": position}
    return {"op": "set", **place, "name": name, "value": value, **more}


def typed(text, is_list=False):
    return {"yaml": text, "list": is_list}


def types(draft):
    return [step.type for step in draft.recipe.steps]


def test_a_wrong_value_holds_up_only_itself(draft):
    edited = draft.edited(setting("p", typed("7"))).edited(setting("short", 300, position=0))
    (refused,) = edited.refused
    assert "p cannot be 7" in edited.problem(refused) and edited.document["steps"][1]["p"] == 7
    assert edited.recipe == draft.recipe.edit("steps", 0, short=300)
    assert edited.edited(setting("p", None) | {"op": "discard"}) == Draft(edited.recipe)


def test_parameters_that_belong_together_can_be_changed_one_after_the_other(draft):
    halfway = draft.edited(setting("strides", typed("32, 16", True), "targets", 0))
    assert halfway.recipe == draft.recipe
    halfway = halfway.edited(setting("p", 7))
    done = halfway.edited(setting("anchor_masks", typed("[3, 4], [0, 1]", True), "targets", 0))
    encoder = done.recipe.targets[0]
    assert (encoder.strides, encoder.anchor_masks) == ((32, 16), ((3, 4), (0, 1)))
    assert [refused.name for refused in done.refused] == ["p"]


def test_text_that_is_not_yaml_is_not_lost(draft):
    edited = draft.edited(setting("strides", typed("[32, 16", True), "targets", 0))
    assert edited.refused and edited.document["targets"][0]["strides"] == "[32, 16"


def test_refused_yaml_outlasts_other_edits(draft):
    edited = draft.with_yaml("steps: [{type: flpi}]", "mine").edited(setting("p", 1))
    assert edited.refused_yaml.text == "steps: [{type: flpi}]"
    assert "'flip'" in edited.refused_yaml.problem
    assert edited.recipe.steps[1].p == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("blur", ["resize_short", "flip", "blur", "normalize"]),
        ("rotate", ["rotate", "resize_short", "flip", "normalize"]),
        ("tile", ["tile", "resize_short", "flip", "normalize"]),
    ],
)
def test_a_new_step_goes_where_it_belongs(draft, name, expected):
    assert types(draft.edited({"op": "add", "section": "steps", "type": name})) == expected


def test_a_second_encoder_with_the_same_keys_gets_a_prefix(draft):
    edited = draft.edited({"op": "add", "section": "targets", "type": "yolo_targets"})
    assert [encoder.prefix for encoder in edited.recipe.targets] == ["", "yolo_targets_2_"]


def test_a_refused_value_follows_its_step(draft):
    moved = draft.edited(setting("p", 7))
    moved = moved.edited({"op": "move", "section": "steps", "position": 1, "to": 0})
    assert types(moved)[0] == "flip" and moved.document["steps"][0]["p"] == 7
    removed = moved.edited({"op": "remove", "section": "steps", "position": 0})
    assert types(removed) == ["resize_short", "normalize"] and not removed.refused


def test_a_step_that_fits_nowhere_is_refused(draft):
    with pytest.raises(RecipeError, match="once"):
        draft.edited({"op": "add", "section": "steps", "type": "normalize"})


def test_a_union_can_be_turned_into_a_mapping(draft):
    assert draft.edited(setting("weights", {}, "order", None)).recipe.order.weights == {}


def test_order_and_the_top_level_are_edited_and_reset(draft):
    edited = draft.edited(setting("batch_size", 3, "order", None))
    edited = edited.edited(setting("faithful", True, None, None))
    assert (edited.recipe.order.batch_size, edited.recipe.faithful) == (3, True)
    assert not edited.edited({"op": "reset", "name": "faithful"}).recipe.faithful


def test_mending_refused_yaml_keeps_what_the_controls_changed_since(draft):
    typed = draft.recipe.to_yaml().replace("- {type: flip", "- {type: gery}\n  - {type: flip")
    edited = draft.with_yaml(typed, "mine").edited(setting("p", 1))
    edited = edited.edited({"op": "add", "section": "steps", "type": "color_jitter"})
    mended = edited.with_yaml(typed.replace("gery", "gray"), "mine")
    mended = mended.with_yaml(typed.replace("gery", "grey"), "mine")
    steps = edited.recipe.to_dict()["steps"]
    assert mended.recipe.to_dict()["steps"] == [steps[0], {"type": "grey"}, *steps[1:]]
    assert steps[1]["p"] == 1 and mended.refused_yaml is None

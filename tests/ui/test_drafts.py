import pytest

from inspector.pipeline import Recipe
from inspector.ui.state.drafts import Draft

STEPS = [{"type": "resize_short"}, {"type": "flip"}, {"type": "normalize"}]


@pytest.fixture
def draft():
    return Draft.of(Recipe({"steps": STEPS, "targets": [{"type": "yolo_targets"}]}))


def setting(name, value, section="steps", position=1, **more):
    place = {"section": section, "position": position}
    return {"op": "set", **place, "name": name, "value": value, **more}


def typed(text, is_list=False):
    return {"yaml": text, "list": is_list}


def types(draft):
    return [step.type for step in draft.recipe.steps]


def test_an_invalid_edit_is_kept_with_its_message_and_the_recipe_stays(draft):
    edited = draft.edited(setting("p", typed("7")))
    assert edited.problem.startswith("steps[1] (flip): `p` cannot be 7")
    assert (edited.document["steps"][1]["p"], edited.recipe) == (7, draft.recipe)
    assert edited.following(draft.recipe) is edited
    assert edited.edited({"op": "discard"}).document == draft.document


def test_parameters_that_belong_together_can_be_changed_one_after_the_other(draft):
    halfway = draft.edited(setting("strides", typed("32, 16", True), "targets", 0))
    assert halfway.problem
    done = halfway.edited(setting("anchor_masks", typed("[3, 4], [0, 1]", True), "targets", 0))
    encoder = done.recipe.targets[0]
    assert (done.problem, encoder.strides, encoder.anchor_masks) == ("", (32, 16), ((3, 4), (0, 1)))


def test_text_that_is_not_yaml_is_not_lost(draft):
    edited = draft.edited(setting("strides", typed("[32, 16", True), "targets", 0))
    assert edited.problem and edited.document["targets"][0]["strides"] == "[32, 16"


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


def test_moving_removing_and_undoing(draft):
    moved = draft.edited({"op": "move", "section": "steps", "position": 1, "to": 0})
    removed = moved.edited({"op": "remove", "section": "steps", "position": 1})
    assert types(removed) == ["flip", "normalize"]
    assert types(removed.edited({"op": "undo"})) == ["flip", "resize_short", "normalize"]


def test_one_drag_is_undone_at_once(draft):
    for value in 0.6, 0.7, 0.8:
        draft = draft.edited(setting("p", value, gesture="drag"))
    assert draft.recipe.steps[1].p == 0.8
    assert draft.edited({"op": "undo"}).recipe.steps[1].p == 0.5


def test_a_union_can_be_turned_into_a_mapping(draft):
    assert draft.edited(setting("weights", {}, "order", None)).recipe.order.weights == {}


def test_order_and_the_top_level_are_edited_and_reset(draft):
    edited = draft.edited(setting("batch_size", 3, "order", None))
    edited = edited.edited(setting("faithful", True, None, None))
    assert (edited.recipe.order.batch_size, edited.recipe.faithful) == (3, True)
    assert not edited.edited({"op": "reset", "name": "faithful"}).recipe.faithful

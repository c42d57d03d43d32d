"""The recipe editor under a real mouse and keyboard."""

import pytest

from inspector import Recipe

pytestmark = pytest.mark.in_both_browsers


def steps(tab):
    return [step.type for step in tab.recipe.steps]


def test_steps_are_added_and_set_by_mouse_or_by_keys_alone(tab):
    keyboard = tab.open("augment", recipe="yolov5").page.keyboard
    stock = steps(tab)
    tab.pick("Add to Steps", "rotate")
    tab.pick("boxes", "polygon")
    tab.type_in("max_angle", "45")
    assert tab.recipe.to_dict()["steps"][steps(tab).index("rotate")] == {
        "type": "rotate",
        "boxes": "polygon",
        "max_angle": 45,
    }

    tab.retype(tab.control("max_angle"), "")
    keyboard.press("Enter")
    keyboard.type("9")
    keyboard.press("Escape")
    assert tab.control("max_angle").input_value() == "45"
    assert not tab.page.locator("#editor").get_by_role("alert").count()

    tab.control("Add to Steps").focus()
    keyboard.type("grey", delay=30)  # each letter passes another step, which must not be added
    tab.edit(lambda: keyboard.press("Enter"))
    assert sorted(steps(tab)) == sorted([*stock, "rotate", "grey"])


@pytest.mark.parametrize("pause_ms", [50, 800])
def test_a_double_click_removes_one_step(tab, pause_ms):
    stock = steps(tab.open("augment", recipe="yolov5"))
    tab.control("affine").hover()
    tab.control("Remove affine").hover()
    with tab.rerun():
        for pause in pause_ms, 0:
            tab.page.mouse.down()
            tab.page.mouse.up()
            tab.page.wait_for_timeout(pause)
    assert steps(tab) == [step for step in stock if step != "affine"]


def test_a_click_straight_after_typing_acts_on_what_was_typed(tab):
    def flip_of(recipe):
        return next(step.p for step in recipe.steps if step.type == "flip")

    tab.open("augment", recipe="yolov5").control("flip").click()
    tab.retype(tab.control("p"), "0.25")
    assert flip_of(Recipe.from_yaml(tab.download(".st-key-save-recipe")[1])) == 0.25

    tab.settle().retype(tab.control("p"), "0.75")
    tab.click("Load or edit YAML")
    text = tab.page.locator(".st-key-recipe-yaml textarea")
    assert flip_of(Recipe.from_yaml(text.input_value())) == 0.75

    tab.retype(text, "steps: [{type: flip, p: 0.1}]")
    assert flip_of(Recipe.from_yaml(tab.download(".st-key-save-recipe")[1])) == 0.1

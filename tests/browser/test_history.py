"""No change of the recipe is lost, whichever page made it and whatever the browser does."""

from inspector import Recipe


def sidebar(tab):
    return tab.page.get_by_test_id("stSidebar").inner_text()


def test_a_wrong_value_holds_up_only_itself_and_outlasts_a_reload(tab):
    stock = Recipe.load("torchvision-retinanet")
    tab.open("targets", recipe=stock.name, panel="Parameters")
    tab.type_in("pos_thresh", "0.3")
    tab.type_in("sizes", "16, 32, 64, 128, 256")
    tab.type_in("sizes_per_level", "1")
    wanted = stock.edit("targets", 0, sizes=[16, 32, 64, 128, 256], sizes_per_level=1)
    assert tab.reload().recipe == wanted
    assert tab.control("pos_thresh").input_value() == "0.3" and "pos_thresh" in sidebar(tab)

    name, content = tab.download(".st-key-save-recipe")
    assert name == "torchvision-retinanet-edited.yaml" and Recipe.from_yaml(content) == wanted
    tab.edit(tab.page.get_by_role("button", name="Discard this pos_thresh").click)
    assert tab.recipe == wanted and "Refused" not in sidebar(tab)


def test_refused_yaml_is_kept_and_never_seems_applied(tab):
    text, box = "steps: [{type: flpi}]", tab.page.locator(".st-key-recipe-yaml textarea")
    tab.open("augment", recipe="yolov5").click("Load or edit YAML")
    tab.retype(box, text)
    tab.page.keyboard.press("Escape")
    with tab.rerun():
        box.blur()
    tab.click("Back to the controls")
    tab.edit(tab.control("Run flip").click)
    assert "your YAML" in sidebar(tab)
    tab.reload().click("Load or edit YAML")
    assert box.input_value() == text and "'flip'" in tab.text
    assert "`" not in tab.text


def test_presets_files_and_back_share_one_history(tab):
    tab.open("augment", recipe="yolov5").edit(tab.control("Run flip").click)
    first = tab.recipe
    tab.choose("Recipe", "ssd300")
    tab.edit(tab.control("Run flip").click)
    second = tab.recipe
    tab.click("Load or edit YAML")
    file = {"name": "mine.yaml", "mimeType": "text/yaml", "buffer": b"steps: [{type: grey}]"}
    tab.page.locator("input[type=file]").set_input_files(file)
    tab.page.wait_for_url("**recipe=mine.yaml**")

    assert tab.settle().back().recipe == second
    tab.reload().click("Redo")
    assert tab.query["recipe"] == "mine.yaml"
    tab.go("Health")
    for expected in second, Recipe.load("ssd300"), first:
        tab.click("Undo")
        assert tab.recipe == expected


def test_suggestions_are_applied_once_and_undone_one_by_one(tab):
    stock, apply = Recipe.load("paddle-yolov3"), tab.page.get_by_role("button", name="Apply").first
    tab.open("coverage", recipe=stock.name, tab="Suggestions", batch_size=5, epochs=2)
    with tab.rerun():
        apply.dblclick(delay=150)
    once = tab.recipe
    tab.click("Apply")
    twice = tab.recipe
    assert len({stock, once, twice}) == 3
    assert Recipe.from_yaml(tab.download(".st-key-save-recipe")[1]) == twice

    tab.switch_to("Objects")
    tab.enter("Epochs to scan", 1)
    tab.reload()
    for expected in once, stock:
        tab.click("Undo")
        assert tab.recipe == expected and tab.query["batch_size"] == "5"

"""Branches in the recipe editor, and the recipe as a library's code."""


def test_a_step_joins_a_group_and_goes_out_as_code(tab):
    tab.open("augment", recipe="paddle-yolov3-eval")
    tab.pick("Add to Steps", "choose")
    tab.pick("Add to Steps", "blur")
    tab.pick("branch", "group 1")
    assert dict(tab.recipe.named_steps)["blur"].branch == "group 1"
    assert tab.page.locator(".entry.branched .name i").inner_text() == "if group 1"
    tab.click("Download")
    tab.page.get_by_role("tab", name="torchvision").click()
    tab.page.get_by_text("transform.py").wait_for()
    assert "v2.RandomApply" in tab.page.get_by_test_id("stCode").last.inner_text()

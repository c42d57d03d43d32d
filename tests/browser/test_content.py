"""Suspects, similar objects and the map, on a sample that comes with its embeddings."""


def test_similar_objects_are_a_selection_that_can_be_edited(tab, samples):
    tab.open("browse", data=samples / "scenes", show="objects", label="sailboat", sort="largest")
    tab.click_tile(0)
    tab.click("Similar")
    assert "24 objects" in tab.text
    assert tab.captions.count("sailboat") > 18
    tab.click("Edit")
    assert tab.page.get_by_text("The 24 objects that pass the filters").is_visible()


def test_a_lasso_on_the_map_shows_the_crops_inside(tab, samples):
    tab.open("browse", data=samples / "scenes", show="objects", map="on")
    everything = tab.page.locator(".st-key-tally strong").inner_text()
    area = tab.page.locator(".nsewdrag").bounding_box()
    corners = [(0.05, 0.05), (0.5, 0.05), (0.5, 0.6), (0.05, 0.6), (0.05, 0.1)]
    path = [(area["x"] + x * area["width"], area["y"] + y * area["height"]) for x, y in corners]
    with tab.rerun():
        tab.page.mouse.move(*path[0])
        tab.page.mouse.down()
        for point in path[1:]:
            tab.page.mouse.move(*point, steps=4)
        tab.page.mouse.up()
    lassoed = tab.page.locator(".st-key-tally strong").inner_text()
    assert 0 < int(lassoed.split()[0]) < int(everything.split()[0])
    assert tab.reload().page.locator(".st-key-tally strong").inner_text() == lassoed
    tab.switch_to("Suspicion")
    assert "Not in doubt" in tab.text

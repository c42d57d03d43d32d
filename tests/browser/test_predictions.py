"""My model misses these. Is it the model, the recipe or the label?"""


def test_from_a_confusion_to_its_picture_and_back(tab):
    tab.open("predictions", predictions_tab="Confusion matrix")
    cell = tab.page.locator(".st-key-confusions .scatterlayer .point").first
    with tab.rerun():
        cell.hover(force=True)
        tab.page.wait_for_selector(".hoverlayer .hovertext")
        tab.page.mouse.down()
        tab.page.mouse.up()
    shown = tab.captions
    assert set(shown) == {"Found"}
    tab.click_tile(0)
    assert "/browse" in tab.page.url and "Under the predictions" in tab.text
    assert tab.page.get_by_role("button", name="Scores").is_visible()
    assert tab.back().captions == shown


def test_a_point_of_a_curve_sets_the_threshold(tab):
    tab.page.set_viewport_size({"width": 900, "height": 768})
    tab.open("predictions", predictions_tab="Precision and recall", curve="sailboat")
    with tab.rerun():
        tab.page.locator(".st-key-curves .scatterlayer .point").nth(30).hover(force=True)
        tab.page.wait_for_selector(".hoverlayer .hovertext")
        tab.page.mouse.down()
        tab.page.mouse.up()
    assert float(tab.query["min_score"]) > 0.4 and tab.captions and not tab.cut_off


def test_a_row_of_what_failures_have_in_common_opens_its_crops(tab):
    tab.page.set_viewport_size({"width": 900, "height": 768})
    tab.open("predictions", predictions_tab="In common")
    assert "Recall" in tab.text and tab.captions
    with tab.rerun():
        tab.page.get_by_text("AP by class").click()
    table = tab.page.locator(".st-key-common-class").bounding_box()
    with tab.rerun():
        tab.page.mouse.move(table["x"] + 30, table["y"] + 75)
        tab.page.mouse.click(table["x"] + 30, table["y"] + 75, delay=60)
    assert f"Not found, of {tab.query['cases']}" in tab.text and not tab.cut_off

"""From a question to its answer on the Health, Coverage and Loader pages, in a real browser."""

import io
import re
import subprocess
import sys
from pathlib import PurePath

import pandas as pd
import pytest

from inspector import Loader, Pipeline, check, embed, open_dataset
from inspector.embeddings.findings import content_findings, with_content
from inspector.recipe_coverage.summary import summarize


@pytest.fixture(scope="module")
def scenes(samples):
    return samples / "scenes"


def summarised(path, recipe, epochs=1):
    return summarize(Pipeline(open_dataset(path), recipe), epochs)


def click_on(tab, selector):
    """The last such mark of a chart. Plotly takes a click only after it has seen the pointer."""
    mark = tab.page.locator(selector).last.bounding_box()
    tab.page.mouse.move(mark["x"] + mark["width"] / 2, mark["y"] + mark["height"] / 2, steps=3)
    tab.page.wait_for_function(
        """selector => document.querySelector(selector).closest('.js-plotly-plot')._hoverdata""",
        arg=selector,
    )
    tab.page.mouse.down()
    tab.page.mouse.up()


def click_second_row(tab):
    grid, second_row = tab.page.locator(".dvn-scroller"), {"x": 90, "y": 70}
    grid.hover(position=second_row)
    with tab.rerun():
        grid.click(position=second_row, delay=100)


def count_shown(tab):
    return int(tab.page.locator(".st-key-browse-cases p").first.inner_text().split()[0])


def test_is_anything_in_this_dataset_broken(tab, samples):
    data = open_dataset(samples / "defects")
    findings = with_content(check(data), content_findings(embed(data)))
    tab.open("health", data=samples / "defects")
    assert f"{(findings['severity'] == 'error').sum()} errors" in tab.text and tab.fits

    tab.click("Image in two splits")
    assert tab.captions[1] == "split-leak.jpg" and "in one split" in tab.text
    left, right = (tile.bounding_box() for tile in tab.page.locator(".tile").all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    assert b"Image in two splits" in tab.download(".st-key-report")[1]
    table = pd.read_csv(io.BytesIO(tab.download(".st-key-findings-csv")[1]))
    assert table["code"].tolist() == findings["code"].tolist()

    tab.click("Box past the edge")
    tab.click_tile(0)
    row = findings.set_index("code").loc["out-of-bounds", "object"]
    assert "/browse" in tab.page.url and tab.query["object"] == str(row)


def test_which_objects_are_never_learned_and_what_would_fix_that(tab, scenes):
    before = summarised(scenes, "paddle-yolov3", epochs=2)
    tab.open("coverage", data=scenes, recipe="paddle-yolov3", epochs=2)
    assert (
        f"{before.totals.never_trained} of {before.totals.objects} objects" in tab.text and tab.fits
    )
    tab.click("Download")
    saved = pd.read_parquet(io.BytesIO(tab.download(".st-key-fates-parquet")[1]))
    assert saved["reason"].tolist() == before.table["reason"].tolist()
    objects = pd.read_csv(io.BytesIO(tab.download(".st-key-objects-csv")[1]))
    assert objects["outcome"].tolist() == before.outcomes.objects["outcome"].tolist()
    assert b"never trained" in tab.download(".st-key-report")[1]
    tab.press("Escape")

    tab.switch_to("Suggestions")
    card = tab.page.locator("[class*=st-key-suggestion-]").filter(has_text="max_boxes")
    with tab.rerun():
        card.get_by_role("button", name="Apply").click()
    after = summarised(scenes, tab.recipe, epochs=2).totals
    assert after.never_trained < before.totals.never_trained
    assert f"{after.never_trained} of {after.objects} objects" in tab.text

    tab.switch_to("Objects")
    tab.click_tile(0)
    assert "/targets" in tab.page.url and f"Object {tab.query['object']} " in tab.text


def test_bars_rows_and_points_lead_to_their_objects(tab, scenes):
    summary = summarised(scenes, "paddle-yolov3")
    classes = summary.breakdown("class").set_index("group")
    tab.open("coverage", data=scenes, recipe="paddle-yolov3", tab="Breakdown", epochs=1)
    tab.click_bar("groups", 0)
    assert count_shown(tab) == classes.loc["sailboat", "never_trained"]

    click_second_row(tab)
    name = tab.query["pick"]
    assert count_shown(tab) == classes.loc[name, "objects"]
    with tab.rerun():
        tab.page.locator(".st-key-browse-cases button").first.click()
    assert "/browse" in tab.page.url and set(tab.captions) == {name}

    tab.open("coverage", data=scenes, recipe="paddle-yolov3", tab="Size and shape", epochs=1)
    with tab.rerun():
        click_on(tab, ".st-key-points .scatterlayer .point")
    assert count_shown(tab) == 1 and tab.fits

    tab.switch_to("Drag a box")
    plot = tab.page.locator(".st-key-shapes .nsewdrag").bounding_box()
    with tab.rerun():
        tab.page.mouse.move(plot["x"] + 2, plot["y"] + 2)
        tab.page.mouse.down()
        tab.page.mouse.move(plot["x"] + plot["width"] / 2, plot["y"] + plot["height"] - 2, steps=4)
        tab.page.mouse.up()
    selected = tab.page.evaluate(
        """() => document.querySelector('.st-key-shapes .js-plotly-plot').data
                   .flatMap(trace => trace.selectedpoints ?? []).length"""
    )
    # Plotly marks the points anew from the rounded box, so one on its edge may differ.
    assert 20 < count_shown(tab) == pytest.approx(selected, abs=1) and selected < 400


def test_what_was_in_the_batch_at_step_4312(tab, scenes):
    pipeline = Pipeline(open_dataset(scenes), "torchvision-retinanet", seed=3)
    loader = Loader(pipeline, batch_size=4, rank=1, world_size=2)
    epoch, step = divmod(4312, len(loader))
    batch = loader.batch(epoch, step)
    names = [PurePath(pipeline.data.path(index)).name for index in batch["index"]]
    assert tab.follow(loader.link(epoch, step)).captions == names and tab.fits

    tab.follow(loader.link(0, 0))
    assert tab.captions != names
    tab.enter("Step", 4312)
    tab.click(f"Count from the start of training: epoch {epoch}, step {step}")
    assert tab.captions == names and "Every value is finite" in tab.text
    tab.enter("Step", 3)
    assert "Epoch 0, step 3 " in tab.text
    tab.enter("Step", 99_999_999)
    assert "beyond the first" in tab.text and "Start again" not in tab.text
    tab.enter("Step", 4312)

    tab.click_tile(2)
    assert "/targets" in tab.page.url and tab.query["image"] == str(batch["index"][2])
    tab.page.get_by_text(f"in the batch of 4 at step {step}").first.wait_for()


def test_how_do_i_train_on_exactly_what_i_tuned(tab, scenes, tmp_path):
    tab.open("coverage", data=scenes, recipe="paddle-yolov3", tab="Anchors", seed=7, epochs=2)
    click_second_row(tab)
    assert tab.query["versus"] == "Fitted anchors" and "by changing to" in tab.text
    tab.switch_to("Anchors")
    tab.click("Apply")
    with tab.rerun():
        click_on(tab, ".st-key-anchors .scatterlayer .trace:first-child .point")
    assert "/targets" in tab.page.url and "object" in tab.query
    tab.go("Loader")
    tab.press("ArrowRight")
    rows = tab.page.locator("tbody tr")
    canvas = re.search(r"samples of (\d+ × \d+) px", tab.text)[1]
    rows.first.filter(has_text=canvas).wait_for(state="attached")  # the table is redrawn late
    shown = {row.locator("td").first.text_content(): row.locator("td") for row in rows.all()}
    shapes = {key: cells.nth(1).text_content() for key, cells in shown.items()}
    names = tab.captions

    tab.switch_to("Python")
    (tmp_path / "paddle-yolov3-edited.yaml").write_bytes(tab.download(".st-key-save-recipe")[1])
    script = tab.page.get_by_test_id("stCode").inner_text()
    script += """
print([data.path(index).rpartition("/")[2] for index in shown["index"]])
print({key: " × ".join(map(str, array.shape)) for key, array in shown.items()})
print(recipe == inspector.Recipe.load("paddle-yolov3"))
"""
    command = [sys.executable, "-X", "utf8", "-c", script]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    assert run.stdout.splitlines() == [str(names), str(shapes), "False"]

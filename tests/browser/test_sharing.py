"""Links, tabs, other people's names, and a host that others use."""

import json

from inspector import Recipe
from inspector.links import Address, DatasetArguments, Place
from tests.app.support import AWKWARD, write_coco
from tests.browser.driver import serve


def test_a_link_restores_the_view_and_tabs_keep_their_own(new_tab, samples):
    edited = Recipe.load("atss").replace(steps=[{"type": "flip", "p": 1}])
    place = Place(seed=4, epoch=2, image=1, object=18)
    link = Address(DatasetArguments((str(samples / "scenes"),)), edited, place, {"view": ["image"]})
    first, second = (new_tab().follow(link.url("browse")) for _ in range(2))
    view = first.query
    assert first.page.locator(".viewer").get_attribute("data-selected") == "18"
    assert first.page.get_by_label("Seed", exact=True).input_value() == "4"

    second.choose("Recipe", "ssd300")
    second.enter("Epoch", 9)
    assert (second.query["recipe"], second.query["epoch"]) == ("ssd300", "9")
    assert "edits" not in second.query

    first.go("Overview")
    first.reload().go("Browse")
    assert first.query == view
    assert "coast_01.jpg" in first.text

    first.press("ArrowRight")
    with first.rerun():
        first.page.go_back()
    assert "coast_01.jpg" in first.text


def test_names_are_shown_literally(tab, tmp_path):
    file = "*a* <i>$b$.png"
    tab.open(data=write_coco(tmp_path, AWKWARD, [file]))
    ticks = tab.page.locator(".st-key-classes .xtick text")
    ticks.first.wait_for()
    assert [tick[:17] for tick in ticks.all_text_contents()] == [name[:17] for name in AWKWARD]

    tab.open("browse", data=tmp_path / "labels.json", show="objects")
    assert tab.captions == AWKWARD
    tab.click_tile(0)
    for name in AWKWARD:
        assert name in tab.text
        assert file in tab.text
        tab.press("ArrowRight")


def test_with_a_root_nothing_outside_it_is_shown_or_written(new_tab, tmp_path):
    outside = write_coco(tmp_path / "outside", ["private"])
    root = tmp_path / "root"
    labels = write_coco(root, ["public"], ["a.png", "b.png", "c.png"])
    (root / "b.png").unlink()
    (root / "b.png").symlink_to(tmp_path / "outside" / "a.png")
    document = json.loads((root / "labels.json").read_text())
    document["images"][2]["file_name"] = str(tmp_path / "outside" / "a.png")
    (root / "c.png").unlink()
    (root / "a.png").rename(root / "inside.png")
    document["images"][0]["file_name"] = "inside.png"
    (root / "labels.json").write_text(json.dumps(document))

    with serve(labels, "--root", root) as server:
        port = server.url.rpartition(":")[2]
        assert f"ssh -N -L {port}:localhost:{port} " in server.output
        tab = new_tab(server).open("browse")
        assert tab.page.locator(".tile .problem").all_text_contents() == ["", *["No picture"] * 2]

        tab.click("Export")
        tab.retype(tab.page.get_by_label("New folder"), "../leak")
        tab.click("Export 3 images")
        assert "outside the allowed folder" in tab.text
        assert not (tmp_path / "leak").exists()

        tab.open("browse", data=outside)
        assert "outside the allowed folder" in tab.text
        assert not tab.captions


def test_a_fault_of_ours_shows_no_traceback(new_tab):
    sabotaged = (
        "import inspector.app.browse.viewer as page; page.facts = lambda *_: {}['private detail'];"
        "from inspector.cli import main; main()"
    )
    with serve(program=sabotaged) as server:
        tab = new_tab(server).open("browse")
        tab.click_tile(0)
        assert "Inspector failed here" in tab.text
        assert "private detail" not in tab.text
        assert "private detail" in server.output
        tab.click("Gallery")
        assert len(tab.captions) == 24

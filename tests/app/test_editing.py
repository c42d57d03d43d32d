import gc
import weakref
from pathlib import Path

import pytest

from inspector import open_dataset
from inspector.app import launch
from inspector.app.state import opened
from inspector.datasets.editing.edits import Edit
from inspector.datasets.editing.places import beside
from tests.app.support import open_page, settled, write_coco


@pytest.fixture
def labels(tmp_path):
    return write_coco(tmp_path / "set", ["cup", "Cup", "plate"], ["a.png", "b.png"])


def click(app, key):
    return settled(app.button(key=key).click().run())


def bulk(labels, **filters):
    app = open_page("browse", data=labels, **filters)
    app.session_state["bulk"] = True
    return app.run()


def held(app):
    return app.session_state["session"].data


def test_a_selection_is_edited_at_once_and_undone_at_once(labels):
    app = click(bulk(labels, label=["cup", "plate"]), "bulk-ignore")
    assert held(app).ignore.tolist() == [True, False, True]
    assert app.session_state["session"].query["label_edits"] == [str(beside(labels))]
    assert not held(click(app, "undo")).ignore.any()


def test_classes_are_merged(labels):
    app = bulk(labels, label="Cup")
    app.selectbox(key="bulk-into").select("cup")
    app.session_state["bulk"] = True
    app.run().session_state["bulk"] = True
    assert "lowers by one the number of each class after" in app.warning[0].value
    assert "plate" in app.warning[0].value
    assert held(click(app, "bulk-merge")).edited.renumbered == ["plate"]
    assert open_dataset(labels, edits=beside(labels)).class_names == ["cup", "plate"]


def test_a_class_is_chosen_once_and_no_earlier_version_is_kept(labels):
    app, versions = open_page("browse", data=labels, view="image", object="0"), []
    for name in "plate", "Cup", "plate", "cup", "Cup":
        app = settled(app.selectbox(key="relabel").select(name).run())
        assert held(app).class_names[held(app).classes[0]] == name
        assert app.selectbox(key="relabel").value is None
        versions.append(weakref.ref(held(app)))
    gc.collect()
    assert len(held(app).edited.edits) == 5
    assert not any(version() for version in versions[:-2])


def test_the_scan_of_an_earlier_version_is_let_go(labels):
    app, versions = open_page("coverage", data=labels, label_edits=beside(labels), epochs="1"), []
    for name in "abc":
        versions.append(weakref.ref(held(app)))
        edit = Edit("rename", was=held(app).class_names[0], label=name)
        opened.editor(app.session_state["session"].source).record(edit)
        app = settled(app.run())
    gc.collect()
    assert held(app).class_names[0] == "c" and "1 epoch" in app.header[0].value
    # Streamlit keeps the callbacks of the page that it started on, and so the first.
    assert not any(version() for version in versions[1:])


def test_a_link_shows_what_it_names_and_offers_the_saved_edits(labels):
    click(open_page("browse", data=labels, view="image", object="0"), "decide-d")
    app = open_page(data=labels)
    assert len(held(app).boxes) == 3
    assert len(held(click(app, "saved-edits-sidebar")).boxes) == 2


def test_the_viewer_stays_on_its_image_when_an_earlier_one_comes_back(labels):
    app = click(open_page("browse", data=labels, view="image"), "decide-x")
    assert app.session_state["session"].place.image == 0
    assert click(app, "undo").session_state["session"].place.image == 1


def test_under_a_root_the_edits_stay_inside_it(labels, tmp_path, monkeypatch):
    monkeypatch.setenv(launch.ROOT_VARIABLE, str(tmp_path / "set"))
    click(open_page("browse", data=str(tmp_path / "set"), view="image", object="0"), "decide-d")
    assert len(list((tmp_path / "set").glob("*.edits.jsonl"))) == 1
    app = open_page("browse", data=labels, label_edits=str(tmp_path / "outside.jsonl"))
    assert "outside the allowed folder" in app.error[0].value
    assert [path.name for path in tmp_path.iterdir()] == ["set"]


def test_the_diff_page_takes_another_version(labels, tmp_path):
    earlier = write_coco(tmp_path / "earlier", ["cup", "Cup"])
    app = open_page("diff", data=labels, earlier=earlier)
    assert app.header[0].value == "1 object added; 1 image added"
    assert "no such image" in click(app, "entry-image-added").main.caption[0].value


def test_a_link_keeps_its_object_when_an_earlier_one_is_deleted(labels):
    click(open_page("browse", data=labels, view="image", object="1"), "decide-g")
    link = (
        open_page(data=labels, label_edits=beside(labels), object="2")
        .session_state["session"]
        .query
    )
    click(open_page("browse", data=labels, view="image", object="0"), "decide-d")
    session = open_page("browse", **link).session_state["session"]
    assert session.data.objects["label"][session.place.object] == "plate"
    assert session.query["object"] == ["2"]


def test_an_edit_inside_the_opened_folder_does_not_read_the_dataset_again(labels, tmp_path):
    click(open_page("browse", data=labels, view="image", object="0"), "decide-g")
    app = open_page("browse", data=str(tmp_path / "set"), view="image", object="1")
    source = held(app)
    assert held(click(app, "decide-d")).edited.source is source
    assert len(held(app).edited.edits) == 2


def test_an_export_without_the_saved_edits_says_so(labels, tmp_path):
    click(open_page("browse", data=labels, view="image", object="0"), "decide-d")
    app = open_page(data=labels)
    app.session_state["export"] = True
    assert "not applied" in app.run().warning[0].value
    app.session_state["export"] = True
    (button,) = (button for button in app.button if button.label == "Export 2 images")
    assert "lacks the dataset's saved edits" in settled(button.click().run()).warning[0].value


def test_the_earlier_version_is_opened_with_the_same_options(labels, tmp_path):
    earlier = write_coco(tmp_path / "earlier", ["cup", "Cup", "plate"], ["a.png", "b.png"])
    for path in labels, earlier:
        Path(path).write_text(Path(path).read_text().replace("40, 20, 20]", "0.4, 0.2, 0.2]"))
    app = open_page("diff", data=labels, earlier=earlier, relative="true")
    assert app.header[0].value == "No differences"
    assert "3 objects" in settled(app.toggle[0].set_value(True).run()).header[0].value

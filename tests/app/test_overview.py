import json

import pytest

from inspector import diagnose, open_dataset
from tests.app.support import open_page, write_coco


def class_chart(app):
    return json.loads(app.get("plotly_chart")[0].proto.spec)


def test_the_histogram_counts_crowds_apart(samples):
    objects = open_dataset(samples / "scenes").objects
    chart = class_chart(open_page())
    names = chart["layout"]["xaxis"]["ticktext"]
    plain, crowds = (bars["y"] for bars in chart["data"] if "hovertext" in bars)
    for heights, counted in (plain, ~objects["crowd"]), (crowds, objects["crowd"]):
        assert heights == objects["label"][counted].value_counts()[names].tolist()
    assert plain == sorted(plain, reverse=True)


def test_by_split_the_bars_add_up(samples):
    app = open_page(data=str(samples / "defects"))
    whole = class_chart(app)["data"][0]["y"]
    parts = class_chart(app.toggle("view-by_split").set_value(True).run())["data"]
    train, val = (bars["y"] for bars in parts if bars.get("meta", "").startswith("in "))
    assert [a + b for a, b in zip(train, val, strict=True)] == whole


def test_1200_classes_come_a_page_at_a_time_and_can_be_searched(tmp_path):
    app = open_page(data=write_coco(tmp_path, [f"class {number}" for number in range(1200)]))
    assert len(class_chart(app)["layout"]["xaxis"]["ticktext"]) == 40
    next(box for box in app.text_input if box.label == "Find a class").set_value("S 1199").run()
    assert class_chart(app)["layout"]["xaxis"]["ticktext"] == ["class 1199"]


@pytest.mark.parametrize("name", ["signs", "lanes", "defects", "poses", "harbour", "land"])
def test_every_sample_has_its_charts(samples, name):
    app = open_page(data=str(samples / name))
    assert not app.error
    assert len(app.get("plotly_chart")) >= 6


def test_images_without_labels_say_what_to_do(samples):
    assert "no labels" in open_page(data=str(samples / "scenes" / "images")).info[0].value


@pytest.mark.parametrize(("deleted", "warned"), [(["a.png"], False), (["a.png", "b.png"], True)])
def test_it_says_when_the_image_files_are_absent(tmp_path, deleted, warned):
    labels = write_coco(tmp_path / "set", ["cat"], ["a.png", "b.png"])
    for name in deleted:
        (tmp_path / "set" / name).unlink()
    warnings = [warning.value for warning in open_page(data=labels).warning]
    assert ["a.png does not exist" in warning for warning in warnings] == [True] * warned


@pytest.mark.parametrize(("name", "noun"), [("scenes", "crowd"), ("signs", "do-not-care region")])
def test_unreadable_words_are_not_called_crowds(samples, name, noun):
    app = open_page(data=str(samples / name))
    count = open_dataset(samples / name).crowd.sum()
    assert f"**{count}** {noun}s" in [button.label for button in app.button]
    assert class_chart(app)["data"][-1]["name"] == f"{noun}s"


def test_it_leads_with_the_problems_that_the_library_finds(samples):
    app = open_page(data=str(samples / "run"))
    messages = diagnose(open_dataset(samples / "run"), content=True).problems["message"]
    assert [text.value for text in app.main.text] == [
        f"{n}. {m}" for n, m in enumerate(messages, 1)
    ]
    assert [box.label for box in app.sidebar.selectbox] == [
        "Recipe"
    ] and not app.sidebar.number_input


def test_a_yolo_set_begins_with_a_yolo_recipe(samples):
    app = open_page("augment", data=str(samples / "run/dataset"))
    assert app.sidebar.selectbox("recipe").value == "yolo11"

import pytest

from inspector import Pipeline, evaluate, open_dataset, open_predictions
from tests.app.support import write_coco
from tests.support import pipeline


def test_a_trace_shows_every_stage_its_encoder_and_the_fates(samples):
    trace = Pipeline(open_dataset(samples / "scenes"), "paddle-yolov3").trace(1)
    html = trace._repr_html_()
    assert html.count('<img src="data:image/') == len(trace.stages) + 1
    assert html.count("<td>trained</td>") == (trace.fates["fate"] == "trained").sum() > 0


def test_names_stay_text(tmp_path):
    data = open_dataset(write_coco(tmp_path, ["<script>"], ["<i>.png"]))
    record = {"image_id": data.images["id"][0], "category_id": 0, "bbox": [0, 0, 2, 2], "score": 1}
    for shown in (
        data,
        Pipeline(data, "atss").trace(0),
        evaluate(data, open_predictions([record], data)),
    ):
        html = shown._repr_html_()
        assert "<script>" not in html and "<i>" not in html
        assert "&lt;script&gt;" in html and "&lt;i&gt;" in html


@pytest.mark.parametrize(
    "name", ["scenes", "defects", "harbour", "land", "lanes", "poses", "signs"]
)
def test_a_dataset_shows_its_totals_and_some_images(samples, name):
    data = open_dataset(samples / name)
    html = data._repr_html_()
    assert f"{len(data)} images, {len(data.boxes)} objects" in html
    assert html.count('<img src="data:image/') == min(len(set(data.image_of)), 6)
    assert "<img" not in data.select(images=[])._repr_html_()


def test_an_evaluation_shows_its_metrics_and_its_worst_images(samples):
    data = open_dataset(samples / "scenes")
    result = evaluate(data, open_predictions(samples / "predictions/scenes.json", data))
    html = result._repr_html_()
    assert f"<td>{result.metrics['AP']:.3f}</td>" in html
    assert html.count('<img src="data:image/') == 4
    assert f"<b>{result.worst_images()['image'][0]}: " in html


def test_a_broken_image_says_so():
    assert (
        "0.png is broken"
        in pipeline({"width": 9, "height": 9, "broken": True}).trace(0)._repr_html_()
    )

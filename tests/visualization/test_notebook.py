from inspector import Pipeline, open_dataset
from tests.app.support import write_coco
from tests.support import pipeline


def test_a_trace_shows_every_stage_its_encoder_and_the_fates(samples):
    trace = Pipeline(open_dataset(samples / "scenes"), "paddle-yolov3").trace(1)
    html = trace._repr_html_()
    assert html.count('<img src="data:image/') == len(trace.stages) + 1
    assert html.count("<td>trained</td>") == (trace.fates["fate"] == "trained").sum() > 0


def test_names_stay_text(tmp_path):
    data = open_dataset(write_coco(tmp_path, ["<script>"], ["<i>.png"]))
    html = Pipeline(data, "atss").trace(0)._repr_html_()
    assert "<script>" not in html and "<i>" not in html
    assert "&lt;script&gt;" in html


def test_a_broken_image_says_so():
    assert (
        "0.png is broken"
        in pipeline({"width": 9, "height": 9, "broken": True}).trace(0)._repr_html_()
    )

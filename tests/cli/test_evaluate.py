import json

import numpy as np
import pytest

from inspector.cli import main
from tests.app.support import write_coco

NAMES = ["[red]cup\x1b[2J", "<b>mug</b>"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """The model finds the first of two objects, and sees a second cup."""
    write_coco(tmp_path / "set", NAMES)
    found = [
        {"image_id": 0, "category_id": 0, "bbox": [left, 40, 20, 20], "score": score}
        for left, score in ((10, 0.9), (150, 0.8))
    ]
    (tmp_path / "found.json").write_text(json.dumps(found))
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, *capsys.readouterr()

    return run


def test_it_leads_with_the_result_and_names_stay_text(run):
    code, printed, _ = run("evaluate set -p found.json")
    assert code == 0 and "finds 1 of 2 objects" in printed.splitlines()[0]
    assert "Missing label" in printed and "\x1b" not in printed and "hide them" in printed


@pytest.mark.parametrize(("limit", "status"), [(0.49, 0), (0.51, 1)])
def test_json_and_the_gate(run, limit, status):
    code, printed, _ = run(f"evaluate set -p found.json -r atss --json --min-ap {limit}")
    document = json.loads(printed, parse_constant=pytest.fail)
    assert (code, document["passed"]) == (status, not status)
    assert document["metrics"]["AP"] == pytest.approx(0.5) and document["objects"]["missed"] == 1
    assert document["recall_by_outcome"][0]["recall"] == 0.5
    assert document["suspects"][0]["kind"] == "missing-label"


def test_the_report_has_a_section(run, tmp_path):
    assert run("report set -p found.json -o found.json")[0] == 2
    run("report set -p found.json")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert 'id="predictions"' in page and "Missing label" in page and "<b>mug" not in page


def test_a_run_brings_its_predictions_its_model_and_its_recipe(run, tmp_path):
    from tests.models import write_model

    run("convert set --to yolo -o yolo")
    (tmp_path / "run/weights").mkdir(parents=True)
    arguments = "task: detect\nmodel: yolov8n.pt\ndata: yolo/data.yaml\nimgsz: 64\nepochs: 2"
    (tmp_path / "run/args.yaml").write_text(arguments)
    assert "save_json" in run("evaluate run")[2]
    write_model(tmp_path / "run/weights/best.onnx", [[0, 0, 1, 1]] * 84, np.full((84, 2), 0.5))
    assert "recall_by_outcome" in json.loads(run("evaluate run --json")[1])
    (result,) = json.loads(run("coverage run --model run/weights/best.onnx --json")[1])["recipes"]
    assert (result["candidates_only"], result["never_trained"]) == (False, 2)

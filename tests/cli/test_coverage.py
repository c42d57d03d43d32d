"""`inspector coverage`, `anchors` and `report`."""

import json

import pandas as pd
import pytest

from inspector import Recipe
from inspector.cli import main

NAME = "=[red]cup\x1b[2J"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """In a folder with 50 objects and a crowd, of which `small.yaml` loses one."""
    boxes = [[5, 5, 2, 2]] + [[10, 10, 3, 300]] * 50
    labels = {
        "images": [
            {"id": n, "file_name": f"@{n}.jpg", "width": 320, "height": 320} for n in range(51)
        ],
        "categories": [{"id": 1, "name": NAME}],
        "annotations": [
            {"id": n, "image_id": n, "category_id": 1, "bbox": box, "iscrowd": int(n == 50)}
            for n, box in enumerate(boxes)
        ],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    (tmp_path / "small.yaml").write_text(
        "steps: [{type: min_area, area: 9}]\ntargets: [{type: rpn_fpn}]"
    )
    (tmp_path / "free.yaml").write_text("steps: [{type: min_area, area: 9}]")
    (tmp_path / "v5.yaml").write_text("targets: [{type: yolov5}]")
    monkeypatch.chdir(tmp_path)

    def run(command, *options):
        name, *rest = command.split()
        with pytest.raises(SystemExit) as stop:
            main([name, "labels.json", *rest, *options])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("limit", "status"),
    [("2%", 0), ("0.02", 0), (" 2 %", 0), ("100%", 0), ("1.99%", 1), ("0", 1), (".01", 1)]
    + [(text, 2) for text in ("2", "1", "101%", "-1%", "nan", "1e999", "", "2,5%")],
)
def test_the_gate_is_a_share_of_what_is_not_ignored(run, limit, status):
    code, _, errors = run("coverage -r small.yaml", f"--max-lost={limit}")
    assert code == status
    assert ["", "2.00% lost is over the limit", "such as 2% or 0.02"][status] in errors


def test_a_gate_missed_by_a_hair_gives_the_counts(run):
    _, _, errors = run("coverage -r small.yaml", "--max-lost=1.9999%")
    assert "1 of 50, where it allows 0" in errors


def test_the_other_gate_counts_objects_that_are_never_trained(run, tmp_path):
    (tmp_path / "once.yaml").write_text("steps: [{type: min_area, area: 9, epochs: [0, 0]}]")
    assert run("coverage -r once.yaml --max-never-trained 0")[0] == 0
    assert run("coverage -r once.yaml --max-never-trained 0 --epochs 1")[0] == 1


def test_the_table_shows_names_as_text(run):
    code, printed, _ = run("coverage -r small.yaml")
    assert code == 0
    assert printed.startswith("In 100 epochs, 1 of 50 objects is never trained (2.00%)")
    assert "=[red]cup\\x1b[2J" in printed
    assert "\x1b" not in printed
    assert "under 4 px" not in printed
    assert "under 4 px" in run("coverage -r small.yaml --by size")[1]


def test_json_compares_recipes(run):
    code, printed, _ = run("coverage -r free.yaml -r v5.yaml --json --by level --max-lost 5%")
    document = json.loads(printed, parse_constant=pytest.fail)
    first, second = document["recipes"]
    assert (code, document["passed"], first["lost"], second["objects_lost"]) == (1, False, 1, 49)
    assert (first["fates"]["ignored"], list(first["by"])) == (1, ["level"])
    assert {row["object"] for row in second["changes"]} == set(range(1, 50))


def test_a_comparison_lists_objects(run):
    assert "Objects lost by v5.yaml: 49" in run("coverage -r free.yaml -r v5.yaml")[1]
    assert "Against v5.yaml (faithful)" in run("coverage -r v5.yaml --compare-faithful")[1]


def test_json_gives_the_outcomes(run):
    (result,) = json.loads(run("coverage -r small.yaml --json")[1])["recipes"]
    keys = "epochs", "objects", "never_trained", "weakly_trained", "rarely_trained"
    assert [result[key] for key in keys] == [100, 50, 1, 49, 0]


def test_exports_hold_every_row(run):
    run("coverage -r small.yaml --epochs 2 --export rows.csv")
    run("coverage -r small.yaml -r v5.yaml --export rows.parquet")
    sheet, exact = pd.read_csv("rows.csv"), pd.read_parquet("rows.parquet")
    assert (len(sheet), sheet["label"][0], sheet["fate"][0]) == (102, f"'{NAME}", "dropped")
    assert (len(exact), exact["label"][0], exact["recipe"][51]) == (102, NAME, "v5.yaml")
    assert exact["path"][3].endswith("@3.jpg")


def test_the_best_suggestion_is_saved_and_passes_the_gate(run):
    assert "Fitted anchors" in run("coverage -r v5.yaml --save-best best.yaml")[1]
    assert run("coverage -r best.yaml --max-lost 2%")[0] == 0
    (result,) = json.loads(run("coverage -r v5.yaml --suggest --json")[1])["recipes"]
    assert Recipe(result["suggestions"][0]["recipe"]) == Recipe.load("best.yaml")


def test_anchors_writes_the_recipe_that_it_measured(run):
    assert "that the fit did not see" in run("anchors -r v5.yaml --trials 5 -o new.yaml")[1]
    document = json.loads(run("anchors -r v5.yaml --trials 5 --json")[1])
    assert document["after"]["lost"] < document["before"]["lost"]
    assert Recipe(document["recipe"]) == Recipe.load("new.yaml") != Recipe.load("v5.yaml")


def test_a_report_has_coverage_only_with_a_recipe(run, tmp_path):
    run("report --no-pixels")
    run("report -r v5.yaml --suggest -o full.html")
    assert 'id="coverage"' not in (tmp_path / "report.html").read_text("utf-8")
    assert "Fitted anchors" in (tmp_path / "full.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("coverage -r yolov9", "nor a preset"),
        ("coverage -r v5.yaml --by colour", "choose from class"),
        ("coverage -r v5.yaml --export rows.xlsx", ".csv or .parquet"),
        ("coverage -r v5.yaml --export absent/rows.csv", "there is no folder"),
        ("coverage -r v5.yaml -r small.yaml --save-best x.yaml", "one recipe"),
        ("anchors -r yolov8", "has anchors to fit"),
        ("report -o .", "this is a folder"),
        ("report -o labels.json", "a file of the dataset"),
        ("anchors -r v5.yaml -o ./labels.json", "a file of the dataset"),
        ("coverage -r v5.yaml --save-best labels.json", "a file of the dataset"),
        ("report -r v5.yaml -o v5.yaml", "reads that file"),
    ],
)
def test_what_cannot_run_is_refused_before_any_work(run, command, message):
    code, printed, errors = run(command)
    assert (code, printed) == (2, "")
    assert message in errors


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("coverage --export", "results.csv"),
        ("coverage --export", "results.parquet"),
        ("coverage --save-best", "hyp.yaml"),
        ("report --no-pixels -o", "index.html"),
    ],
)
def test_only_an_earlier_output_is_replaced(command, samples, tmp_path, words, name):
    verb, *options = words.split()
    line = verb, samples / "signs", "-r", "yolov5", "--epochs", 1, *options
    (mine := tmp_path / name).write_text("epoch: 1")
    assert command(*line, mine)[0] == 2 and mine.read_text() == "epoch: 1"
    mine.unlink()
    assert [command(*line, mine)[0] for _ in range(2)] == [0, 0]


def test_no_report_is_written_under_the_name_of_a_file_of_edits(command, samples, tmp_path):
    assert command("report", samples / "signs", "-o", tmp_path / "signs.edits.jsonl")[0] == 2

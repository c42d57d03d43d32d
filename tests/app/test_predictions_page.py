import json

import pytest

from inspector import open_dataset
from inspector.app.predictions import charts
from inspector.evaluation import evaluate, open_predictions
from tests.app.support import AWKWARD, captions, drawn, open_page, settled, write_coco
from tests.support import dataset


@pytest.fixture(scope="module")
def result(samples):
    data = open_dataset(samples / "scenes")
    return evaluate(data, open_predictions(samples / "predictions/scenes.json", data))


@pytest.fixture
def project(tmp_path):
    """Of four objects, the model finds the first and takes the second for the third."""
    labels = write_coco(tmp_path, AWKWARD)
    records = [
        {
            "image_id": 0,
            "category_id": 2 * at,
            "bbox": [10 + 30 * at, 40, 20, 20],
            "score": 0.9 - at / 2,
        }
        for at in range(2)
    ]
    (tmp_path / "found").mkdir()
    (tmp_path / "found/results.json").write_text(json.dumps(records))
    return {"data": labels, "predictions": str(tmp_path / "found/results.json")}


def test_the_sample_leads_with_recall_by_outcome_and_its_remedy(result):
    app = open_page("predictions")
    missed = (result.objects["status"] == "missed").sum()
    assert app.header[0].value.startswith(f"Of {missed} missed objects")
    assert set(captions(app)) == {"Missed"}
    heading = app.header[0].value
    app = settled(app.button(key="apply-remedy").click().run())
    assert "centernet" in app.session_state["session"].recipe.encoders
    assert app.header[0].value == heading  # the model was trained as before


def test_no_recipe_is_blamed_until_one_is_chosen(project):
    app = open_page("predictions", **project)
    assert "finds 1 of 4 objects" in app.header[0].value
    assert "recipe" in settled(app.button(key="trained-with").click().run()).header[0].value
    assert "recipe" not in open_page("predictions", **project, recipe="atss").header[0].value


def test_the_threshold_changes_the_statuses(project):
    assert "wrong class" in open_page("predictions", **project).header[0].value
    assert "misses 3" in open_page("predictions", **project, min_score="0.5").header[0].value


@pytest.mark.parametrize(
    ("tab", "cases", "expected"),
    [
        ("Confusion matrix", ["cell", AWKWARD[1], AWKWARD[2]], ["Wrong class"]),
        ("Confusion matrix", ["cell", AWKWARD[3], ""], ["Missed"]),
        ("Precision and recall", [], ["Wrong class", "Right"]),
        ("Suspect labels", ["suspect", "wrong-class"], ["Wrong class"]),
        ("In common", ["class", AWKWARD[2]], ["Missed"]),
        ("In common", ["image", "0"], ["Wrong class", "Missed", "Missed"]),
        ("In common", ["error", "wrong-class"], ["Wrong class"]),
        ("Objects", ["garbled"], ["Wrong class", "Missed", "Missed"]),
    ],
)
def test_each_tab_leads_to_crops(project, tab, cases, expected):
    assert (
        captions(open_page("predictions", **project, predictions_tab=tab, cases=cases)) == expected
    )


def test_browse_filters_by_status_and_draws_both(project):
    assert captions(open_page("browse", **project, status="missed", show="objects")) == AWKWARD[2:]
    assert {"Boxes", "Predictions"} <= set(
        drawn(open_page("browse", **project, view="image"))["layers"]
    )
    assert (
        "needs predictions"
        in open_page("browse", data=project["data"], status="missed").error[0].value
    )


def test_every_confusion_has_a_cell_among_many_classes(tmp_path):
    """Nine classes are each taken for another once, and twelve more are missed far more often."""
    corners = [[20 * n, 0, 20 * n + 10, 10] for n in range(45)]
    classes = [*range(9), *range(18, 30), *range(18, 30), *range(18, 30)]
    data = dataset({"width": 900, "height": 20, "boxes": corners, "classes": classes})
    table = data.objects[:9].assign(label=range(9, 18), score=0.9)
    counts = charts._matrix(evaluate(data, open_predictions(table, data)))
    assert [counts.loc[str(n), str(n + 9)] for n in range(9)] == [1] * 9


def test_a_path_that_leads_nowhere(project):
    app = open_page("predictions", data=project["data"], predictions="absent.json")
    assert "does not exist" in app.error[0].value


def test_a_review_accepts_predictions_and_forgets_what_is_fine(tmp_path):
    labels = write_coco(tmp_path / "set", ["cup", "mug"])
    found = [(10, 0.9), (40, 0.9), (100, 0.8), (150, 0.7)]  # it takes everything for a cup
    records = [
        {"image_id": 0, "category_id": 0, "bbox": [left, 40, 20, 20], "score": score}
        for left, score in found
    ]
    (tmp_path / "found.json").write_text(json.dumps(records))
    query = {"data": labels, "predictions": str(tmp_path / "found.json")}
    app = open_page(
        "predictions", **query, predictions_tab="Suspect labels", reviewing_suspects="on"
    )
    for key in "aaf":
        app = settled(app.button(key=f"decide-{key}").click().run())
    assert "No case is left" in app.success[0].value
    (leave,) = (button for button in app.button if button.label == "Back")
    assert "Suspect labels: 0" in settled(leave.click().run()).subheader[0].value
    data = open_dataset(labels, edits=app.session_state["session"].source.edits)
    assert data.objects["label"].tolist() == ["cup"] * 3
    assert evaluate(data, open_predictions(query["predictions"], data)).suspects.empty


def test_an_accepted_prediction_brings_its_outline(tmp_path):
    labels, ring = write_coco(tmp_path / "set", ["cup"]), [100, 40, 120, 40, 110, 60]
    found = {"image_id": 0, "category_id": 0, "bbox": [10, 40, 20, 20], "score": 0.9}
    records = [found, found | {"bbox": [100, 40, 20, 20], "segmentation": [ring]}]
    (tmp_path / "found.json").write_text(json.dumps(records))
    query = {"data": labels, "predictions": str(tmp_path / "found.json")}
    app = open_page("predictions", **query, reviewing_suspects="on")
    data = settled(app.button(key="decide-a").click().run()).session_state["session"].data
    assert json.loads(data.shape_texts([1])[0]) == [ring]

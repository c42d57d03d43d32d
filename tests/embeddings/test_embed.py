"""`embed` on drawn squares, with a stand-in for the network that reports each patch's colour."""

import sys

import cv2
import numpy as np
import pandas as pd
import pytest

import inspector
from inspector.app.launch import SAMPLES
from inspector.cli import main
from inspector.embeddings import backbone, classifier, detector, store
from inspector.embeddings.backbone import Backbone
from inspector.embeddings.calibration import suspicion
from inspector.embeddings.findings import content_findings
from inspector.embeddings.folds import folds_of, picture_groups
from inspector.embeddings.neighbours import inside
from inspector.embeddings.projection import project
from inspector.embeddings.run import sample_embeddings
from inspector.structures import boxes
from tests.app.support import open_page, settled

COLORS = {"red": (220, 40, 40), "green": (40, 220, 40), "blue": (40, 40, 220)}
CORNERS = ["x1", "y1", "x2", "y2"]
ODD = 23


class Colours:
    """Stands in for the network, and counts the pictures and crops that it is given."""

    def __init__(self, patch):
        self.inputs = 0
        patch.setattr(backbone, "is_installed", lambda: True)
        patch.setattr(Backbone, "download_notice", lambda _: "")
        patch.setattr(Backbone, "crop_side", 32)
        patch.setattr(Backbone, "input_size", lambda *_: (64, 64))
        patch.setattr(Backbone, "features", self)
        patch.setattr(detector, "_STEPS", 250)

    def __call__(self, pictures):
        self.inputs += len(pictures)
        count, side = len(pictures), pictures.shape[1] // 4
        grid = pictures.reshape(count, side, 4, side, 4, 3).mean(axis=(2, 4)) / 128 - 1
        grid = np.concatenate([grid, np.abs(grid), np.ones_like(grid)], axis=-1).astype(np.float32)
        return grid.mean(axis=(1, 2)), grid


@pytest.fixture(scope="module")
def network():
    pytest.importorskip("torch")
    pytest.importorskip("sklearn")
    with pytest.MonkeyPatch.context() as patch:
        yield Colours(patch)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """24 grey pictures with three squares each, but for the last, which is yellow and empty."""
    folder, rng, objects = tmp_path_factory.mktemp("squares"), np.random.default_rng(0), []
    for image in range(ODD + 1):
        picture = rng.integers(110, 146, (128, 128, 3), np.uint8)
        for quarter, label in zip(rng.permutation(4), COLORS, strict=False):
            x, y = np.multiply(divmod(quarter, 2), 64) + rng.integers(10, 30, 2)
            picture[y : y + 24, x : x + 24] = COLORS[label]
            objects += [(image, label, x, y, x + 24, y + 24)] * (image != ODD)
        picture[:] = (255, 255, 0) if image == ODD else picture
        cv2.imwrite(str(folder / f"{image}.png"), picture[..., ::-1])
    images = pd.DataFrame({"path": [str(folder / f"{n}.png") for n in range(ODD + 1)]})
    return images, pd.DataFrame(objects, columns=["image", "label", *CORNERS])


@pytest.fixture(scope="module")
def found(network, tables):
    images, objects = tables[0], tables[1].copy()
    objects.loc[0, "label"] = "blue"
    objects.loc[10, ["x1", "x2"]] += 12
    objects.loc[20, ["image", "label", *CORNERS]] = 2, "red", 52, 52, 76, 76
    return inspector.embed(inspector.from_frames(images, objects))


def test_each_planted_error_leads_its_kind_and_has_the_right_proposal(found, tables):
    first, truth = found.suspects.groupby("kind").head(1).set_index("kind"), tables[1]
    assert list(found.suspects) == ["kind", "image", "object", "label", *CORNERS, "score"]
    assert found.suspects["score"].is_monotonic_decreasing
    assert first.loc["wrong-class", ["object", "label"]].tolist() == [0, "red"]
    assert first.loc["missing-label", ["image", "label"]].tolist() == [6, "blue"]
    assert first.loc["odd-image", "image"] == ODD
    assert found.data.image_of[first.loc["spurious-label", "object"]] == 2
    for kind, row in ("bad-box", 10), ("missing-label", 20):
        proposed, right = (
            np.array([at[CORNERS]], float) for at in (first.loc[kind], truth.loc[row])
        )
        assert boxes.iou(proposed, right) > 0.6


def test_findings_are_the_suspects_that_are_trusted(found):
    shown = found.suspects[found.suspects["score"] >= 0.5]
    findings = content_findings(found)
    assert findings["code"].tolist() == shown["kind"].tolist()
    assert findings["message"].str.contains("this 'blue' looks like a 'red'").any()
    assert found.trust.set_index("kind").loc["wrong-class", "trusted"]


def test_similar_objects_have_the_same_colour(found):
    similar = found.similar(object=1, count=5)
    assert found.data.objects["label"][similar["object"]].tolist() == ["green"] * 5
    assert 1 not in similar["object"].tolist()
    assert found.similar(image=0, count=99)["image"].tolist()[-1] == ODD
    for arguments in {}, {"object": 1, "image": 1}, {"object": 999}, {"image": 0, "count": -1}:
        with pytest.raises(inspector.InspectorError):
            found.similar(**arguments)


def test_a_new_label_embeds_nothing_again(found, network):
    before, objects = network.inputs, found.data.objects
    objects.loc[0, "label"] = "red"
    again = inspector.embed(found.data.replace(objects=objects))
    assert network.inputs == before
    assert "wrong-class" not in content_findings(again)["code"].tolist()


def test_the_cache_drops_the_pictures_that_were_idle_longest(monkeypatch):
    monkeypatch.setattr(store, "MOST_PICTURES", 2)
    cache, day = store.FeatureStore("pruned"), 24 * 3600

    def kept_after(pictures, seconds):
        monkeypatch.setattr(store.time, "time", lambda: seconds)
        cache.reserve(pictures)
        cache.update({(picture, b"grid"): b"features" for picture in pictures})
        return [name for name in "abcde" if (name.encode(), b"grid") in cache]

    assert kept_after([b"a", b"b"], 0) == ["a", "b"]
    assert kept_after([b"c"], 1) == ["a", "b", "c"]  # another run may still be reading them
    assert kept_after([b"a", b"d", b"e"], 2 * day) == ["a", "d", "e"]
    cache.close()


def test_a_few_pictures_are_not_judged_and_a_missing_file_is_counted(network, tables):
    images = tables[0].head(4).assign(width=128, height=128)
    images.loc[3, "path"] += ".gone"
    few = inspector.embed(inspector.from_frames(images, tables[1].head(12)))
    assert few.suspects.empty
    assert "not judged" in few.notes[0]
    assert few.notes[-1] == "1 image could not be read."
    assert len(few.similar(object=0)) == 8
    bare = inspector.embed(inspector.from_frames(tables[0], tables[1].head(0)))
    assert bare.suspects["image"][0] == ODD


def test_the_review_accepts_a_proposal_and_remembers_what_is_fine(found, tmp_path):
    inspector.export(found.data, tmp_path / "squares")
    app = open_page("health", data=str(tmp_path / "squares"), kind="wrong-class")
    settled(app.button("start-Looking at the content").click().run())
    app.button("entry-wrong-class").click().run().button("review-findings").click().run()
    assert any("Nearest examples of" in caption.value for caption in app.caption)
    settled(app.button("decide-a").click().run())
    assert app.session_state["session"].data.objects["label"][0] == "red"
    next(button for button in app.button if button.label == "Back").click().run()
    app.button("entry-missing-label").click().run().button("review-findings").click().run()
    settled(app.button("decide-f").click().run())
    assert "No case is left" in app.success[0].value


def test_copies_share_a_fold(tables):
    images = pd.concat([tables[0], tables[0].head(5)], ignore_index=True)
    groups = picture_groups(inspector.from_frames(images, tables[1]))
    folds = folds_of(groups, classifier.FOLDS)
    assert folds[:5].tolist() == folds[-5:].tolist()
    assert len(set(folds)) == classifier.FOLDS


def test_evidence_that_tells_nothing_is_not_trusted():
    pytest.importorskip("sklearn")
    given, planted = np.random.default_rng(0).normal(size=(2, 500, 3))
    scores, trust = suspicion(given, planted, 500, 500)
    assert scores.max() < 0.5
    assert not trust.is_enough


def test_errors_that_the_proposals_would_not_undo_are_not_found():
    pytest.importorskip("sklearn")
    given, planted = np.random.default_rng(0).normal(size=(2, 500, 3))
    assert suspicion(given, planted + 6, 500, 500)[1] == (500, 500)
    _, trust = suspicion(given, planted + 6, 500, 500, is_mended=np.arange(500) < 100)
    assert trust == (500, 100) and not trust.is_enough


def test_the_map_keeps_clusters_apart_and_a_lasso_takes_what_it_holds(found):
    places, labels = project(found.vectors(True)), found.data.objects["label"].to_numpy()
    gaps = np.linalg.norm(places[:, None] - places, axis=2) + np.diag(np.full(len(places), np.inf))
    assert (labels[gaps.argmin(axis=1)] == labels).mean() > 0.85
    points, outline = (
        np.array([[5, 5], [90, 90], [np.nan] * 2]),
        np.array([[0, 0], [50, 0], [0, 50]]),
    )
    assert inside(points, outline).tolist() == [True, False, False]


@pytest.mark.parametrize("name", SAMPLES)
def test_each_sample_comes_with_its_result(samples, name):
    assert sample_embeddings(inspector.open_dataset(samples / name)), "run draw/embeddings.py"


def test_without_the_extra_one_line_says_how_to_get_it(samples, monkeypatch, capsys):
    monkeypatch.setattr(backbone, "is_installed", lambda: False)
    arguments = "check", str(samples / "defects"), "--split", "val", "--content"
    monkeypatch.setattr(sys, "argv", ["inspector", *arguments])
    with pytest.raises(SystemExit, match="2"):
        main()
    (line,) = capsys.readouterr().err.splitlines()
    assert "the extra `embed`: pip install timm scikit-learn" in line


def test_pickled_weights_are_refused(samples, tmp_path):
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(inspector.InspectorError, match=r"has no model\.safetensors"):
        inspector.embed(inspector.open_dataset(samples / "poses"), tmp_path)

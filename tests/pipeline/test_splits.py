import logging
from urllib.parse import parse_qs, urlsplit

import pytest
from PIL import Image

import inspector
from inspector import InspectorError, Loader, Pipeline
from inspector.links import Address
from tests.support import pipeline

MOSAIC = [{"type": "mosaic", "size": 32}, {"type": "mixup", "p": 1}]


def images(*splits, **more):
    return [
        {"width": 32, "height": 32, "boxes": [[4, 4, 28, 28]], "split": split, **more}
        for split in splits
    ]


def served(bound):
    return sorted(index for batch in Loader(bound, workers=0) for index in batch["index"].tolist())


@pytest.mark.parametrize(
    ("present", "evaluation", "splits", "rows"),
    [
        (["train", "val", "test", ""], False, None, [0, 3]),
        (["trainval", "Valid"], False, None, [0]),
        (["train", "val", "test"], True, None, [1]),
        (["train", "test"], True, None, [1]),
        (["val", "test"], False, None, [0, 1]),
        (["train", ""], True, None, [0, 1]),
        (["train", "val", "test"], False, "all", [0, 1, 2]),
        (["train", "val", "test"], False, "test", [2]),
        (["train", "val", "test"], True, ["train", "valid"], [0, 1]),
    ],
)
def test_an_epoch_and_a_scan_hold_the_chosen_splits(present, evaluation, splits, rows):
    bound = pipeline(*images(*present), splits=splits, order={"evaluation": evaluation})
    assert served(bound) == rows
    assert inspector.coverage(bound)["sample"].tolist() == rows
    assert bound.sample(len(present) - 1)["index"] == len(present) - 1


@pytest.mark.parametrize(
    ("splits", "cause"), [("trian", "'trian'.*'train'"), ([], "names"), (3, "3")]
)
def test_a_split_that_is_not_there_is_named(splits, cause):
    with pytest.raises(InspectorError, match=cause):
        pipeline(*images("train"), splits=splits)


def test_it_says_when_it_trains_on_validation_images(caplog):
    with caplog.at_level(logging.WARNING):
        served(pipeline(*images("train", "val")))
        assert not caplog.text
        served(pipeline(*images("val", "val")))
    assert "no training split" in caplog.text


def test_nothing_is_borrowed_from_another_split_or_a_source_of_weight_zero():
    given = [*images("train", "train", "val", source="a"), *images("train", source="b")]
    bound = pipeline(*given, steps=MOSAIC, order={"weights": {"a": 1, "b": 0}})
    table = inspector.coverage(bound, 5)
    assert set(table["object"][table["borrowed"]]) == {0, 1}


def test_an_image_whose_labels_cannot_be_parsed_is_not_trained_on(tmp_path):
    for name, text in {
        "a": "<annotation><filename>a.png</filename></annotation>",
        "b": "<a",
    }.items():
        Image.new("RGB", (32, 32)).save(tmp_path / f"{name}.png")
        (tmp_path / f"{name}.xml").write_text(text)
    data = inspector.open_dataset(tmp_path, format="voc")
    bound = Pipeline(data, inspector.Recipe({"steps": MOSAIC}))
    assert len(data) == 2
    assert served(bound) == [0]
    assert "cannot be parsed: 1 image" in bound.subset.note
    with pytest.raises(InspectorError, match="cannot be parsed"):
        bound.sample(1)


def test_a_state_is_refused_only_if_its_epoch_held_other_images():
    given = images("train", "train", "val")
    everything, training = (Loader(pipeline(*given, splits=chosen)) for chosen in ("all", None))
    earlier = {key: value for key, value in everything.state_dict().items() if key != "images"}
    everything.load_state_dict(earlier)
    training.load_state_dict(Loader(pipeline(*given, splits="train")).state_dict())
    with pytest.raises(InspectorError, match='splits="all"'):
        training.load_state_dict(earlier)
    with pytest.raises(InspectorError, match="other images"):
        everything.load_state_dict(training.state_dict())


def test_a_state_that_the_first_release_saved_resumes(samples):
    data = inspector.open_dataset(samples / "scenes")
    loader = Loader(Pipeline(data, inspector.Recipe({"steps": [{"type": "flip"}]}), splits="all"))
    loader.load_state_dict(
        {
            "version": 1,
            "recipe": "dad59daedbf21de0b5997f491ad36d85",
            "dataset": "d9574004f85e58f232b9ed48d50ce826",
            "seed": 0,
            "batch_size": 8,
            "shuffle": True,
            "drop_last": False,
            "world_size": 1,
            "epoch": 2,
            "step": 1,
        }
    )
    assert next(iter(loader))["index"].tolist() == [31, 29, 12, 24, 0, 27, 34, 9]


def test_a_link_holds_the_splits_and_what_replaces_an_unreadable_image(samples):
    bound = Pipeline(inspector.open_dataset(samples / "scenes"), "yolov5", splits="all")
    link = Loader(bound, unreadable="replace").link(0, 0)
    place = Address.parse(parse_qs(urlsplit(link).query)).place
    assert (place.splits, place.unreadable) == (("all",), "replace")

"""What one types before reading the manual gets an answer that says what to type."""

import pytest

import inspector
from tests.support import pipeline

SCENE = {"width": 64, "height": 64, "boxes": [[8, 8, 40, 40], [70, 70, 70, 70]]}


@pytest.mark.parametrize(
    "function", [inspector.coverage, inspector.outcomes, inspector.suggest, inspector.fit_anchors]
)
def test_a_dataset_in_place_of_a_pipeline(function):
    with pytest.raises(inspector.InspectorError, match=r"Pipeline\(data, recipe\)"):
        function(pipeline(SCENE).data)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda bound: inspector.coverage(bound, executor=4), "Executor as `executor`"),
        (lambda bound: inspector.coverage(bound, on_estimate=True), "a function as `on_estimate`"),
        (lambda bound: inspector.suggest(bound, progress=True), "a function as `progress`"),
        (lambda bound: inspector.fit_anchors(bound, trials=-1), "trials must"),
        (lambda bound: inspector.Summary(inspector.coverage(bound), bound), "not DataFrame"),
        (lambda bound: inspector.compare({"mine": inspector.coverage(bound)}), "a Summary"),
        (lambda bound: inspector.connect(8786).__enter__(), "address"),
    ],
)
def test_an_argument_of_another_kind(call, words):
    with pytest.raises(inspector.InspectorError, match=words):
        call(pipeline(SCENE))


def test_a_path_in_place_of_a_dataset():
    with pytest.raises(inspector.InspectorError, match="open_dataset"):
        inspector.check("labels.json")


@pytest.mark.parametrize("summaries", [{}, [None]])
def test_summaries_without_names(summaries):
    with pytest.raises(inspector.InspectorError, match="by name"):
        inspector.compare(summaries)


def test_several_splits(samples):
    with pytest.raises(inspector.InspectorError, match="concat"):
        inspector.open_dataset(samples / "defects", split=["train", "val"])


def test_an_image_past_the_last(samples):
    with pytest.raises(inspector.InspectorError, match="no image 12 among 12"):
        inspector.open_dataset(samples / "signs").read_image(12)


def test_a_summary_shows_its_result():
    bound = pipeline(SCENE)
    assert "1 of 2 appearances in view lost" in repr(
        inspector.Summary(bound, inspector.coverage(bound))
    )

"""Every preset meets real data in both modes. Each pair works, or says why it cannot."""

from functools import cache

import numpy as np
import pytest

import inspector
from inspector.diagnosis.report import report_html

SETS = [
    "coco-tiny",
    "icdar-2015",
    "lanelist-lanenet",
    "yolo-roboflow",
    "totaltext-test",
    "voc-bccd",
    "tusimple-0313",
    "yolo-obb-dota8",
    "labelme-primitives",
    "cvat-voc2012",
    "yolo-seg-coco128",
    "boxlist-roboflow",
]
OWN_SETS = {"lanenet": "lanelist-lanenet", "tensorpack-text": "icdar-2015"}


def pairs():
    """A preset gets a set of its own kind when faithful, and the sets in turn when corrected."""
    for number, preset in enumerate(inspector.presets()):
        suited_set = next(
            (name for start, name in OWN_SETS.items() if preset.startswith(start)), SETS[0]
        )
        pose = "-pose" in preset  # which refuses a set without keypoints, as Ultralytics does
        yield preset, True, "coco-keypoints" if pose else suited_set
        yield preset, False, "coco-keypoints" if pose else SETS[number % len(SETS)]


@cache
def two_images(path):
    data = inspector.open_dataset(path)
    few = data.select(images=np.unique(data.objects["image"])[:2])
    return few, inspector.check(few, pixels=False)


@pytest.mark.parametrize(("preset", "faithful", "name"), list(pairs()))
def test_loader_coverage_and_report(real, preset, faithful, name):
    data, findings = two_images(real / name)
    pipeline = inspector.Pipeline(data, inspector.Recipe.load(preset).replace(faithful=faithful))

    table = inspector.coverage(pipeline)
    summary = inspector.Summary(pipeline, table)
    assert set(table["object"]) == set(data.objects.index)
    assert table.query("fate not in ('trained', 'candidate', 'ignored')")["reason"].ne("").all()

    loader = inspector.Loader(pipeline, batch_size=1, workers=0)
    if len(loader):
        image = loader.batch(0, 0)["image"]
        assert np.isfinite(image).all() and np.ptp(image) > 0
    else:  # such as lines under a mask recipe, and coverage has said why
        assert set(table["fate"]) == {"dropped"}

    page = report_html(pipeline, summary=summary, findings=findings)
    assert 'id="coverage"' in page
    assert ('id="worst-cases"' in page) == bool(summary.outcomes.counts.undertrained)
    assert "without pixels" not in page


@pytest.mark.parametrize("preset", ["atss", "yolov5", "lanenet"])
@pytest.mark.parametrize(
    ("name", "cause"), [("coco-taco", "does not exist"), ("ctw1500-labels", "no size")]
)
def test_labels_without_their_images(real, caplog, preset, name, cause):
    data, findings = two_images(real / name)
    pipeline = inspector.Pipeline(data, preset)
    assert 'id="coverage"' in report_html(pipeline, findings=findings)
    with pytest.raises(inspector.InspectorError) as refusal:
        inspector.Loader(pipeline, batch_size=1, workers=0).batch(0, 0)
    assert cause in f"{refusal.value} {caplog.text}"

import json
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

from inspector.checks import CODES, SEVERITIES, check
from inspector.datasets import Builder, Dataset, open_dataset

CASES = {
    path.parent: expected
    for path in sorted(Path(__file__).parents[1].glob("cases/*/expected.json"))
    if not (expected := json.loads(path.read_bytes()))["error"]
}


@pytest.fixture(scope="module")
def defects(samples):
    return open_dataset(samples / "defects")


def test_exactly_the_planted_defects_are_found(defects):
    names = [Path(path).stem for path in defects.images["path"]]
    planted = [(name, name) for name in names if not name.startswith("clean")]
    planted += [
        (code, "")
        for code in (
            "orphan-annotation",
            "unused-class",
            "similar-class-names",
            "class-missing-from-split",
        )
    ]
    found = [
        (finding.code, "" if pd.isna(finding.image) else names[finding.image])
        for finding in check(defects).itertuples()
    ]
    assert sorted(found) == sorted(planted)


def test_a_repeat_points_to_its_original(defects):
    findings = check(defects).set_index("code")
    paths = defects.images["path"]
    assert findings["other"].notna().tolist() == [bool(CODES[c].other) for c in findings.index]
    assert paths[findings["other"]["split-leak"]].endswith("clean-2.jpg")
    assert paths[findings["other"]["near-duplicate-image"]].endswith("clean-5.jpg")
    repeat = findings.loc["conflicting-classes"]
    assert (defects.boxes[repeat["object"]] == defects.boxes[repeat["other"]]).all()


def test_the_gravest_come_first(defects):
    for severities in check(defects)["severity"], [code.severity for code in CODES.values()]:
        assert list(severities) == sorted(severities, key=SEVERITIES.index)


def test_without_pixels_no_image_is_read(defects, monkeypatch):
    monkeypatch.delattr(Dataset, "image_bytes")
    codes = set(check(defects, pixels=False)["code"])
    assert "self-crossing-polygon" in codes
    assert "missing-image" not in codes


def test_other_processes_find_the_same(defects):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        pd.testing.assert_frame_equal(check(defects, executor=executor), check(defects))


def test_progress_counts_images(samples):
    calls = []
    check(open_dataset(samples / "scenes"), progress=lambda *counts: calls.append(counts))
    assert calls == sorted(calls) and calls[0][0] < 60 and calls[-1] == (60, 60)


def test_nothing_to_check_gives_an_empty_table_of_the_same_types(defects):
    empty = check(Dataset(Builder().tables()))
    assert len(empty) == 0
    assert empty.dtypes.to_dict() == check(defects).dtypes.to_dict()


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_an_awkward_case_has_its_findings_and_no_other_error(folder):
    expected = CASES[folder]
    findings = check(open_dataset(folder / expected["entry"]))
    errors = set(findings["code"][findings["severity"] == "error"])
    assert errors <= set(expected["findings"]) <= set(findings["code"])


def test_real_sets_have_only_their_known_errors(real):
    errors = {}
    for name in json.loads((real / "expected.json").read_bytes()):
        findings = check(open_dataset(real / name)).query("severity == 'error'")
        if len(findings):
            errors[name] = findings["code"].value_counts().to_dict()
    assert errors == {
        "coco-taco": {"missing-image": 1500, "duplicate-id": 2},
        "ctw1500-labels": {"missing-image": 3},
        "lanelist-lanenet": {"lane-mask-mismatch": 1},
    }


def test_the_manual_lists_every_code_in_order(samples):
    manual = (samples.parent / "docs/checks.md").read_text(encoding="utf-8")
    assert re.findall(r"^\| `(\w[\w-]+)` \|", manual, re.MULTILINE) == list(CODES)

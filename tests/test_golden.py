"""Every golden vector in both modes. `INSPECTOR_GOLDEN` may name another folder of them."""

import base64
import json
import os
import zlib
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

from inspector import InspectorError

HERE = Path(__file__).parent
FOLDER = Path(os.environ.get("INSPECTOR_GOLDEN", HERE / "golden"))
RUNNERS = [
    import_module(f"tests.golden_runners.{path.stem}")
    for path in sorted((HERE / "golden_runners").glob("*.py"))
]
CASES = [
    pytest.param(path.stem, case, mode, id=f"{path.stem}-{case['name']}-{mode}")
    for path in sorted(FOLDER.glob("*.json"))
    for case in json.loads(path.read_bytes())["cases"]
    for mode in ("faithful", "corrected")
]


# What the error must name, by the case or else by its file.
CAUSES = {
    "no_anchor_fits": "R3",
    "no_background": "R5",
    "strides_with_gap_crash": "P2",
    "empty": "P3",
    "class_zero": "S3",
    "eval_sliver": "D1",
    "class_histogram": "class",
    "mx_batches": "M4",
    "packed_masks": "K1",
    "sampling_counts": "M1",
    "text_sample": "T3",
    "yolo_targets": "Y2",
}


def cause_of(file, case):
    return CAUSES.get(case) or CAUSES.get(file)


def unpack(value):
    dtype = np.dtype(value["dtype"]).newbyteorder("<")
    if "zlib" in value:
        flat = np.frombuffer(zlib.decompress(base64.b64decode(value["zlib"])), dtype)
    elif "index" in value:
        flat = np.zeros(np.prod(value["shape"], dtype=int), dtype)
        flat[value["index"]] = value["data"]
    else:
        flat = np.array(value["data"], dtype)
    return flat.reshape(value["shape"])


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def test_the_folder_holds_vectors():
    assert CASES


@pytest.mark.parametrize(("name", "case", "mode"), CASES)
def test_vector(name, case, mode):
    (run,) = (
        found
        for module in RUNNERS
        if getattr(found := vars(module).get(name), "__module__", None) == module.__name__
    )
    if "error" in case[mode]:
        with pytest.raises(InspectorError, match=cause_of(name, case["name"])):
            run(case["input"], mode == "faithful")
        return

    outputs = run(case["input"], mode == "faithful")
    for key, expected in case[mode].items():
        if not isinstance(expected, dict):
            assert plain(outputs[key]) == expected, key
            continue
        wanted, got = unpack(expected), outputs[key]
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), key
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted, err_msg=key)
            continue
        # OpenCV's versions rotate a little differently.
        rotated = name == "lane_sample" and key == "image" and "angle" in case["input"]["draws"]
        np.testing.assert_allclose(got, wanted, 1e-5, 0.03 if rotated else 1e-4, err_msg=key)

import math
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.trainers import cases

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_ultralytics.py"


@pytest.mark.skipif(not find_spec("ultralytics"), reason="`make ultralytics` installs it")
@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("detect", "yolo26n"),
        ("segment", "yolo11n-seg"),
        ("obb", "yolov8n-obb"),
        ("pose", "yolo11n-pose"),
    ],
)
def test_a_real_model_takes_a_few_steps(tmp_path, task, model):
    cases.write_labelled(tmp_path, task, 8)
    (tmp_path / "args.yaml").write_text(
        f"{{model: {model}.pt, data: data.yaml, imgsz: 96, batch: 4}}"
    )
    offline = os.environ | {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(tmp_path)}
    command = [sys.executable, EXAMPLE, tmp_path, "3"]
    done = subprocess.run(command, capture_output=True, text=True, env=offline)
    assert done.returncode == 0, done.stderr
    losses = [float(line.split()[-1]) for line in done.stdout.splitlines() if "loss" in line]
    assert len(losses) == 3 and all(0 < loss < math.inf for loss in losses)

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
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
def test_the_real_trainer_runs_an_epoch_with_a_mosaic_and_one_without(tmp_path, task, model):
    data = cases.write_labelled(tmp_path, task, 8)
    offline = os.environ | {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": str(tmp_path)}
    arguments = [f"model={model}.yaml", f"data={data}", f"project={tmp_path}", "name=run"]
    arguments += ["imgsz=96", "batch=4", "epochs=2", "close_mosaic=1"]
    command = [sys.executable, EXAMPLE, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=offline, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    losses = pd.read_csv(tmp_path / "run/results.csv").filter(like="train/").sum(axis=1)
    assert len(losses) == 2 and np.isfinite(losses).all() and losses.all()
    assert (tmp_path / "run/train_batch0.jpg").exists()

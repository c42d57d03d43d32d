"""Compares `validator_metrics` with what Ultralytics' own validator gives. It needs Ultralytics.

    python -m tests.reference.ultralytics_validator

Its validator runs on the sample datasets, with the network's output replaced by noisy copies of the
labels. Inspector then reads the `predictions.json` that it wrote. It stays offline.
"""

import os
import tempfile
from pathlib import Path

import torch
import yaml

import inspector

SAMPLES = Path(__file__).parents[2] / "sample_data"
CASES = [
    ("scenes", "yolo", "detect", {}),
    ("scenes", "yolo", "detect", {"single_cls": True}),
    ("scenes", "yolo", "detect", {"classes": [0, 2]}),
    ("harbour", "yolo-obb", "obb", {}),
    ("poses", "yolo-pose", "pose", {}),
]


def noisy(validator):
    class Noisy(validator):
        def postprocess(self, preds):
            return []

        def update_metrics(self, preds, batch):
            labels = (self._prepare_batch(at, batch) for at in range(len(batch["img"])))
            super().update_metrics([self.copies(one) for one in labels], batch)

        def copies(self, labels):
            rows = torch.arange(len(labels["cls"])).repeat(2)
            rows = rows[torch.randperm(len(rows))[: round(0.6 * len(rows))]]
            boxes = labels["bboxes"][rows].clone()
            sides = boxes[:, 2:4] - boxes[:, :2] * (self.args.task != "obb")
            boxes[:, :4] += torch.randn(len(rows), 4) * 0.06 * sides.repeat(1, 2)
            scores = torch.rand(len(rows)).sort(descending=True).values
            found = {"bboxes": boxes, "conf": scores, "cls": labels["cls"][rows].clone()}
            if "keypoints" in labels:
                found["keypoints"] = labels["keypoints"][rows].clone()
                found["keypoints"][..., :2] += torch.randn_like(found["keypoints"][..., :2]) * 5
            return found

    return Noisy


def main():
    import ultralytics
    from ultralytics.models import yolo

    validators = {
        "detect": (yolo.detect.DetectionValidator, ""),
        "obb": (yolo.obb.OBBValidator, "-obb"),
        "pose": (yolo.pose.PoseValidator, "-pose"),
    }
    torch.manual_seed(0)
    for name, kind, task, changes in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            data, folder = inspector.open_dataset(SAMPLES / name), Path(scratch)
            data = data.select(range(min(len(data), 24)))
            splits = ["train"] + ["val"] * (len(data) - 1)
            inspector.export(
                data.replace(images=data.images.assign(split=splits)), folder / "set", kind
            )
            document = yaml.safe_load((folder / "set/data.yaml").read_text())
            arguments = {"task": task, "data": str(folder / "set/data.yaml"), **changes}
            validator, ending = validators[task]
            network = ultralytics.YOLO(f"yolo11n{ending}.yaml").model
            options = {"nc": len(document["names"]), "verbose": False}
            options |= {"data_kpt_shape": document["kpt_shape"]} if task == "pose" else {}
            network = type(network)(f"yolo11n{ending}.yaml", **options)
            theirs = noisy(validator)(
                save_dir=folder / "run",
                args=arguments
                | {"save_json": True, "plots": False, "verbose": False, "mode": "val"},
            )(model=network)
            (folder / "run/args.yaml").write_text(
                yaml.safe_dump(arguments | {"version": ultralytics.__version__})
            )
            data = inspector.open_dataset(folder / "run")
            result = inspector.evaluate(data, inspector.open_predictions(folder / "run", data))
            print("Case:", task, changes)
            print("  Ultralytics", [round(v, 4) for key, v in theirs.items() if "mAP50" in key])
            print("  Inspector  ", [round(v, 4) for v in result.validator_metrics.values()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as settings:
        os.environ |= {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "0", "YOLO_CONFIG_DIR": settings}
        main()

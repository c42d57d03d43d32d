"""Record what Ultralytics itself makes of tests/trainers/cases.py. `make ultralytics` runs it.

    python tests/reference/ultralytics_peer.py               # everything, of the installed release
    python tests/reference/ultralytics_peer.py candidates    # of an older one, on PYTHONPATH

It needs Ultralytics, but not Inspector. It stays offline, with usage reporting off.
"""

import os
import random
import runpy
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

# By its path, since some releases install a `tests` package of their own.
cases = SimpleNamespace(**runpy.run_path(Path(__file__).parents[1] / "runs" / "cases.py"))
EPOCHS = 12


def dataset(file, closed=False, mode="train", **arguments):
    from ultralytics.cfg import get_cfg
    from ultralytics.data import build_yolo_dataset
    from ultralytics.data.utils import check_det_dataset

    settings, data = get_cfg(overrides=arguments | {"augmentations": []}), check_det_dataset(file)
    made = build_yolo_dataset(settings, data["train"], settings.batch, data, mode, settings.rect)
    if closed:
        made.close_mosaic(settings)
    return made


def distributions(folder):
    files = {
        task: cases.write_labelled(folder / task, task)
        for task, _ in dict(cases.RANDOM.values()).items()
    }
    for name, (task, arguments) in cases.RANDOM.items():
        random.seed(0), np.random.seed(0)
        made, epochs = dataset(files[task], **{"task": task, "imgsz": 96} | arguments), []
        for _ in range(1 + EPOCHS):
            samples = [made[index] for index in np.random.permutation(len(made))]
            areas = [
                sample["bboxes"][:, 2:4].prod(1) * sample["img"][0].numel() for sample in samples
            ]
            marked = sum(
                sample["keypoints"][..., 2].count_nonzero() for sample in samples if task == "pose"
            )
            epochs.append(cases.summary(torch.cat(areas).sqrt(), len(samples), float(marked)))
        yield f"random/{name}", epochs[1:]  # the first has too few images to take partners from


def batches(folder):
    for name, (task, arguments) in cases.FIXED.items():
        made = dataset(cases.write_labelled(folder / name, task, cases.FEW), task=task, **arguments)
        for step in range(cases.FEW // 2):
            batch = made.collate_fn([made[2 * step], made[2 * step + 1]])
            batch |= {"shape": batch["img"].shape, "img": batch["img"][..., 3::8, 3::8]}
            batch["im_file"] = [Path(file).name for file in batch["im_file"]]
            yield from ((f"fixed/{name}/{step}/{key}", value) for key, value in batch.items())


def verdicts(folder):
    for name, (labels, keys, arguments) in cases.AWKWARD.items():
        made = dataset(cases.write_awkward(folder / f"awkward-{name}", labels, keys), **arguments)
        for record in made.labels:
            yield (
                f"awkward/{name}/{Path(record['im_file']).stem}",
                np.hstack([record["cls"], record["bboxes"]]),
            )


def scales():
    from ultralytics.models.yolo.detect import DetectionTrainer

    arguments = SimpleNamespace(multi_scale=0.4, imgsz=160)
    trainer = SimpleNamespace(args=arguments, stride=32, device=torch.device("cpu"))
    batch = {"img": torch.zeros(1, 1, 96, 160, dtype=torch.uint8)}
    random.seed(0)
    made = (DetectionTrainer.preprocess_batch(trainer, dict(batch)) for _ in range(2000))
    yield "scales", np.array([sample["img"].shape[2:] for sample in made], np.int16)


class Caught(Exception):
    """Carries the candidates out of an assigner, before it needs a real prediction."""


def candidates():
    from ultralytics.utils import tal

    five = torch.tensor(cases.rectangles(), dtype=torch.float32)[None]
    upright = torch.cat([five[..., :2] - five[..., 2:4] / 2, five[..., :2] + five[..., 2:4] / 2], 2)
    kinds = {
        "upright": (tal.TaskAlignedAssigner, {}),
        "rotated": (tal.RotatedTaskAlignedAssigner, {}),
    }
    if hasattr(tal, "PoseTaskAlignedAssigner"):
        kinds["pose"] = tal.PoseTaskAlignedAssigner, {"sigmas": torch.ones(3)}
    width, height = cases.CANVAS
    for name, strides in cases.STRIDES.items():
        maps = [torch.zeros(1, 1, height // stride, width // stride) for stride in strides]
        points, steps = tal.make_anchors(maps, strides)
        for kind, (assigner, keywords) in kinds.items():
            instance, boxes = (
                assigner(num_classes=1, **keywords),
                five if kind == "rotated" else upright,
            )
            with suppress(TypeError):  # 8.3 takes no strides
                instance = assigner(num_classes=1, stride=list(strides), **keywords)

            def catch(*given, select=instance.select_candidates_in_gts, **named):
                raise Caught(select(*given, **named))

            instance.select_candidates_in_gts, ones = catch, torch.ones(1, boxes.shape[1], 1)
            predicted = torch.zeros(1, len(points), 1), torch.zeros(1, len(points), boxes.shape[2])
            try:
                instance(
                    *predicted,
                    points * steps,
                    ones * 0,
                    boxes.clone(),
                    ones,
                    *[steps[:, 0]] * (kind == "pose"),
                )
            except Caught as caught:
                yield f"candidates/{kind}/{name}", np.packbits(caught.args[0][0].bool(), axis=1)


def main(part="all"):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"YOLO_OFFLINE": "1", "YOLO_VERBOSE": "0", "YOLO_CONFIG_DIR": scratch}
        import ultralytics

        ultralytics.settings.update({"sync": False})
        folder, found = Path(scratch), dict(candidates())
        if part == "all":
            found |= dict([*batches(folder), *verdicts(folder), *scales(), *distributions(folder)])
    out = Path(__file__).with_name(f"ultralytics-{ultralytics.__version__}.npz")
    np.savez_compressed(out, **{key: np.asarray(value) for key, value in found.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])

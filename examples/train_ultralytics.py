"""Train with Ultralytics' own trainer, on batches from Inspector's loader.

    python examples/train_ultralytics.py model=yolo11n.pt data=data.yaml epochs=100

It takes the arguments of `yolo train`, on one device. The warm-up, the averaged weights, the
validation and the run's folder are Ultralytics' own, and every training batch can be replayed.
"""

import sys

import yaml
from ultralytics import YOLO
from ultralytics.models import yolo

import inspector
from inspector.torch import tensors


class Batches:
    """Inspector's loader, with the attributes of a DataLoader that the trainer reads."""

    drop_last = False

    def __init__(self, trainer, loader, dataset):
        self.trainer, self.loader = trainer, loader
        self.dataset = self.sampler = dataset  # for its length and its labels; no item is read
        self.batch_size, self.num_workers = loader.batch_size, loader.workers

    def __len__(self):
        return len(self.loader)

    def __iter__(self):
        for step, batch in enumerate(self.loader.epoch(self.trainer.epoch)):
            self.step = step
            yield tensors(batch)

    def reset(self):
        """The trainer calls this to close the mosaic, which the recipe does by itself."""


class FromInspector:
    """A mixin for any of the four trainers. It replaces the training loader and nothing else."""

    def get_dataloader(self, dataset_path, batch_size=16, rank=0, mode="train"):
        if mode != "train":
            return super().get_dataloader(dataset_path, batch_size, rank, mode)
        if self.world_size > 1:
            sys.exit("This example trains on one device.")
        # The trainer has saved its arguments, so its folder opens as a dataset and as a recipe.
        data, recipe = inspector.open_dataset(self.save_dir), inspector.Recipe.load(self.save_dir)
        pipeline = inspector.Pipeline(data, recipe, seed=self.args.seed)
        loader = inspector.Loader(pipeline, batch_size, workers=self.args.workers)
        return Batches(self, loader, self.build_dataset(dataset_path, mode, batch_size))


class DetectionTrainer(FromInspector, yolo.detect.DetectionTrainer): ...


class SegmentationTrainer(FromInspector, yolo.segment.SegmentationTrainer): ...


class OBBTrainer(FromInspector, yolo.obb.OBBTrainer): ...


class PoseTrainer(FromInspector, yolo.pose.PoseTrainer): ...


TRAINERS = {
    "detect": DetectionTrainer,
    "segment": SegmentationTrainer,
    "obb": OBBTrainer,
    "pose": PoseTrainer,
}


def report_a_nan(trainer):
    if not trainer.loss.isfinite():
        batches = trainer.train_loader
        link = batches.loader.link(trainer.epoch, batches.step)
        print(f"The loss is {trainer.loss.item()}. The app shows that batch at {link}")


def train(model, **arguments):
    model = YOLO(model)
    model.add_callback("on_train_batch_end", report_a_nan)
    return model.train(trainer=TRAINERS[model.task], **arguments)


if __name__ == "__main__":
    pairs = (argument.split("=", 1) for argument in sys.argv[1:])
    train(**{name: yaml.safe_load(value) for name, value in pairs})

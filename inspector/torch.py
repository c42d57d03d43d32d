"""A pipeline as a dataset, samplers and collate functions for `torch.utils.data.DataLoader`."""

from __future__ import annotations

import multiprocessing
import pickle
from collections.abc import Iterator, Mapping, Sequence
from copy import copy as shallow_copy
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import pandas as pd
import torch
import torch.utils.data

from inspector.common.arguments import require, whole
from inspector.common.errors import SampleError
from inspector.components.labelmaps import object_mask
from inspector.loader.loader import Loader, Position
from inspector.loader.pool import Pool, log_subset, recent_pictures
from inspector.loader.recovery import Recovery, Unreadable
from inspector.pipeline import Pipeline
from inspector.pipeline.batching import join
from inspector.pipeline.chunk import Chunk
from inspector.pipeline.decoding import as_array
from inspector.pipeline.pipeline import MAX_NUMBER, require_pipeline
from inspector.steps.batch import Pad
from inspector.steps.normalize import Normalize
from inspector.structures import boxes, kernels
from inspector.structures.arrays import Arrays, offsets_of
from inspector.targets.keypoints import in_view
from inspector.targets.plain import RowEncoder

__all__ = ["BatchSampler", "Dataset", "DistributedSampler", "VisionDataset", "tensors"]

_ALIGNMENT = 64  # bytes; as Arrow lays out its buffers
_READ_AHEAD = 2  # batches a worker, at the usual `prefetch_factor`
_UNTOLD = -1  # in place of the epoch, until `set_epoch` is called
_PROBED_EPOCHS = 64  # whose draws show whether a recipe is random
_STUCK = (
    "an item is asked for a second time, but the dataset was never told the epoch, so every epoch"
    " would be augmented alike. Add `dataset.set_epoch(epoch)` before each epoch; in Lightning,"
    " put it in `on_train_epoch_start`"
)
_ZERO_TO_ONE = Normalize(mean=(0, 0, 0), std=(1, 1, 1))


class _Key(NamedTuple):
    row: int  # of data.images
    copy: int
    epoch: int


class _LoneSample(dict[str, Any]):
    """A sample that was made outside its batch, as a `ConcatDataset` asks for them."""

    def __init__(self, arrays: Mapping[str, Any], dataset: Dataset, key: _Key) -> None:
        super().__init__(arrays)
        self.dataset, self.key, self._made = dataset, key, dict(arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def is_unchanged(self) -> bool:
        """Whether making it again would undo no transform of the user's own."""
        return self.keys() == self._made.keys() and all(
            self[name] is value and not getattr(value, "_version", 0)
            for name, value in self._made.items()
        )


def tensors(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """A sample or a batch as tensors that share its memory. Text becomes plain strings."""
    require(arrays, Mapping, "a dict of arrays")

    def converted(value: Any) -> Any:
        if isinstance(value, list):
            return [converted(item) for item in value]
        if not isinstance(value, np.ndarray):
            return value
        if value.dtype.kind == "U":
            return value.tolist()
        return torch.from_numpy(np.require(value, requirements=["C", "W"]))

    return {key: converted(value) for key, value in arrays.items()}


class Dataset(torch.utils.data.Dataset[Any]):
    """An item for each image, tile and mirrored copy that the recipe's order does not skip.

    Give the DataLoader `collate_fn=dataset.collate`. Call `set_epoch` before each epoch, unless
    one of this module's samplers does it. Otherwise a DataLoader stops with an error in its second
    epoch, if the recipe is random. `dataset[i]` may be asked for at any time.
    """

    def __init__(self, pipeline: Pipeline, *, unreadable: Unreadable = "raise") -> None:
        require_pipeline(pipeline)
        self.pipeline = pipeline
        self._recovery = Recovery(pipeline, unreadable)
        log_subset(pipeline)
        self._pool = Pool.of(pipeline, epoch=0)
        self._recent = recent_pictures(pipeline, pipeline.recipe.order.batch_size)
        # Workers share these two. The second marks the items that were served with no epoch told.
        self._epoch = _in_shared_memory(torch.tensor(_UNTOLD))
        self._served = _in_shared_memory(torch.zeros(len(self._pool), dtype=torch.bool))
        self._has_looked = False
        kernels.load()  # here, and not in the new workers of every epoch

    def __len__(self) -> int:
        return len(self._pool)

    def set_epoch(self, epoch: int) -> None:
        """Workers see it too, persistent ones included."""
        self._epoch.fill_(whole("the epoch", epoch, 0, MAX_NUMBER))

    def __getitem__(self, key: int | _Key) -> Any:
        (item,) = self._made([key])
        return _LoneSample(item, self, self._resolved(key)) if isinstance(item, dict) else item

    def __getitems__(self, keys: Sequence[int | _Key]) -> list[Any]:
        """A DataLoader asks for a whole batch at once, so batch steps work as in our own loader."""
        if int(self._epoch) == _UNTOLD:
            self._refuse_repeats([key for key in keys if not isinstance(key, _Key)])
        return self._made(keys)

    def _refuse_repeats(self, items: list[int]) -> None:
        """Raise if a DataLoader has begun a second epoch, which only a repeated item shows."""
        served = self._served.numpy()
        if served[items].any() and self._varies_by_epoch:
            raise SampleError(_STUCK)
        # The very first batch may be a look at the data. With workers, it cannot be told apart.
        is_look = not self._has_looked and 2 * len(items) < len(self)
        self._has_looked = True
        if not is_look or torch.utils.data.get_worker_info():
            served[items] = True

    @cached_property
    def _varies_by_epoch(self) -> bool:
        recipe, row = self.pipeline.recipe, int(self._pool.index[0])
        if any(step.enabled and step.epochs for _, step in recipe.named_steps):
            return True
        draws = (self.pipeline.trace(row, epoch).draws for epoch in range(_PROBED_EPOCHS))
        first = pickle.dumps(next(draws))
        return any(pickle.dumps(other) != first for other in draws)

    def _made(self, keys: Sequence[int | _Key]) -> list[Any]:
        if torch.utils.data.get_worker_info():
            # Its threads do not survive a fork, and the workers fill the cores.
            cv2.setNumThreads(0)
        rows, copies, epochs = np.array([self._resolved(key) for key in keys]).T
        return self._recovery.make(self._finished, rows, copies, int(epochs[0]), self._pool)

    def collate(self, items: Sequence[Any]) -> Any:
        """The batch that `pipeline.batch` gives, as tensors."""
        if self.pipeline.recipe.batch and len(items) > 1:
            items = self._as_one_batch(items)
        samples = [{key: as_array(value) for key, value in item.items()} for item in items]
        return tensors(join(samples, self.pipeline.outputs, self.pipeline.recipe.order.collate))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._epoch, self._served, *self._shared

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        epoch, served, pickled, block, spans = state
        # A deep copy has tensors of its own, which its workers would not share.
        self._epoch, self._served = _in_shared_memory(epoch), _in_shared_memory(served)
        buffers = [block.numpy()[start:end] for start, end in spans]
        vars(self).update(pickle.loads(pickled, buffers=buffers))

    @cached_property
    def _shared(self) -> tuple[bytes, torch.Tensor, list[list[int]]]:
        """Our state with its arrays in one tensor, which spawned workers map rather than copy."""
        buffers: list[pickle.PickleBuffer] = []
        state = {
            name: value for name, value in vars(self).items() if name not in ("_epoch", "_served")
        }
        pickled = pickle.dumps(state, protocol=5, buffer_callback=buffers.append)
        sizes = np.array([buffer.raw().nbytes for buffer in buffers], np.int64)
        starts = offsets_of(-(-sizes // _ALIGNMENT) * _ALIGNMENT)
        block = torch.empty(int(starts[-1]), dtype=torch.uint8)
        spans = np.column_stack([starts[:-1], starts[:-1] + sizes]).tolist()
        for (start, end), buffer in zip(spans, buffers, strict=True):
            block.numpy()[start:end] = np.frombuffer(buffer.raw(), np.uint8)
        return pickled, block, spans

    def _as_one_batch(self, items: Sequence[Any]) -> Sequence[Any]:
        """Batch steps decide the canvas and so the targets; lone samples have to be made again."""
        if all(isinstance(item, _LoneSample) and item.is_unchanged() for item in items):
            maker = items[0].dataset
            if all(item.dataset.pipeline is maker.pipeline for item in items):
                return list(maker._made([item.key for item in items]))
        recipe = self.pipeline.recipe
        steps = [step for step in recipe.batch if step.runs_in(int(items[0]["epoch"]))]
        padding_will_do = all(
            isinstance(part, Pad | RowEncoder) for part in (*steps, *recipe.targets)
        )
        if steps and not padding_will_do and len({item["image"].shape for item in items}) > 1:
            raise SampleError(
                f"`{steps[0].type}` must run on the whole batch, and these samples were made one by"
                " one; in place of a ConcatDataset, make one pipeline of `inspector.concat(...)`"
            )
        return items

    def _resolved(self, key: int | _Key) -> _Key:
        if isinstance(key, _Key):
            return key
        return _Key(
            int(self._pool.index[key]), int(self._pool.variant[key]), max(int(self._epoch), 0)
        )

    def _finished(self, chunk: Chunk) -> list[Any]:
        chunk.recent = self._recent or chunk.recent
        return self._items(chunk)

    def _items(self, chunk: Chunk) -> list[Any]:
        return [tensors(chunk.sample(position)) for position in range(len(chunk))]


def _in_shared_memory(tensor: torch.Tensor) -> torch.Tensor:
    tensor.share_memory_()  # type: ignore[no-untyped-call]
    return tensor


class VisionDataset(Dataset):
    """Items in torchvision's form, `(image, target)`, from the recipe's steps alone.

    The image is RGB in 0..1, as its models normalise for themselves. The target holds `boxes`,
    `labels` from 1, `area`, `iscrowd`, `image_id` and, if asked, `masks` and `keypoints`, whose
    third number is 1 for a labelled point. The id is that in the label file or, where that has
    none, the row of `data.images`.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        masks: bool = False,
        keypoints: bool = False,
        unreadable: Unreadable = "raise",
    ) -> None:
        require_pipeline(pipeline)
        if pipeline.recipe.channels != 3:
            raise SampleError("torchvision's form is RGB, and this recipe has `channels: rgba`")
        # That encoder has keypoints loaded, and flips left out if they would spoil them.
        targets = [{"type": "keypoints"}] if keypoints else []
        steps_alone = pipeline.with_recipe(pipeline.recipe.replace(targets=targets))
        super().__init__(steps_alone, unreadable=unreadable)
        self.masks = masks

    def collate(self, items: Sequence[Any]) -> Any:
        """A list of images and a list of targets."""
        images, targets = zip(*items, strict=True)
        return list(images), list(targets)

    def _items(self, chunk: Chunk) -> list[Any]:
        if self.masks:
            chunk = self.pipeline.chunk(
                chunk.scenes.index, chunk.epoch, chunk.copies, polygons=True
            )
        return [
            (self._image(chunk, position), tensors(self._target(chunk, position)))
            for position in range(len(chunk))
        ]

    def _image(self, chunk: Chunk, position: int) -> torch.Tensor:
        picture = chunk.picture(position)
        image = np.empty((3, *picture.shape[:2]), np.float32)
        _ZERO_TO_ONE.write(picture, image)
        return torch.from_numpy(image)

    def _target(self, chunk: Chunk, position: int) -> dict[str, Any]:
        scenes, span = chunk.survivors, chunk.survivors.span(position)
        objects, (width, height) = scenes.objects, scenes.size[position]
        corners = boxes.clip(objects.boxes[span], scenes.size[position]).astype(np.float32)
        solid = (boxes.sides(corners) > 0).all(axis=1)  # its models refuse any other box
        chosen, corners = span.start + np.flatnonzero(solid), corners[solid]
        target: Arrays = {
            "boxes": corners,
            "labels": objects.classes[chosen] + 1,
            "area": boxes.areas(corners),
            "iscrowd": objects.ignored[chosen].astype(np.int64),
        }
        if self.masks:
            masks = [object_mask(scenes, at, chunk.data) for at in chosen.tolist()]
            target["masks"] = np.array(masks, np.uint8).reshape(-1, height, width)
        if self.pipeline.recipe.targets:
            points = in_view(scenes, chosen).triples.astype(np.float32)
            target["keypoints"] = np.dstack([points[..., :2], points[..., 2] > 0])
        row = int(scenes.index[position])
        (written,) = chunk.data.images["id"].take([row]).tolist()
        return target | {"image_id": row if pd.isna(written) else written}


class BatchSampler(torch.utils.data.Sampler[list[_Key]]):
    """Exactly the batches of `loader`, for a DataLoader's `batch_sampler`.

    Each pass is the next epoch, unless `set_epoch` says otherwise. One look at the first batch
    is no pass. Under torchdata's `StatefulDataLoader`, it resumes in the middle of an epoch.
    """

    def __init__(self, loader: Loader) -> None:
        require(loader, Loader, "a Loader(pipeline)")
        self.loader = loader
        # Of the batch that comes next.
        self.position = loader.position if loader.resuming else Position(0, 0)
        # The next pass's epoch, and how many of its batches came before a saved state.
        self.epoch, self.skipped = self.position
        self._may_look = True  # only once, or epochs of a single batch would never advance
        self._other_processes: set[object] | None = None
        self._workers = 0

    def __len__(self) -> int:
        return len(self.loader.plan(self.epoch))

    def set_epoch(self, epoch: int) -> None:
        """Right after `load_state_dict`, the saved epoch still goes on from where it was."""
        self.epoch, self.skipped = epoch, self.skipped * (epoch == self.epoch)
        self.position, self._may_look = Position(epoch, self.skipped), True

    def __iter__(self) -> Iterator[list[_Key]]:
        if self._other_processes is None:  # a DataLoader asks first before it starts its workers
            self._other_processes = set(multiprocessing.active_children())
        return _Pass(self)

    def _batches_of_a_look(self) -> int:
        """How many batches the pass that starts now may hand out and still be only a look."""
        workers = set(multiprocessing.active_children()) - (self._other_processes or set())
        self._workers = self._workers or len(workers)
        may_look, self._may_look = self._may_look, False
        # Workers read ahead even for one batch.
        return (1 + _READ_AHEAD * self._workers) * may_look

    def state_dict(self) -> dict[str, Any]:
        """The state to resume from.

        It counts the batches handed out, which workers ask for early.
        """
        return self.loader.state_dict() | self.position._asdict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resume from a saved state. Raises InspectorError if it was saved for other batches."""
        resumed = shallow_copy(self.loader)
        resumed.load_state_dict(state)
        # The dataset keeps its own pipeline, so it could not serve other images than that has.
        if resumed.state_dict()["images"] != self.loader.state_dict()["images"]:
            raise SampleError(
                "cannot resume: the preset now leaves out images that the saved epoch held; call"
                " `loader.load_state_dict(state)`, and make the Dataset of `loader.pipeline`"
            )
        self.epoch, self.skipped = self.position = resumed.position


class _Pass(Iterator[list[_Key]]):
    """One epoch's batches. It starts at the first `next`, as a DataLoader calls `iter` twice."""

    def __init__(self, sampler: BatchSampler) -> None:
        self._sampler = sampler
        self._position: Position | None = None
        self._peek = 0

    def __next__(self) -> list[_Key]:
        sampler = self._sampler
        if self._position is None:
            self._position, sampler.skipped = Position(sampler.epoch, sampler.skipped), 0
            self._peek = sampler._batches_of_a_look()
        epoch, step = self._position
        plan = sampler.loader.plan(epoch)
        if step >= min(self._peek, len(plan)) and sampler.epoch == epoch:
            sampler.epoch = epoch + 1
        if step >= len(plan):
            sampler.position = Position(sampler.epoch, 0)
            raise StopIteration
        sampler.position = self._position = Position(epoch, step + 1)
        rows, copies = (values.tolist() for values in plan[step])
        return [_Key(row, copy, epoch) for row, copy in zip(rows, copies, strict=True)]

    def state_dict(self) -> dict[str, int]:
        return (self._position or Position(self._sampler.epoch, self._sampler.skipped))._asdict()

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """torchdata discards a pass that had ended, so the next one must be ready at once."""
        self._position = Position(state["epoch"], state["step"])
        self._sampler.epoch, self._sampler.skipped = self._position.epoch + 1, 0


class DistributedSampler(torch.utils.data.DistributedSampler[Any]):
    """PyTorch's own, whose `set_epoch` also tells the dataset."""

    dataset: Dataset

    def set_epoch(self, epoch: int) -> None:
        require(self.dataset, Dataset, "an inspector.torch.Dataset; split with `data.select`")
        super().set_epoch(epoch)
        self.dataset.set_epoch(epoch)

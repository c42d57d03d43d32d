"""Gets samples out of a user's loader. Nothing else in the package calls the user's code."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from inspector.common.errors import InspectorError
from inspector.loader.loader import Loader
from inspector.loader_audit.items.fields import ItemError
from inspector.loader_audit.items.layouts import samples_in
from inspector.loader_audit.items.served import Served
from inspector.pipeline import Pipeline
from inspector.pipeline.decoding import as_array
from inspector.pipeline.recipe.recipe import IDENTITY_KEYS

_END = object()
_WORKER_OPTIONS = (
    *("collate_fn", "worker_init_fn", "generator"),
    *("multiprocessing_context", "persistent_workers"),
)


class UserCodeError(InspectorError):
    """The user's code raised an exception, which is kept as `__cause__`."""


class Fetched(NamedTuple):
    number: int  # its index in a dataset, or its position among the samples of a loader
    item: int  # the position of the item or batch that it came in
    served: Served


@contextmanager
def users_code(doing: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        what = traceback.format_exception_only(error)[-1].strip().splitlines()[-1]
        message = f"your code failed {doing}, at {last.filename}, line {last.lineno}: {what}"
        raise UserCodeError(message) from error


@dataclass
class Feed:
    """Wraps a user's dataset or loader. `read` is their function that converts its items."""

    samples: Any
    read: Callable[[Any], Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.samples, Pipeline):
            size = min(self.samples.recipe.order.batch_size, 4)
            self.samples = Loader(self.samples, size, workers=0, drop_last=False)
        can_give = isinstance(self.samples, Iterable) or hasattr(self.samples, "__getitem__")
        if not can_give or isinstance(self.samples, Mapping | str | bytes):
            given = type(self.samples).__name__
            raise InspectorError(f"an audit takes a dataset or a loader of samples, not a {given}")

    @cached_property
    def length(self) -> int | None:
        """The number of items, or None if they cannot be fetched by index."""
        kinds = {kind.__name__ for kind in type(self.samples).__mro__}
        needed = all(hasattr(self.samples, name) for name in ("__len__", "__getitem__"))
        if not needed or "IterableDataset" in kinds:  # its `__getitem__` only raises
            return None
        with users_code("in `len`"):
            return len(self.samples)

    @property
    def dataset_length(self) -> int:
        """The length of a DataLoader's dataset, or 0 if it has none that can be indexed."""
        dataset = getattr(self.samples, "dataset", None)
        can_tell = hasattr(dataset, "__getitem__") and not isinstance(dataset, Mapping | str)
        return Feed(dataset).length or 0 if can_tell else 0

    @cached_property
    def pipeline(self) -> Pipeline | None:
        """The Inspector pipeline that makes the items, or None if other code makes them."""
        holders = self.samples, getattr(self.samples, "dataset", None)
        found = (getattr(holder, "pipeline", None) for holder in holders)
        return next((one for one in found if isinstance(one, Pipeline)), None)

    @property
    def can_vary(self) -> bool:
        """Whether a second reading could give other samples. A list or an iterator cannot."""
        return not isinstance(self.samples, list | tuple | Iterator | Loader)

    def take(self, count: int) -> list[Fetched]:
        """Fetch `count` samples: spread evenly over a dataset, or the first ones of a loader."""
        if self.length is None:
            return list(islice(self.stream(), count))
        spread = np.linspace(0, self.length - 1, min(count, self.length)).round().astype(int)
        fetched = list(islice(self.at(spread.tolist()), count))
        if len({one.item for one in fetched}) < len(fetched):  # its items are batches
            return [one._replace(number=number) for number, one in enumerate(fetched)]
        return fetched

    def again(self, first: Sequence[Fetched]) -> list[Fetched]:
        """Read the samples `first` a second time, as in the next epoch. Each keeps its number.

        If possible, a loader that shuffles is asked for the same items twice.
        """
        if not self.can_vary or self.pipeline:
            return []
        indices = list(range(min(self.dataset_length, len(first))))
        feed = (self.with_order(indices) if indices else None) or self
        start = self.epoch
        try:
            if feed is not self:
                feed.take(len(first))
            self.set_epoch(start + 1)
            if self.length is not None and all(one.number == one.item for one in first):
                return list(self.at(one.number for one in first))
            later = zip(first, feed.stream(), strict=False)
            return [after._replace(number=before.number) for before, after in later]
        except InspectorError:
            if feed is self:
                raise
            return []  # the user's collate function may refuse a batch of one
        finally:
            self.set_epoch(start)

    def at(self, indices: Iterable[int]) -> Iterator[Fetched]:
        for index in indices:
            with users_code(f"on item {index}"):
                item = self.samples[index]
            yield from (Fetched(index, index, served) for served in self._samples_in(item, index))

    def stream(self) -> Iterator[Fetched]:
        with users_code("as it started"):
            items = self._batches() if isinstance(self.samples, Loader) else iter(self.samples)
        number = position = 0
        while True:
            with users_code(f"on item {position}"):
                item = next(items, _END)
            if item is _END:
                return
            for served in self._samples_in(item, position):
                yield Fetched(number, position, served)
                number += 1
            position += 1

    def set_epoch(self, epoch: int) -> None:
        """Call `set_epoch` on the loader, its dataset and its samplers, where they have it."""
        inner = (getattr(self.samples, n, None) for n in ("dataset", "sampler", "batch_sampler"))
        for holder in self.samples, *inner:
            if setter := getattr(holder, "set_epoch", None):
                with users_code("in `set_epoch`"):
                    setter(epoch)

    @property
    def epoch(self) -> int:
        """The loader's current epoch, from an `epoch` attribute, or 0 if there is none."""
        holders = self.samples, *(getattr(self.samples, n, None) for n in ("dataset", "sampler"))
        known = (getattr(holder, "epoch", None) for holder in holders)
        return next((epoch for epoch in known if isinstance(epoch, int)), 0)

    def with_order(self, indices: Sequence[int]) -> Feed | None:
        """Copy a PyTorch DataLoader so that it serves only these items, one per batch.

        Returns None for any other kind of loader.
        """
        given, kind = self.samples, type(self.samples)
        if (kind.__module__, kind.__name__) != ("torch.utils.data.dataloader", "DataLoader"):
            return None
        orders = given.sampler, given.batch_sampler
        if not all(type(order).__module__.startswith("torch.utils.data.") for order in orders):
            return None  # a custom sampler may pass more than an index
        options = {name: getattr(given, name) for name in _WORKER_OPTIONS}
        options["num_workers"] = min(given.num_workers, 2)
        return Feed(kind(given.dataset, sampler=indices, **options), self.read)

    def _batches(self) -> Iterator[Any]:
        """Yield the batches of Inspector's own `Loader` by step, which keeps its position."""
        return (self.samples.batch(0, step) for step in range(len(self.samples.plan(0))))

    def _samples_in(self, item: Any, position: int) -> Iterator[Served]:
        if self.read:
            with users_code(f"in `read`, on item {position}"):
                item = self.read(item)
        elif self.pipeline and isinstance(item, Mapping) and set(IDENTITY_KEYS) <= set(item):
            yield from _pipeline_samples(item, self.pipeline)
            return
        try:
            yield from samples_in(item)
        except ItemError as error:
            cure = "`read` must return" if self.read else "pass a function as `read` that returns"
            raise ItemError(
                f"item {position} cannot be read: {error}; {cure} a dict with `image` and `boxes`"
            ) from error


def _pipeline_samples(item: Mapping[str, Any], pipeline: Pipeline) -> Iterator[Served]:
    """Read an item of Inspector's own pipeline.

    If the recipe serves only dense targets, the boxes are those that its encoders receive.
    """
    indices, copies, epochs = (as_array(item[key]).ravel() for key in IDENTITY_KEYS)
    scenes = pipeline.chunk(indices, int(epochs[0]), copies).survivors
    plain = {key: value for key, value in item.items() if key not in ("gt_bbox", "label")}
    for position, served in enumerate(samples_in(plain)):
        if served.numbers is None:
            span = scenes.span(position)
            labels = [scenes.class_names[number] for number in scenes.objects.classes[span]]
            numbers = scenes.objects.boxes[span]
            served = replace(served, numbers=numbers, formats=("xyxy",), labels=[*labels])
        yield served

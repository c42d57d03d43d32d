"""Mapping a function over chunks of a dataset: on threads here, or on a Dask cluster."""

from __future__ import annotations

import os
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from inspector.common.arguments import require
from inspector.common.errors import InspectorError

Progress = Callable[[int, int], None]  # done and total; raising from it cancels the work

Shared = TypeVar("Shared")
Part = TypeVar("Part")
Result = TypeVar("Result")

_MAX_THREADS = 8
_AHEAD = 3  # chunks in flight for each thread, so that one slow chunk idles none of them
PATIENCE = 10  # seconds to wait for a scheduler, and then for its first worker


def map_chunks(
    function: Callable[[Shared, Part], Result],
    shared: Shared,
    chunks: Iterable[Part],
    executor: Executor | None = None,
) -> Generator[Result]:
    """`function(shared, chunk)` for each chunk, in order. Closing it cancels what is pending.

    Only a few chunks are in flight at a time. Without an `executor` they run on threads here.
    """
    require(executor, Executor | None, "a concurrent.futures.Executor as `executor`")
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    pending: deque[Future[Result]] = deque()
    with ExitStack() as cleanup:
        executor = executor or cleanup.enter_context(ThreadPoolExecutor(threads))
        if isinstance(executor, _Cluster):
            shared, threads = executor.share(shared), executor.threads()
        cleanup.callback(lambda: [future.cancel() for future in pending])
        for chunk in chunks:
            pending.append(executor.submit(function, shared, chunk))
            if len(pending) >= _AHEAD * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def ranges(count: int, size: int) -> list[range]:
    """The numbers below `count`, in chunks of `size`."""
    return [range(start, min(start + size, count)) for start in range(0, count, size)]


def staged(progress: Progress | None, start: float, end: float) -> Progress:
    """A progress callback for one stage of a job, which fills its bar from `start` to `end`."""

    def report(done: int, total: int) -> None:
        if progress:
            progress(round(100 * (start + (end - start) * done / max(total, 1))), 100)

    return report


def require_callbacks(**callbacks: object) -> None:
    for name, callback in callbacks.items():
        if callback is not None:
            require(callback, Callable, f"a function as `{name}`")


@contextmanager
def connect(scheduler: str | None) -> Iterator[Executor | None]:
    """Connect to a Dask scheduler, and yield an executor for the functions that take one.

    Args:
        scheduler: The scheduler's address. With None, it yields None, and the work stays here.

    Example:
        with inspector.connect("tcp://scheduler:8786") as executor:
            findings = inspector.check(data, executor=executor)
    """
    if scheduler is None:
        yield None
        return
    require(scheduler, str, "a scheduler's address")
    try:
        import distributed
    except ImportError as error:
        raise InspectorError("a scheduler needs Dask: pip install 'dask[distributed]'") from error
    dask: Any = distributed
    try:
        client = dask.Client(scheduler, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InspectorError(f"cannot reach a Dask scheduler at {scheduler!r}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise InspectorError(f"the Dask scheduler at {scheduler!r} has no workers") from error
        try:
            yield _Cluster(client)
        except dask.KilledWorker as error:
            raise InspectorError(
                "one chunk ended every Dask worker that tried it; give the workers more memory"
            ) from error


class _Cluster(Executor):
    """A Dask client that can keep one large argument on its workers."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._executor = client.get_executor(pure=False)

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = self._executor.submit(fn, *args, **kwargs)
        return future

    def share(self, value: object) -> Any:
        """A stand-in for `value` among a task's arguments. Each worker fetches it once."""
        # As a task's result it can be made again when its workers die; scattered data cannot.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(partial(pickle.loads, pickle.dumps(value)), pure=False)

    def threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

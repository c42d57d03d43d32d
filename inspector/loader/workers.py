"""Running jobs ahead on threads. OpenCV and NumPy release the GIL, so no array is ever pickled."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

import cv2

J = TypeVar("J")
T = TypeVar("T")

_lock = threading.RLock()  # a generator may be collected, and so closed, while this is held
_former_thread_counts: list[int] = []


def prefetched(work: Callable[[J], T], jobs: Iterable[J], workers: int) -> Generator[T, None, None]:
    """`map(work, jobs)`, at most `workers + 1` results ahead. Closing it ends the threads."""
    if not workers:
        yield from map(work, jobs)
        return
    jobs = iter(jobs)
    with _without_opencv_threads():
        threads = ThreadPoolExecutor(workers, thread_name_prefix="inspector-loader")
        try:
            waiting: deque[Future[T]] = deque()
            waiting.extend(threads.submit(work, job) for job in islice(jobs, workers))
            while waiting:
                waiting.extend(threads.submit(work, job) for job in islice(jobs, 1))
                yield waiting.popleft().result()
        finally:
            threads.shutdown(cancel_futures=True)


@contextmanager
def _without_opencv_threads() -> Iterator[None]:
    """Turn OpenCV's threads off, as they would fight the workers for cores. Loaders may overlap."""
    with _lock:
        _former_thread_counts.append(cv2.getNumThreads())
        cv2.setNumThreads(1)  # with 0, a call that is under way in another thread divides by it
    try:
        yield
    finally:
        with _lock:
            if (former := _former_thread_counts.pop()) > 1:
                cv2.setNumThreads(former)

"""Long work in a thread of its own: it shows progress, can be cancelled, and is kept once done."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import streamlit as st

MAX_KEPT = 16

_QUICK_S = 0.4  # work that ends this soon never shows a bar
_POLL_S = 0.5
_PARTIAL_EVERY_S = 1.5

T = TypeVar("T")


class _Cancelled(BaseException):
    """Not an `Exception`, so that no handler in the work takes it for a fault."""


@dataclass(eq=False)
class Job(Generic[T]):
    """The work calls `progress` and `offer`. A page reads `result` and `partial`."""

    result: T | None = None
    partial: Any = None
    share: float = 0.0
    error: Exception | None = None
    cancelled: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def running(self) -> bool:
        return not (self.ended.is_set() or self.cancelled)

    def progress(self, done: int, total: int) -> None:
        if self.cancelled:
            raise _Cancelled
        self.share = min(done / total, 1.0) if total else 0.0

    def offer(self, partial: Any) -> None:
        """Give the page something to show meanwhile."""
        self.partial = partial

    def cancel(self) -> None:
        self.cancelled = not self.ended.is_set()

    def run(self, work: Callable[[Job[T]], T]) -> None:
        try:
            self.result = work(self)
            self.cancelled = False
        except _Cancelled:
            pass
        except Exception as error:  # raised again on the page that waits for it
            self.error = error
        finally:
            self.ended.set()


_jobs: OrderedDict[Hashable, Job[Any]] = OrderedDict()
_lock = threading.Lock()


def long_work(
    label: str, key: Hashable, work: Callable[[Job[T]], T], *, button: str | None = None
) -> Job[T]:
    """Run `work(job)` once for `label` and `key`, for all tabs, and show its progress.

    `label` is a fixed phrase, and `key` holds all that the result depends on. When a tab asks for
    the same label with a new key, its older work stops. With `button`, work waits for a click.
    `work` must not call Streamlit or read the session. The page reruns when there is news.
    """
    name = label, key
    _drop_superseded(label, name)
    job: Job[T] | None = _find(name)
    with st.container(key=f"work-{label}"):
        if job is None and button:
            if not st.button(button, key=f"start-{label}", type="primary"):
                return Job()
            _start(name, work)
            st.rerun()
        job = job or _start(name, work)
        if job.running:
            _watch(label, job, job.partial, time.monotonic())
        elif job.cancelled or job.error:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(f"{label}: stopped at {job.share:.0%}.", width="content")
                if st.button("Start again", key=f"again-{label}"):
                    _start(name, work)
                    st.rerun()
    if job.error:
        raise job.error
    return job


def finished(label: str, key: Hashable) -> Any:
    """The result of that work if it has been done, else None. It starts nothing."""
    job = _find((label, key))
    return job and job.result


def _find(name: Hashable) -> Job[Any] | None:
    with _lock:
        if name in _jobs:
            _jobs.move_to_end(name)
        return _jobs.get(name)


def _start(name: Hashable, work: Callable[[Job[T]], T]) -> Job[T]:
    with _lock:
        if name not in _jobs or not _jobs[name].running:
            _jobs[name] = Job()
            threading.Thread(target=_jobs[name].run, args=(work,), daemon=True).start()
        job = _jobs[name]
        while len(_jobs) > MAX_KEPT:
            _jobs.popitem(last=False)[1].cancel()
    job.ended.wait(_QUICK_S)
    return job


def _drop_superseded(label: str, name: Hashable) -> None:
    asked = st.session_state.setdefault("asked-work", {})
    older, asked[label] = asked.get(label, name), name
    with _lock:
        if older != name and older in _jobs and _jobs[older].running:
            _jobs.pop(older).cancel()


@st.fragment(run_every=_POLL_S)
def _watch(label: str, job: Job[Any], shown: Any, since: float) -> None:
    waited = time.monotonic() - since
    if not job.running or (job.partial is not shown and waited > _PARTIAL_EVERY_S):
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.progress(job.share, f"{label}: {job.share:.0%}")
        st.button("Cancel", key=f"cancel-{label}", on_click=job.cancel)

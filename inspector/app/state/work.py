"""Runs long work in a background thread, with a progress bar and Cancel, and keeps the result."""

from __future__ import annotations

import atexit
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar
from weakref import WeakSet

import streamlit as st

MAX_KEPT = 16

_QUICK_S = 0.4  # work that ends within this many seconds never shows a bar
_POLL_S = 0.5
_LONGEST_WAIT_AT_EXIT_S = 10

T = TypeVar("T")


class _Cancelled(BaseException):
    """Stops the work. It is not an `Exception`, so that no handler in the work catches it."""


@dataclass(eq=False)
class _Tab:
    # The latest work that it asked for, by label.
    asked: dict[str, Hashable] = field(default_factory=dict)
    given_up: WeakSet[Task[Any]] = field(default_factory=WeakSet)
    connected: bool = True


@dataclass(eq=False)
class Task(Generic[T]):
    """One piece of background work. The work calls `progress`, and a page reads `result`."""

    result: T | None = None
    share: float = 0.0
    error: Exception | None = None
    cancelled: bool = False
    ended: threading.Event = field(default_factory=threading.Event)
    waiting: set[_Tab] = field(default_factory=set)

    @property
    def running(self) -> bool:
        return not (self.ended.is_set() or self.cancelled)

    def progress(self, done: int, total: int) -> None:
        if self.cancelled:
            raise _Cancelled
        self.share = min(done / total, 1.0) if total else 0.0

    def cancel(self) -> None:
        self.cancelled = not self.ended.is_set()

    def leave(self, tab: _Tab) -> None:
        """Stop waiting in this tab. The work is cancelled unless another open tab waits for it."""
        self.waiting.discard(tab)
        if not any(other.connected for other in list(self.waiting)):
            self.cancel()

    def run(self, work: Callable[[Task[T]], T]) -> None:
        try:
            self.result = work(self)
            self.cancelled = False
        except _Cancelled:
            pass
        except Exception as error:  # raised again on the page that waits for it
            self.error = error
        finally:
            self.ended.set()


_tasks: OrderedDict[Hashable, Task[Any]] = OrderedDict()
_started: WeakSet[Task[Any]] = WeakSet()  # includes forgotten tasks, which may still be running
_lock = threading.Lock()


@atexit.register
def _stop_all() -> None:
    """Stop all work at exit, since a thread that is still inside OpenCV would abort the process."""
    for task in (tasks := list(_started)):
        task.cancel()
    for task in tasks:
        task.ended.wait(_LONGEST_WAIT_AT_EXIT_S)


def long_work(
    label: str, key: Hashable, work: Callable[[Task[T]], T], *, button: str | None = None
) -> Task[T]:
    """Run `work(task)` once for `label` and `key`, for all tabs, and show its progress.

    `label` is a fixed phrase, and `key` holds all that the result depends on. If a tab asks for
    the same label with a new key, it abandons the older work. With `button`, it waits for a click.
    `work` must not call Streamlit or read the session. The page reruns when it ends.
    """
    name = label, key
    tab: _Tab = st.session_state.setdefault("work-tab", _Tab())
    _leave_superseded(tab, label, name)
    task: Task[T] | None = _find(name)
    with st.container(key=f"work-{label}"):
        if task is None and button:
            if not st.button(button, key=f"start-{label}", type="primary"):
                return Task()
            _start(name, work)
            st.rerun()
        task = task or _start(name, work)
        running = task.running
        if running and task not in tab.given_up:
            task.waiting.add(_connected(tab, id(tab)))
            _watch(label, task, tab)
        elif running or task.cancelled:
            state = "it goes on for another tab" if running else f"stopped at {task.share:.0%}"
            with st.container(horizontal=True, vertical_alignment="center"):
                st.caption(f"{label}: {state}.", width="content")
                if st.button("Start again", key=f"again-{label}"):
                    tab.given_up.discard(task)
                    _start(name, work)
                    st.rerun()
    if task.error:
        raise task.error
    return task


def finished(label: str, key: Hashable) -> Any:
    """The result of that work if it has finished, and otherwise None. This starts nothing."""
    task = _find((label, key))
    return task and task.result


def forget_work_on(data: object) -> None:
    """Cancel and forget all work whose key holds this dataset, or a pipeline over it."""

    def holds(key: object) -> bool:
        if type(key) is tuple:
            return any(map(holds, key))
        return data is key or data is getattr(key, "data", None)

    with _lock:
        for name in [*filter(holds, _tasks)]:
            _tasks.pop(name).cancel()


def _find(name: Hashable) -> Task[Any] | None:
    with _lock:
        if name in _tasks:
            _tasks.move_to_end(name)
        return _tasks.get(name)


def _start(name: Hashable, work: Callable[[Task[T]], T]) -> Task[T]:
    with _lock:
        if name not in _tasks or not _tasks[name].running:
            _tasks[name] = Task()
            _started.add(_tasks[name])
            threading.Thread(target=_tasks[name].run, args=(work,), daemon=True).start()
        task = _tasks[name]
        while len(_tasks) > MAX_KEPT:
            _tasks.popitem(last=False)[1].cancel()
    task.ended.wait(_QUICK_S)
    return task


def _leave_superseded(tab: _Tab, label: str, name: Hashable) -> None:
    older, tab.asked[label] = tab.asked.get(label, name), name
    with _lock:
        if older != name and older in _tasks and _tasks[older].running:
            _tasks[older].leave(tab)
            if _tasks[older].cancelled:
                del _tasks[older]


def _disconnect(tab: _Tab) -> None:
    tab.connected = False


# Streamlit empties a session's cache when its tab is closed or reloaded, which is the only sign of
# that.
@st.cache_resource(scope="session", on_release=_disconnect, show_spinner=False)
def _connected(_tab: _Tab, identity: int) -> _Tab:
    _tab.connected = True
    return _tab


@st.fragment(run_every=_POLL_S)
def _watch(label: str, task: Task[Any], tab: _Tab) -> None:
    def give_up() -> None:
        tab.given_up.add(task)
        task.leave(tab)

    if not task.running or task in tab.given_up:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.progress(task.share, f"{label}: {task.share:.0%}")
        st.button("Cancel", key=f"cancel-{label}", on_click=give_up)

"""Declares what a page remembers. That state is kept only in the browser's address.

    class HealthView(View):
        labels_only = Switch()
        kind = Choice(resets=["health_page"])
        page = Number("health_page", low=1)

`HealthView(session).kind.value` reads a parameter, and `.set(...)` writes it from a callback.
No two pages use the same name, so the address keeps every page's state while another is in view.
A link may hold anything, so an invalid value reads as the default.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Generic, Self, TypeVar

import streamlit as st

from inspector.app.state.session import Session

MAX_NUMBER = 2**53 - 1  # the largest integer that JavaScript holds exactly

T = TypeVar("T")


def bound(key: str, value: Any, change: Callable[[Any], None]) -> dict[str, Any]:
    """Keywords for a widget that shows `value` and hands the user's new one to `change`."""
    st.session_state[key] = value
    return {"key": key, "on_change": lambda: change(st.session_state[key])}


@dataclass(frozen=True)
class View:
    session: Session

    @classmethod
    def names(cls) -> list[str]:
        """The names of the view's parameters in the address."""
        return [member.name for member in vars(cls).values() if isinstance(member, ViewParameter)]

    def clear(self) -> None:
        for name in self.names():
            self.session.extras.pop(name, None)


@dataclass
class ViewParameter(Generic[T]):
    name: str = ""  # its name in the address; by default, the attribute's
    _: KW_ONLY
    resets: Sequence[str] = ()  # the parameters that lose their meaning when this one changes
    extras: dict[str, list[str]] = field(default_factory=dict, repr=False)

    def __set_name__(self, owner: type[View], name: str) -> None:
        self.name = self.name or name

    def __get__(self, view: View, owner: type[View]) -> Self:
        return replace(self, extras=view.session.extras)

    @property
    def value(self) -> T:
        return self.read(self.extras.get(self.name, []))

    def set(self, value: T | None) -> None:
        for name in self.name, *self.resets:
            self.extras.pop(name, None)
        if value is not None and (written := self.write(value)):
            self.extras[self.name] = written

    @property
    def widget(self) -> dict[str, Any]:
        """The keywords that tie a Streamlit widget to this parameter."""
        return bound(f"view-{self.name}", self.value, self.set)

    def read(self, given: list[str]) -> T:
        raise NotImplementedError

    def write(self, value: T) -> list[str]:
        return [] if value == self.read([]) else [str(value)]


class Phrase(ViewParameter[str]):
    def read(self, given: list[str]) -> str:
        return given[-1] if given else ""


class Phrases(ViewParameter[Sequence[str]]):
    def read(self, given: list[str]) -> Sequence[str]:
        return tuple(given)

    def write(self, value: Sequence[str]) -> list[str]:
        return list(value)


@dataclass
class Number(ViewParameter[int | None]):
    """A whole number, or None."""

    low: int = 0
    high: int = MAX_NUMBER

    def read(self, given: list[str]) -> int | None:
        if given and given[-1].isdecimal() and len(given[-1]) < 20:
            return min(max(int(given[-1]), self.low), self.high)
        return None


class Switch(ViewParameter[bool]):
    def read(self, given: list[str]) -> bool:
        return given[-1:] == ["on"]

    def write(self, value: bool) -> list[str]:
        return ["on"] if value else []

    def toggle(self, label: str, help: str | None = None) -> bool:
        st.toggle(label, help=help, **self.widget)
        return self.value


@dataclass
class Choice(ViewParameter[str]):
    """One of `values`, by default the first. If they depend on the data, pass them to `among`."""

    values: Sequence[str] = ()

    def among(self, values: Iterable[str]) -> Self:
        return replace(self, values=list(values))

    def read(self, given: list[str]) -> str:
        return next((value for value in given if value in self.values), self.values[0])

    def write(self, value: str) -> list[str]:
        return [value]

    def buttons(self, label: str, **options: Any) -> str:
        options |= self.widget | {"required": True, "label_visibility": "collapsed", "wrap": True}
        st.segmented_control(label, self.values, **options)
        return self.value

    def menu(self, label: str, width: int, **options: Any) -> str:
        options |= self.widget | {"label_visibility": "collapsed", "width": width}
        st.selectbox(label, self.values, **options)
        return self.value

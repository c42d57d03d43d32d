"""Controls for choosing a class. A new class has a separate field, so a typo never makes one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import streamlit as st

from inspector.app.widgets.layout import toolbar

_LONGEST_NAME = 1000


def class_choice(
    label: str,
    names: Sequence[str],
    choose: Callable[[str], None],
    key: str,
    placeholder: str = "",
    shortcuts: Mapping[str, str] | None = None,
) -> None:
    """Show a menu of `names` that resets after each choice, and a button for a new class.

    Use the same `key` for all cases. Streamlit never frees a key's last callback, and so would keep
    every edited dataset that such a callback refers to.
    """
    keys = shortcuts or {}

    def chosen() -> None:
        name, st.session_state[key] = st.session_state[key], None
        if name is not None:
            choose(name)

    def add(name: str) -> None:
        st.session_state[f"{key}-new"] = False
        choose(name)

    with toolbar(wrap=False):
        st.selectbox(
            label,
            names,
            index=None,
            format_func=lambda name: f"{keys[name]} · {name}" if name in keys else name,
            placeholder=placeholder or label,
            label_visibility="collapsed",
            key=key,
            on_change=chosen,
        )
        with st.popover("New", key=f"{key}-new", help="A new class", on_change="rerun"):
            new_name("The new class's name", f"{key}-name", add)


def new_name(label: str, key: str, take: Callable[[str], None]) -> None:
    """Show a field that passes its text to `take` on Enter or OK, but not when it loses focus."""

    def submit() -> None:
        if name := st.session_state[key].strip()[:_LONGEST_NAME]:
            take(name)

    with st.form(f"{key}-form", clear_on_submit=True, border=False), toolbar(wrap=False):
        st.text_input(label, placeholder=label, label_visibility="collapsed", key=key)
        st.form_submit_button("OK", key=f"{key}-ok", on_click=submit)

"""Compiling a loop with Numba. Importing Numba is slow, so import this only where it is needed."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiled(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function on its first call, and keep the machine code on disk for other processes.

    It releases the GIL. Floating-point operations keep their order, so that every process and
    every processor gets the same bits. Indices are not checked.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder is writable, as in a read-only container
        dispatcher.enable_caching()
    return cast(Callable[Arguments, Result], dispatcher)

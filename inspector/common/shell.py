"""Command lines that mean the same in bash, zsh, cmd and PowerShell."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable

_PLAIN = re.compile(r"[\w./:=+-]+")
_ACTIVE_IN_DOUBLE_QUOTES = re.compile(r'[$`"\\!\n]')  # in a POSIX shell


def quoted(word: str) -> str:
    """One word of a command. Double quotes are the only kind that cmd knows."""
    if _PLAIN.fullmatch(word):
        return word
    if os.name != "nt" and _ACTIVE_IN_DOUBLE_QUOTES.search(word):
        return shlex.quote(word)
    return '"{}"'.format(word.replace('"', '""'))


def join(words: Iterable[str]) -> str:
    """A command line of these words, each quoted if it has to be."""
    return " ".join(map(quoted, words))

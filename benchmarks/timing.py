"""What the benchmarks share: fair timing and Markdown tables."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

Key = TypeVar("Key")


def race(entrants: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each entrant's best wall time in seconds, after a warm-up.

    The entrants take turns, so that a busy spell on the machine hits all of them alike.
    """
    best = dict.fromkeys(entrants, float("inf"))
    for turn in range(rounds + 1):
        for name, run in entrants.items():
            start = time.perf_counter()
            run()
            if turn:
                best[name] = min(best[name], time.perf_counter() - start)
    return best


def cpu_race(entrants: Mapping[Key, Callable[[], object]], rounds: int) -> dict[Key, float]:
    """Likewise each entrant's median CPU time, which other programs disturb less."""
    times: dict[Key, list[float]] = {name: [] for name in entrants}
    for _ in range(rounds + 1):
        for name, run in entrants.items():
            start = time.process_time()
            run()
            times[name].append(time.process_time() - start)
    return {name: statistics.median(durations[1:]) for name, durations in times.items()}


def peak_megabytes() -> int:
    """On Linux. Unlike `ru_maxrss`, this does not count the process that started ours."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) // 1024


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()

"""Timing and table printing shared by the benchmarks."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any


def seconds(work: Callable[[], Any], repeats: int = 3, clock: Any = time.process_time) -> float:
    """The best of `repeats` runs, in CPU time unless `clock` says otherwise."""
    times = []
    for _ in range(repeats):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}"

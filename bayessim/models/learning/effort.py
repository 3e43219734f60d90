"""How many draws an oracle is learned from: fewer for wide rows, and for a slow simulator.

A seeded run must repeat, so a simulator's work is counted and not timed: in the lines of Python
that it runs and the random numbers that it takes. The count cannot see compiled code or another
program, so a clock has the last word where the wait would still be minutes.
"""

import gc
import sys
from time import perf_counter
from typing import Any

import numpy as np

from bayessim.core import InputError, Population, Source

_MOST_DRAWS = 2**17
_FEWEST_DRAWS = 2**11
_FEWEST_DRAWS_A_CLASS = 32
_MOST_VALUES = 2**24  # draws times columns and classes
_MOST_LINES = 2**25  # about 20 seconds
_RANDOM_NUMBERS_A_LINE = 32  # take as long as a line does
_RANDOM_NUMBERS_A_BLOCK = 4  # of Philox, which counts its blocks
_SLOW_MODEL_FACTOR = 8
_PILOT_SOURCES = 4
_PILOT_DRAWS = 8
_LONG_WAIT, _LONGEST_WAIT = 120, 600  # seconds
_TIMED_SHARE = 1 / 256


def affordable_draws(population: Population) -> int:
    """Raises `InputError` if even the fewest draws would take too long."""
    classes = len(population.classes)
    fewest = max(_FEWEST_DRAWS, _FEWEST_DRAWS_A_CLASS * classes)
    draws = min(_MOST_VALUES // (len(population.columns) + classes), _MOST_DRAWS)
    sources = population.sources[:_PILOT_SOURCES]
    for source in sources:
        source.draw(1 + _PILOT_DRAWS, np.random.default_rng(0))  # compiles, and fills caches
    gc.collect()  # or the finalisers of earlier garbage might be counted
    # The difference between two sizes leaves out the cost of a call.
    extra_lines = [_lines(source, 1 + _PILOT_DRAWS) - _lines(source, 1) for source in sources]
    lines_a_draw = np.mean(extra_lines) / _PILOT_DRAWS
    while draws > fewest and draws * lines_a_draw > _MOST_LINES:
        draws //= _SLOW_MODEL_FACTOR
    return _within_a_bearable_wait(population, max(draws, fewest), fewest)


def _lines(source: Source, draws: int) -> float:
    """The work of drawing so many cases, in lines of Python."""
    lines = 0

    def count_line(frame: Any, event: str, argument: Any) -> Any:
        nonlocal lines
        lines += 1
        return count_line

    bits = np.random.Philox(0)
    tracer = sys.gettrace()  # a debugger's, perhaps
    sys.settrace(count_line)
    try:
        source.draw(draws, np.random.Generator(bits))
    finally:
        sys.settrace(tracer)
    random_numbers = _RANDOM_NUMBERS_A_BLOCK * int(bits.state["state"]["counter"][0])
    return lines + random_numbers / _RANDOM_NUMBERS_A_LINE


def _within_a_bearable_wait(population: Population, draws: int, fewest: int) -> int:
    timed_draws = int(draws * _TIMED_SHARE)

    def time_a_draw() -> float:
        start = perf_counter()
        population.draw(timed_draws, np.random.default_rng(0))
        return (perf_counter() - start) / timed_draws

    if draws * time_a_draw() <= _LONG_WAIT:
        return draws
    seconds_a_draw = time_a_draw()  # the first try may have been held up
    while draws > fewest and draws * seconds_a_draw > _LONG_WAIT:
        draws = max(draws // _SLOW_MODEL_FACTOR, fewest)
    if draws * seconds_a_draw > _LONGEST_WAIT:
        raise InputError(
            f"This model's oracle must be learned from {draws:,} draws, which would take about "
            f"{draws * seconds_a_draw / 60:,.0f} minutes; the limit is {_LONGEST_WAIT // 60}. "
            "Make the simulator faster, or give a smaller table from population.sample(n) to "
            "estimate_bayes_error."
        )
    return draws

"""How long a simulation runs, and on how many threads."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import batched

import numpy as np

from bayessim.core import BayesRule, Confusion, Costs, InputError, Population, Rule
from bayessim.core.checks import number, whole_number
from bayessim.core.limits import check_limit
from bayessim.numerics.thread_pools import single_threaded

_DEFAULT_CAP = 2**24
_BLACK_BOX_CAP = 2**19  # for a rule whose cost is not known
_LOWEST_CAP = 2**14
_ENOUGH_DRAWS = 2**18  # for an error of about 0.0003
_WORK_CAP = 2**31  # some seconds
_WORK_OF_A_DRAW = 7  # in density evaluations
_EXPLICIT_TOLERANCE_FACTOR = 16  # on the cap, for a tolerance that the user asked for
_DRAWS_PER_TRAINING_DRAW = 8  # of a learned oracle
# Python holds its lock for as long on a small chunk as on a large one, so smaller ones keep threads
# waiting. Larger ones leave the cache, which slows one thread and does not speed up two.
_VALUES_PER_CHUNK = 2**19
_MOST_ROWS_PER_CHUNK = 2**17
_FEWEST_WIDE_ROWS = (256, 8192)  # for graphs of few steps, and of many
_ROWS_PER_STEP = 48
_TASKS_PER_WAKING = 8  # for each thread
_SECONDS_WITHOUT_PROGRESS = 0.25


@dataclass(frozen=True)
class Budget:
    """`draws` alone is spent in full. Otherwise the run stops at a tolerance, or at a cap."""

    draws: int | None = None
    tolerance: float | None = None
    workers: int = 1
    progress: Callable[[int], object] | None = None

    def __post_init__(self) -> None:
        if self.draws is not None:
            object.__setattr__(self, "draws", whole_number(self.draws, "draws"))
            check_limit("draws", self.draws)
        if self.tolerance is not None and number(self.tolerance, "tolerance") <= 0:
            raise InputError(f"tolerance is {self.tolerance}; it must be positive.")
        whole_number(self.workers, "workers")

    @property
    def fixed(self) -> bool:
        return self.draws is not None and self.tolerance is None

    def cap(self, population: Population, rule: Rule) -> int:
        """The most draws to spend: by default fewer where a row is dear."""
        if self.draws is not None:
            return self.draws
        row_work = values_per_row(population) * (population.density_cost + _WORK_OF_A_DRAW)
        most = _DEFAULT_CAP if isinstance(rule, BayesRule) or rule.form else _BLACK_BOX_CAP
        cap = max(min(_WORK_CAP // row_work, most), _LOWEST_CAP)
        if population.density_cost > 1:  # sums over latents take longer than their count suggests
            cap = max(cap // 4, min(cap, _ENOUGH_DRAWS))
        training_draws = population.best_posterior.training_draws
        if training_draws is not None:  # they are few where drawing is slow
            cap = min(cap, _DRAWS_PER_TRAINING_DRAW * training_draws())
        return cap if self.tolerance is None else cap * _EXPLICIT_TOLERANCE_FACTOR

    def shortfall(self, table: Confusion, costs: Costs, relative: float) -> float:
        """The larger of the ECM's and TPM's errors, as a multiple of the tolerance.

        With no tolerance given, it is `relative` times the value. A fixed budget has none to meet.
        """
        if self.fixed:
            return 0.0
        shortfalls = []
        for weights in (costs.matrix, costs.wrong):
            total = table.total(weights)
            # Gains may cancel the costs, so the size of an ECM is judged without them.
            size = total.value if weights.min() >= 0 else table.total(costs.loss).value
            tolerance = self.tolerance or max(relative * size, 1e-300)
            shortfalls.append(total.error / tolerance)
        return max(shortfalls)

    def run[Task, Result](
        self, work: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        """Results in the order of the tasks, so that sums do not depend on the workers."""
        with single_threaded():
            yield from map(work, tasks) if self.workers == 1 else self._on_threads(work, tasks)

    def _on_threads[Task, Result](
        self, work: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        pool = ThreadPoolExecutor(self.workers)
        try:
            waiting: list[Future[Result]] = []
            for batch in batched(tasks, _TASKS_PER_WAKING * self.workers):
                earlier, waiting = waiting, [pool.submit(work, task) for task in batch]
                yield from _results_of(earlier)
            yield from _results_of(waiting)
        finally:
            pool.shutdown(cancel_futures=True)

    def report(self, draws: int) -> None:
        if self.progress is not None:
            self.progress(draws)


def _results_of[Result](futures: list[Future[Result]]) -> Iterator[Result]:
    """Quick ones are awaited together: each waking takes a core and Python's lock from a worker."""
    wait(futures, timeout=_SECONDS_WITHOUT_PROGRESS)
    return (future.result() for future in futures)


def values_per_row(population: Population) -> int:
    """The numbers that scoring one row handles: for each class, its columns and a few more."""
    return len(population.classes) * (len(population.columns) + 4)


def chunk_rows(width: int, population: Population) -> int:
    """Rows to handle at once: a power of two whose arrays of `width` columns take a few MB.

    Very wide rows, and graphs with many steps, go in bigger chunks to spread Python's overhead.
    """
    width = max(width, 1)
    wanted = np.clip(_ROWS_PER_STEP * population.step_count, *_FEWEST_WIDE_ROWS)
    fewest = min(wanted, 8 * _VALUES_PER_CHUNK / width)
    return min(floor_power_of_two(max(_VALUES_PER_CHUNK / width, fewest)), _MOST_ROWS_PER_CHUNK)


def floor_power_of_two(size: float) -> int:
    """The largest power of two that is at most `size`, and at least 1."""
    return 1 << max(int(size).bit_length() - 1, 0)


def describe(draws: int, capped: bool) -> str:
    note = ", stopped at the cap before reaching the tolerance" if capped else ""
    return f"{draws:,} draws{note}"

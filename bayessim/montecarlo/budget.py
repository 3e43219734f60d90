"""How long a simulation runs, and on how many threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from bayessim.core import BayesRule, Confusion, Costs, InputError, Population, Rule
from bayessim.core.checks import number, whole_number
from bayessim.core.limits import check_limit

_DEFAULT_CAP = 2**24
_BLACK_BOX_CAP = 2**19
_FEWEST_CAP = 2**14
_WORK_CAP = 2**31  # some seconds; drawing a value is about seven density evaluations' work
_EXPLICIT_TOLERANCE_FACTOR = 16
# Smaller chunks are no faster, and leave threads waiting for Python between NumPy calls.
_VALUES_PER_CHUNK = 2**19
_MOST_ROWS_PER_CHUNK = 2**16
_LARGE_BLOCK = 30 * 2**20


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
        if self.draws is not None:
            return self.draws
        row = (
            len(population.classes) * (len(population.columns) + 4) * (population.density_cost + 7)
        )
        most = _DEFAULT_CAP if isinstance(rule, BayesRule) or rule.form else _BLACK_BOX_CAP
        cap = max(min(_WORK_CAP // row, most), _FEWEST_CAP)
        return cap if self.tolerance is None else cap * _EXPLICIT_TOLERANCE_FACTOR

    def shortfall(self, table: Confusion, costs: Costs, relative: float) -> float:
        """The larger of the ECM's and TPM's errors, as a multiple of the tolerance.

        With no tolerance given, it is `relative` times the value.
        """
        totals = [table.total(weights) for weights in (costs.matrix, costs.wrong)]
        return max(t.error / (self.tolerance or relative * t.value or 1e-300) for t in totals)

    def run[Task, Result](
        self, work: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        """Results in the order of the tasks, so that sums do not depend on the workers."""
        # Freeing one large block makes glibc keep freed memory. Otherwise it returns each chunk's
        # arrays to the system, and the page faults take as long as the arithmetic.
        np.empty(_LARGE_BLOCK, dtype=np.uint8)
        # BLAS threads would fight the workers for the cores, and might sum in another order.
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield from map(work, tasks) if self.workers == 1 else self._on_threads(work, tasks)

    def _on_threads[Task, Result](
        self, work: Callable[[Task], Result], tasks: Iterable[Task]
    ) -> Iterator[Result]:
        with ThreadPoolExecutor(self.workers) as pool:
            waiting: deque[Future[Result]] = deque()
            for task in tasks:
                waiting.append(pool.submit(work, task))
                if len(waiting) > 4 * self.workers:
                    yield waiting.popleft().result()
            yield from (future.result() for future in waiting)

    def report(self, draws: int) -> None:
        if self.progress is not None:
            self.progress(draws)


_thread_pools = cache(ThreadpoolController)


def chunk_rows(width: int) -> int:
    """Rows to handle at once: a power of two whose arrays of `width` columns take a few MB.

    Very wide rows go in bigger chunks to spread Python's overhead.
    """
    width = max(width, 1)
    fewest = min(1024, 8 * _VALUES_PER_CHUNK / width)
    return min(floor_power_of_two(max(_VALUES_PER_CHUNK / width, fewest)), _MOST_ROWS_PER_CHUNK)


def floor_power_of_two(size: float) -> int:
    return 1 << max(int(size).bit_length() - 1, 0)


def describe(draws: int, capped: bool) -> str:
    return f"{draws:,} draws" + ", stopped at the cap before reaching the tolerance" * capped

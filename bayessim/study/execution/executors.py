"""Running tasks on this machine: in this process, or in workers."""

import logging
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from queue import LifoQueue
from time import monotonic, process_time

from bayessim.numerics.thread_pools import single_threaded
from bayessim.study.execution.tasks import Outcome, Task
from bayessim.study.execution.user_code import pickled
from bayessim.study.execution.watchdog import Watchdog
from bayessim.study.execution.worker import CannotTravel, Worker, packed

type Finished = Generator[tuple[Task, Outcome]]

warn = logging.getLogger("bayessim").warning

TASKS_A_SLOT = 4  # in flight at once, so that memory does not grow with the study
# A worker spends about a third of this on imports, so shorter work is faster where it is.
# Work is measured in CPU time: on a busy machine the clock would make short work look long.
_WORTH_PROCESSES_SECONDS = 8.0
_COMPILE_SECONDS = 5.0
_RECENT_TASKS = 200


class Local:
    """Runs tasks on this machine.

    Isolated tasks always go to workers. With `workers` None, one worker takes them and this
    process the rest, until enough work is seen to call for a worker a core.
    """

    def __init__(self, workers: int | None, progress: Callable[[float], object]) -> None:
        self._cores, self._progress = workers or _cores(), progress
        self._workers_were_asked_for = workers is not None
        self._use_every_worker = self._workers_were_asked_for
        self._watchdog = Watchdog(warn)
        self._threads = ThreadPoolExecutor(self._cores)  # each waits on one worker
        self._workers = [Worker() for _ in range(self._cores)]  # no process until it is needed
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in reversed(self._workers):
            self._idle.put(worker)

    def run(self, tasks: Sequence[Task]) -> Finished:
        must_leave = {task: task.isolated and _can_move([task]) for task in tasks}
        isolated = [task for task in tasks if must_leave[task]]
        waiting = deque(task for task in tasks if not must_leave[task])
        if isolated:
            self._workers[0].start()  # its imports overlap the work done here
        yield from self._run_here(waiting)
        if waiting:
            self._use_every_worker = True
        waiting.extend(isolated)
        yield from self._run_in_workers(waiting)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def _run_here(self, waiting: deque[Task]) -> Finished:
        """Takes tasks from `waiting` until the rest are better done by workers."""
        seconds: list[float] = []
        movable = self._cores > 1
        # Fewer tasks than cores are better served by threads within each.
        threads_first = sum(task.threaded for task in waiting) < self._cores
        # A threaded BLAS sums in another order, which would change the last digits.
        with single_threaded():
            while waiting:
                uses_threads = threads_first and waiting[0].threaded
                is_long = _time_left(seconds, waiting) > _WORTH_PROCESSES_SECONDS
                wants_workers = (self._workers_were_asked_for or is_long) and len(waiting) > 1
                if movable and wants_workers and not uses_threads:
                    movable = _can_move(waiting)
                    if movable:
                        break
                task, start = waiting.popleft(), process_time()
                outcome = self._outcome_here(task)
                if not uses_threads:
                    seconds.append(process_time() - start)
                yield task, outcome

    def _run_in_workers(self, waiting: deque[Task]) -> Finished:
        seconds: list[float] = []
        start = last = monotonic()

        def in_flight() -> int:
            work = max(monotonic() - start, _time_left(seconds, waiting))
            if work > _WORTH_PROCESSES_SECONDS:
                self._use_every_worker = True
            return TASKS_A_SLOT * self._cores if self._use_every_worker else 1

        for task, outcome in submitted(partial(self._submit, Worker.run), waiting, in_flight):
            seconds.append(monotonic() - last)
            last = monotonic()
            if outcome is None:
                with single_threaded():
                    outcome = self._outcome_here(task)
            yield task, outcome

    def _outcome_here(self, task: Task) -> Outcome:
        try:
            with self._watchdog.watching(task.name):
                return Outcome(task.run(self._cores, self._progress))
        except MemoryError:
            if task.salvage is None or not _can_move([task]):
                raise
        outcome = self._submit(Worker.salvage, task).result()
        if outcome is None:
            raise MemoryError(task.name)
        return outcome

    def _submit(
        self, action: Callable[[Worker, bytes], Outcome], task: Task
    ) -> Future[Outcome | None]:
        """Gives None for a task that the worker cannot load."""
        job = packed(task)

        def on_an_idle_worker() -> Outcome | None:
            worker = self._idle.get()
            try:
                with self._watchdog.watching(task.name):
                    return action(worker, job)
            except CannotTravel:
                return None
            finally:
                self._idle.put(worker)

        return self._threads.submit(on_an_idle_worker)


def submitted[T](
    submit: Callable[[Task], Future[T]], waiting: deque[Task], in_flight: Callable[[], int]
) -> Generator[tuple[Task, T]]:
    """Each task and its result as it finishes, with at most `in_flight()` submitted at once."""
    running: dict[Future[T], Task] = {}
    while waiting or running:
        while waiting and len(running) < in_flight():
            task = waiting.popleft()
            running[submit(task)] = task
        # It wakes now and then, because room for more tasks may have opened.
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def _can_move(tasks: Sequence[Task]) -> bool:
    """What runs here may not run elsewhere: it may hold a lock or an open file."""
    try:
        pickled([task.arguments for task in tasks])
    except Exception:
        return False
    return True


def _time_left(seconds: Sequence[float], waiting: Sequence[Task]) -> float:
    """From the mean of the recent tasks, less the slowest, which probably compiled something."""
    recent = seconds[-_RECENT_TASKS:]
    compiling = min(max(recent, default=0), _COMPILE_SECONDS)
    return (sum(recent) - compiling) / max(len(recent) - 1, 1) * len(waiting)

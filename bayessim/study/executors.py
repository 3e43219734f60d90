"""Where tasks run: in this process, in local processes, or on a Dask cluster."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from functools import partial
from multiprocessing import current_process
from time import process_time, sleep
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from bayessim.core.errors import InputError
from bayessim.study.keys import code_version, versions
from bayessim.study.tasks import Groups, Task

type Finished = Generator[tuple[Task, Groups]]

# A worker spends about a third of this on imports, so shorter work is faster where it is.
# Work is measured in CPU time: on a busy machine the clock would make short work look long.
_WORTH_PROCESSES_SECONDS = 8.0
_COMPILE_SECONDS = 5.0
_CONNECT_SECONDS = 10
# Thread limits and warning filters belong to a whole process, which a Dask worker's threads share.
_ONE_TASK_A_PROCESS = threading.Lock()


def run_locally(
    tasks: Sequence[Task], workers: int | None, progress: Callable[[float], object]
) -> Finished:
    """With `workers` None, move to one process a core once enough work is seen to be left."""
    cores = workers or _cores()
    waiting = deque(tasks)
    seconds: list[float] = []
    movable = cores > 1
    # Fewer tasks than cores are better served by threads within each.
    threads_first = sum(task.threaded for task in tasks) < cores
    # A threaded BLAS sums in another order, which would change the last digits.
    with threadpool_limits(1):
        while waiting:
            stays = not movable or len(waiting) == 1 or (threads_first and waiting[0].threaded)
            wanted = workers or _time_left(seconds, waiting) > _WORTH_PROCESSES_SECONDS
            if wanted and not stays and (movable := _can_move(waiting)):
                break
            task, start = waiting.popleft(), process_time()
            groups = task.run(cores, progress)
            if not (threads_first and task.threaded):
                seconds.append(process_time() - start)
            yield task, groups
    if waiting:
        with _processes(min(cores, len(waiting))) as pool:
            yield from _submitted(pool, _run, waiting, lambda: cores)


def run_on_dask(tasks: Sequence[Task], client: Any) -> Finished:
    """`client` is a `distributed.Client`, or the address of a scheduler."""
    with _connected(client) as connected:
        executor, run = connected.get_executor(pure=False), partial(_run_if_alike, code_version())
        try:
            yield from _submitted(
                executor, run, deque(tasks), lambda: sum(connected.nthreads().values())
            )
        finally:
            executor.shutdown(wait=False)  # cancels what an interrupted run leaves


def _cores() -> int:
    from joblib import cpu_count

    return cpu_count()


def _can_move(tasks: Sequence[Task]) -> bool:
    """What runs here may not run elsewhere: it may hold a lock, or this may itself be a worker."""
    try:
        cloudpickle.dumps([task.arguments for task in tasks])
    except Exception:
        return False
    return not current_process().daemon


def _time_left(seconds: Sequence[float], waiting: Sequence[Task]) -> float:
    seconds = seconds[-200:]
    compiling = min(max(seconds, default=0), _COMPILE_SECONDS)
    return (sum(seconds) - compiling) / max(len(seconds) - 1, 1) * len(waiting)


def _submitted(
    executor: Executor,
    run: Callable[[bytes], Groups],
    waiting: deque[Task],
    slots: Callable[[], int],
) -> Finished:
    """Keeps a few tasks a worker in flight, so that memory does not grow with the study."""
    running: dict[Future[Groups], Task] = {}
    while waiting or running:
        for _ in range(min(4 * max(slots(), 1) - len(running), len(waiting))):
            task = waiting.popleft()
            running[executor.submit(run, cloudpickle.dumps(task))] = task
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


def _run_if_alike(code: str, pickled: bytes) -> Groups:
    if code_version() != code:
        raise RuntimeError(f"A Dask worker has {versions()}; install the same code on each.")
    return _run(pickled)


def _run(pickled: bytes) -> Groups:
    with _ONE_TASK_A_PROCESS:
        task = cloudpickle.loads(pickled)
        with threadpool_limits(1):
            return task.run()


@contextmanager
def _processes(count: int) -> Iterator[Executor]:
    from joblib.externals.loky import ProcessPoolExecutor

    one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
    pool = ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),), env=one_thread)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _follow(parent: int) -> None:
    """Leave Ctrl-C and stdout to the parent, and end when it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _connected(client: Any) -> Iterator[Any]:
    if hasattr(client, "get_executor"):
        yield client
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'dask[distributed]'.") from None
    try:
        own = Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        remedy = "Start one with `dask scheduler` and give the address that it prints"
        raise InputError(f"No Dask scheduler answers at {client!r}: {error}. {remedy}.") from None
    with own:
        yield own

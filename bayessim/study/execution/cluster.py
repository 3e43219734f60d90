"""Running tasks on a Dask cluster."""

import threading
import uuid
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

from bayessim.core.errors import InputError
from bayessim.study.execution.executors import TASKS_A_SLOT, Finished, submitted, warn
from bayessim.study.execution.keys import code_version, versions
from bayessim.study.execution.tasks import Outcome, Task
from bayessim.study.execution.watchdog import Watchdog
from bayessim.study.execution.worker import Worker, packed, run_packed

_CONNECT_SECONDS = 10
# Thread limits and warning filters belong to a whole process, which a Dask worker's threads share.
_ONE_TASK_A_PROCESS = threading.Lock()
# Isolated tasks run in a child, since a Dask worker's death costs other tasks and may be final.
_CHILD_WORKER = Worker()


class Cluster:
    def __init__(self, client: Any, topic: str) -> None:
        self._client, self._topic = client, topic
        self._executor = client.get_executor(pure=False)

    def run(self, tasks: Sequence[Task]) -> Finished:
        return submitted(self._submit, deque(tasks), self._in_flight)

    def close(self) -> None:
        self._executor.shutdown(wait=False)  # cancels what an interrupted run leaves

    def _in_flight(self) -> int:
        return TASKS_A_SLOT * max(sum(self._client.nthreads().values()), 1)

    def _submit(self, task: Task) -> Future[Outcome]:
        run = partial(_run, code_version(), self._topic, task.name, task.isolated)
        return self._executor.submit(run, packed(task))


@contextmanager
def cluster_at(client: Any) -> Iterator[Cluster]:
    """`client` is a `distributed.Client`, or the address of a scheduler."""
    topic = f"bayessim-{uuid.uuid4().hex}"  # carries the workers' messages to this run alone
    with _connected(client) as connected:
        connected.subscribe_topic(topic, lambda event: warn(event[1]))
        cluster = Cluster(connected, topic)
        try:
            yield cluster
        finally:
            cluster.close()
            connected.unsubscribe_topic(topic)


@lru_cache(maxsize=8)
def _watchdog(topic: str) -> Watchdog:
    from distributed import get_worker

    return Watchdog(partial(get_worker().log_event, topic))


def _run(code: str, topic: str, name: str, isolated: bool, job: bytes) -> Outcome:
    if code_version() != code:
        raise RuntimeError(f"A Dask worker has {versions()}; install the same code on each.")
    with _ONE_TASK_A_PROCESS, _watchdog(topic).watching(name):
        if isolated:
            return _CHILD_WORKER.run(job)
        with suppress(MemoryError):
            return run_packed(job)
        return _CHILD_WORKER.salvage(job)


@contextmanager
def _connected(client: Any) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'dask[distributed]'.") from None
    if isinstance(client, Client):
        yield client
        return
    try:
        own = Client(client, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        remedy = "Start one with `dask scheduler` and give the address that it prints"
        raise InputError(f"No Dask scheduler answers at {client!r}: {error}. {remedy}.") from None
    with own:
        yield own

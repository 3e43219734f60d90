"""A process that runs tasks, and outlives any that would end it.

A pool of the standard kind breaks as a whole when one process dies, and cannot say whose task
was to blame. Here each `Worker` has one task at a time, and is a supervisor with a child that does
the work. If the child dies, the supervisor salvages its task by running the parts each in a child
of its own. It has the libraries loaded, so a new child costs only a fork.
"""

import ctypes
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from multiprocessing.connection import Connection
from time import sleep
from traceback import format_exc
from typing import Any

import cloudpickle

from bayessim.numerics.thread_pools import single_threaded
from bayessim.study.execution.tasks import Groups, Lost, Outcome, Task
from bayessim.study.execution.user_code import pickled

# The search path comes first, so that the worker finds the same bayessim and the user's modules.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as w; w.serve()"
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
_PR_SET_PDEATHSIG = 1  # from prctl(2)
# A fork saves seconds of imports, and is safe from a process that has yet to fit anything.
_CHILDREN: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")


class CannotTravel(RuntimeError):
    """A task names something that exists only in the process that made it."""


def packed(task: Task) -> bytes:
    """A task with the settings of scikit-learn in this thread, such as metadata routing."""
    fits_classifiers = bool(task.name)
    settings = import_module("sklearn").get_config() if fits_classifiers else None
    return pickled((replace(task, canaries=()), settings))


def run_packed(job: bytes) -> Outcome:
    task = _unpacked(job)
    with single_threaded():
        return Outcome(task.run())


class Worker:
    def __init__(self) -> None:
        self._process: Any = None
        self._closed = False
        self._starting = threading.Lock()

    def start(self) -> Any:
        with self._starting:
            if self._closed:
                raise InterruptedError("The run has stopped.")
            if self._process is None:
                command = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)]
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | _ONE_THREAD,
                    start_new_session=True,  # Ctrl-C is the parent's to handle
                )
            return self._process

    def run(self, job: bytes) -> Outcome:
        with suppress(Lost):  # a fit may have killed the supervisor too
            return self._ask(_run_or_salvage, job)
        return self.salvage(job)

    def salvage(self, job: bytes) -> Outcome:
        return self._ask(_salvaged, job)

    def close(self) -> None:
        """May be called from any thread, and ends whatever is running."""
        self._closed = True
        self._stop()

    def _ask(self, function: Any, job: bytes) -> Outcome:
        process = self.start()
        try:
            pickle.dump((function, job), process.stdin)
            process.stdin.flush()
            reply = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            status = process.wait()
            self._stop()
            raise Lost(_cause_of_death(status)) from None
        return _outcome_in(reply)

    def _stop(self) -> None:
        with self._starting:
            process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:  # leaving closes the pipes and reaps it
                process.kill()


def serve() -> None:
    """The supervisor's loop. The pipes move aside, so that a fit's printing cannot garble them."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    _end_with(os.getppid())
    if _CHILDREN.get_start_method() == "fork":
        import_module("bayessim.models")  # while the parent may still be busy
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, job = pickle.load(requests)
            pickle.dump(_reply(function, job), replies)
            replies.flush()
    os._exit(0)  # Python would wait for the child, which waits for work


def _unpacked(job: bytes) -> Task:
    try:
        task, settings = pickle.loads(job)
    except Exception as error:
        raise CannotTravel(f"A worker cannot load the study's code: {error!r}.") from error
    if settings is not None:
        import_module("sklearn").set_config(**settings)
    return task


class _Child:
    """A process of the supervisor's that runs one job after another."""

    def __init__(self) -> None:
        self._connection, childs_end = _CHILDREN.Pipe()
        self._process = _CHILDREN.Process(target=_serve_in_child, args=(childs_end, os.getpid()))
        with childs_end:
            self._process.start()

    def run(self, job: bytes) -> Outcome:
        try:
            self._connection.send_bytes(job)
            reply = self._connection.recv_bytes()
        except (EOFError, OSError):
            self._process.join()
            raise Lost(_cause_of_death(self._process.exitcode)) from None
        return _outcome_in(reply)

    def close(self) -> None:
        self._process.kill()  # a thread that a fit left behind would keep it alive
        self._process.join()
        self._connection.close()


@cache
def _usual_child() -> _Child:
    """It is kept between jobs, with whatever they have loaded and compiled."""
    return _Child()


def _run_or_salvage(job: bytes) -> Outcome:
    with suppress(Lost):
        return _usual_child().run(job)
    _usual_child().close()
    _usual_child.cache_clear()
    return _salvaged(job)


def _salvaged(job: bytes) -> Outcome:
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()  # or each child would spend half a second on it
    task, losses = _unpacked(job), []

    def attempt(part: Task) -> Groups:
        try:
            with closing(_Child()) as child:
                return child.run(packed(part)).groups
        except Lost as lost:
            losses.append(f"{part.name or part.function.__name__}: {lost}")
            raise

    try:
        with single_threaded():
            groups = task.salvage(task, attempt) if task.salvage else attempt(task)
    except Lost:
        raise RuntimeError(losses[-1]) from None
    return Outcome(groups, tuple(losses))


def _serve_in_child(connection: Connection, supervisor: int) -> None:
    _end_with(supervisor)
    with suppress(EOFError, BrokenPipeError):
        while True:
            connection.send_bytes(_reply(run_packed, connection.recv_bytes()))


def _reply(function: Any, job: bytes) -> bytes:
    try:
        return cloudpickle.dumps(function(job))
    except MemoryError as error:
        return cloudpickle.dumps(Lost(f"MemoryError: {str(error) or 'out of memory'}"))
    except Exception as error:
        error.add_note(f"In a worker process:\n{format_exc()}")
        return cloudpickle.dumps(error)


def _outcome_in(reply: bytes) -> Outcome:
    found = pickle.loads(reply)
    if isinstance(found, Exception):
        raise found
    return found


def _cause_of_death(status: int) -> str:
    if status < 0:
        names = {number.value: number.name for number in signal.Signals}
        return f"Its process was killed by {names.get(-status, f'signal {-status}')}."
    return f"Its process exited with status {status}."


def _end_with(parent: int) -> None:
    """End when the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    if sys.platform == "linux":  # works even while a stuck fit keeps that thread from running
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

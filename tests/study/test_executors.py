import os
import signal
import socket
from threading import Lock

import dask
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context

import bayessim as bs
from bayessim.study.execution import cluster, executors
from bayessim.study.execution.tasks import Task
from tests.studies import QUICK, normals
from tests.study.faults import failed_alone, faulty_study

LOOPBACK = "127.0.0.1"


@pytest.fixture(scope="module")
def study():
    training, sweep = {"sizes": [10, 30], "replications": 8}, {"shift": [1, 2]}
    return bs.Study(normals, ["lda", "knn"], training, simulation=QUICK, sweep=sweep)


@pytest.fixture(scope="module")
def serial(study):
    return bs.run(study, workers=1, report=False)


def test_local_processes_give_identical_numbers(study, serial):
    assert bs.run(study, workers=2, report=False).identical(serial)


@pytest.fixture
def workers_share_their_imports():
    """Each would otherwise spend seconds on them, and the one that is killed would twice."""
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        get_mp_context().set_forkserver_preload(
            ["distributed", "bayessim.models", "bayessim.study.classifier_tasks"]
        )
        yield


@pytest.mark.usefixtures("workers_share_their_imports")
def test_dask_gives_identical_numbers_with_a_worker_killed_midway(study, serial, tmp_path):
    anywhere = f"{LOOPBACK}:0"
    ports = {"dashboard_address": anywhere, "worker_dashboard_address": anywhere}
    local = LocalCluster(
        n_workers=2, threads_per_worker=1, host=LOOPBACK, local_directory=tmp_path, **ports
    )
    with local, Client(local) as client:
        doomed = list(client.run(os.getpid).values())[:1]

        def kill_a_worker(share):
            if share > 0.1 and doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        tree = bs.run(study, client=local.scheduler_address, report=False, progress=kill_a_worker)
        assert not doomed and tree.identical(serial)
        # The client is the default one, which must not get in the way of saving.
        bs.run(study, tmp_path / "out", client=client, report=False)
        assert bs.load_results(tmp_path / "out").identical(serial)

        fatal = faulty_study({"faulty": {1: "segfault"}}, replications=2)
        assert "SIGSEGV" in failed_alone(bs.run(fatal, client=client, report=False), "faulty")[1]


def test_a_scheduler_that_does_not_answer_is_bad_input(study, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as unused, pytest.raises(bs.InputError, match="No Dask scheduler"):
        unused.bind((LOOPBACK, 0))
        bs.run(study, client=f"tcp://{LOOPBACK}:{unused.getsockname()[1]}")


@pytest.mark.parametrize(
    ("seconds", "held", "moves"), [(0.01, None, False), (3, None, True), (3, Lock(), False)]
)
def test_by_default_only_long_work_that_can_travel_moves(monkeypatch, seconds, held, moves):
    clock = [0.0]

    def work(compiling, held):
        clock[0] += seconds + compiling
        return {}

    def submitted(submit, waiting, in_flight):
        if waiting:
            raise InterruptedError(in_flight() // executors.TASKS_A_SLOT)
        return []

    monkeypatch.setattr(executors, "process_time", lambda: clock[0])
    monkeypatch.setattr(executors, "_cores", lambda: 4)
    monkeypatch.setattr(executors, "submitted", submitted)
    finished = executors.Local(None, print).run(
        [Task(work, (4 * (i == 0), held)) for i in range(50)]
    )
    if moves:
        with pytest.raises(InterruptedError, match="4"):
            list(finished)
    else:
        assert len(list(finished)) == 50

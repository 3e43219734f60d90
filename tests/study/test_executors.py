import os
import signal
import socket
from threading import Lock

import pytest
from distributed import Client, LocalCluster

import bayessim as bs
from bayessim.study import executors
from bayessim.study.tasks import Task
from tests.studies import QUICK, normals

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


def test_dask_gives_identical_numbers_with_a_worker_killed_midway(study, serial, tmp_path):
    anywhere = f"{LOOPBACK}:0"
    ports = {"dashboard_address": anywhere, "worker_dashboard_address": anywhere}
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host=LOOPBACK, local_directory=tmp_path, **ports
    )
    with cluster, Client(cluster) as client:
        doomed = list(client.run(os.getpid).values())[:1]

        def kill_a_worker(share):
            if share > 0.1 and doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        tree = bs.run(study, client=cluster.scheduler_address, report=False, progress=kill_a_worker)
        assert not doomed and tree.identical(serial)
        assert bs.run(study, client=client, report=False).identical(serial)


def test_a_scheduler_that_does_not_answer_is_bad_input(study, monkeypatch):
    monkeypatch.setattr(executors, "_CONNECT_SECONDS", 0.2)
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

    def processes(count):
        raise InterruptedError(count)

    monkeypatch.setattr(executors, "process_time", lambda: clock[0])
    monkeypatch.setattr(executors, "_cores", lambda: 4)
    monkeypatch.setattr(executors, "_processes", processes)
    finished = executors.run_locally(
        [Task(work, (4 * (i == 0), held)) for i in range(50)], None, print
    )
    if moves:
        with pytest.raises(InterruptedError, match="4"):
            list(finished)
    else:
        assert len(list(finished)) == 50

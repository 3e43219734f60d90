from types import SimpleNamespace

import numpy as np
import pytest

import bayessim as bs
from bayessim.study.execution import execute, executors, watchdog
from tests.studies import QUICK, normals, row
from tests.study.faults import Midpoint, failed_alone, faulty_study


class Fatal(Midpoint):
    def fit(self, X, y):
        self._suffer("os._exit")


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    """One run with every fault, since each run waits seconds for its worker to start."""
    folder, messages = tmp_path_factory.mktemp("troubled"), []
    faults = {
        "faulty": {3: "segfault", 4: "os._exit", 6: "kill", 7: "sys.exit"},
        "short": {7: "memory"},
        "slow": {3: "stall"},
    }
    flags = {name: folder / name for name in faults}
    study = faulty_study(faults, replications=8, flags=flags)
    for flag in flags.values():
        flag.touch()

    def release_the_stall_once_named(message):
        messages.append(message)
        if "'slow', n_train 20, replications 3 to 7: still running" in message:
            flags["slow"].unlink(missing_ok=True)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(watchdog, "_PATIENCE_SECONDS", 0.05)
        patch.setattr(watchdog, "_GROWTH", 1.1)  # or the worker's start would make it patient
        for module in (executors, execute):
            patch.setattr(module, "warn", release_the_stall_once_named)
        tree = bs.run(study, folder, report=False)
    return SimpleNamespace(study=study, folder=folder, flags=flags, tree=tree, messages=messages)


def test_each_way_of_ending_costs_only_its_own_replication(troubled):
    causes = failed_alone(troubled.tree, "faulty")
    named = {3: "SIGSEGV", 4: "status 0", 6: "SIGKILL", 7: "SystemExit"}
    assert causes.keys() == named.keys() and all(named[at] in causes[at] for at in named)
    message = "Classifier 'faulty', n_train 20, replication 3: Its process was killed by SIGSEGV."
    assert message in troubled.messages


def test_a_fit_that_hangs_is_named(troubled):
    assert not troubled.flags["slow"].exists() and not failed_alone(troubled.tree, "slow")


def test_a_lack_of_memory_is_a_failure_that_is_not_stored(troubled):
    ((replication, cause),) = failed_alone(troubled.tree, "short").items()
    assert replication == 7 and "MemoryError" in cause
    for name in ("short", "faulty"):
        troubled.flags[name].unlink()
    again = bs.run(troubled.study, troubled.folder, report=False)
    assert not failed_alone(again, "short") and not failed_alone(again, "faulty")


def test_a_classifier_that_always_dies_leaves_the_rest_and_the_report(tmp_path):
    training = {"sizes": [20], "replications": 2}
    goal = {"margin": 0.05, "replications": 20}
    classifiers = {"fatal": Fatal(), "lda": "lda"}
    study = bs.Study(normals(), classifiers, training, simulation=QUICK, sample_size=goal)
    rows = bs.tidy_rows(tree := bs.run(study, tmp_path))
    assert "status 0" in tree["sample_size/reason"].sel(classifier="fatal").item()
    assert row(rows, quantity="regret", rule="fatal")["failed"] == 2
    assert np.isfinite(row(rows, quantity="regret", rule="lda")["value"])
    assert (tmp_path / "report.html").exists()

import numpy as np

import bayessim as bs
from bayessim.study.execution import executors, watchdog
from tests.studies import QUICK, normals, row
from tests.study.faults import Midpoint, failed_alone, faulty_study


class Fatal(Midpoint):
    def fit(self, X, y):
        self._suffer("os._exit")


def test_each_way_of_ending_costs_only_its_own_replication(caplog):
    faults = {3: "segfault", 4: "os._exit", 6: "kill", 7: "sys.exit", 8: "memory"}
    causes = failed_alone(bs.run(faulty_study(faults, replications=9), report=False))
    named = {3: "SIGSEGV", 4: "status 0", 6: "SIGKILL", 7: "SystemExit", 8: "MemoryError"}
    assert causes.keys() == named.keys() and all(named[at] in causes[at] for at in named)
    assert "'faulty', n_train 20, replication 3: Its process was killed by SIGSEGV" in caplog.text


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


def test_a_lack_of_memory_is_not_stored(tmp_path):
    (flag := tmp_path / "short of memory").touch()
    study = faulty_study({3: "memory"}, replications=4, flag=flag)
    assert list(failed_alone(bs.run(study, tmp_path, report=False))) == [3]
    flag.unlink()
    assert not failed_alone(bs.run(study, tmp_path, report=False))


def test_a_fit_that_hangs_is_named(tmp_path, monkeypatch):
    def release_once_named(message):
        if "'faulty', n_train 20, replication 3: still running" in message:
            flag.unlink(missing_ok=True)

    (flag := tmp_path / "stalled").touch()
    monkeypatch.setattr(watchdog, "_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(executors, "warn", release_once_named)
    tree = bs.run(faulty_study({3: "stall"}, replications=4, flag=flag), report=False)
    assert not flag.exists() and not failed_alone(tree)

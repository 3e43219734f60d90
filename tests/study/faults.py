"""A classifier that goes wrong on chosen replications."""

import ctypes
import os
import signal
import sys
import time

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import bayessim as bs
from bayessim.study.results.layout import records
from tests.studies import QUICK, normals


class Midpoint(ClassifierMixin, BaseEstimator):
    """`faults` maps the first value of a training set to its fault, while `flag` exists."""

    def __init__(self, faults=None, flag=None):
        self.faults = faults
        self.flag = flag

    def fit(self, X, y):
        fault = (self.faults or {}).get(float(X[0, 0]))
        if fault and (self.flag is None or self.flag.exists()):
            self._suffer(fault)
        self.classes_, self.cut_ = np.unique(y), X.mean()
        return self

    def predict_proba(self, X):
        second = 1 / (1 + np.exp(2 * (self.cut_ - X[:, 0])))
        return np.c_[1 - second, second]

    def _suffer(self, fault):
        match fault:
            case "segfault":
                ctypes.string_at(0)
            case "os._exit":
                os._exit(0)
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "sys.exit":
                sys.exit(0)
            case "memory":
                raise MemoryError
            case "stall":
                give_up = time.monotonic() + 60
                while self.flag.exists() and time.monotonic() < give_up:
                    time.sleep(0.01)


def faulty_study(faults, replications, flags=None):
    """`faults` is by classifier and then by replication. "sound" is the same one without them."""
    training = {"sizes": [20], "replications": replications}
    sound = bs.Study(normals(), {"sound": Midpoint()}, training)
    classifiers = {"sound": Midpoint()}
    for name, own in faults.items():
        by_value = {float(sound.replay("sound", 20, at).X[0, 0]): what for at, what in own.items()}
        classifiers[name] = Midpoint(by_value, (flags or {}).get(name))
    return bs.Study(normals(), classifiers, training, simulation=QUICK)


def failed_alone(tree, name):
    """The cause of each failed replication, once all the others are seen to be untouched."""
    failures = records(tree["failures"].to_dataset(), "cause", "classifier", "replication")
    causes = {each["replication"]: each["cause"] for each in failures if each["classifier"] == name}
    for quantity in ("ecm", "regret", "tpm"):
        draws = tree["classifiers"][quantity]
        faulty, sound = (draws.sel(classifier=each).values.ravel() for each in (name, "sound"))
        assert np.flatnonzero(np.isnan(faulty)).tolist() == list(causes)
        assert np.array_equal(np.delete(faulty, list(causes)), np.delete(sound, list(causes)))
    return causes

"""Stored results serve while the user's code does the same, and only then."""

import os
import subprocess
import sys
from importlib import import_module, reload

import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bayessim as bs
from bayessim.study.execution.code_digest import code_digest
from bayessim.study.execution.keys import content_key
from tests.studies import CUSTOM_MODEL, QUICK, normals, row, written

CLASSIFIER = """\
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
import own_settings
from own_settings import SHIFT

class Own(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        with open(own_settings.FOLDER + "/fits", "a") as log:
            log.write(".")
        with open(own_settings.FOLDER + "/offset") as file:
            self.cut_ = X.mean() + SHIFT + own_settings.scaled(float(file.read()))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] > self.cut_).astype(int)]
"""


@pytest.fixture
def own(tmp_path, monkeypatch):
    settings = f"FOLDER = {str(tmp_path)!r}\nSHIFT = 0\nSCALE = 1\nscaled = lambda x: SCALE * x\n"
    for name, source in {"own_settings": settings, "own_classifier": CLASSIFIER}.items():
        written(tmp_path, source, f"{name}.py")
        monkeypatch.setitem(sys.modules, name, None)  # so that it is forgotten afterwards
        del sys.modules[name]
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return import_module("own_classifier")


def test_fits_are_reused_until_something_outside_the_code_changes_them(tmp_path, own, monkeypatch):
    def run():
        written(tmp_path, "", "fits")
        study = bs.Study(normals(), [own.Own()], training, simulation=QUICK)
        tree = bs.run(study, tmp_path / "out", report=False)
        return study, tree, len((tmp_path / "fits").read_text())

    training = {"sizes": [20], "replications": 12}
    monkeypatch.setattr(own.own_settings, "SCALE", 2)  # which a worker cannot read from the file
    written(tmp_path, "0", "offset")
    with monkeypatch.context() as patch:  # a worker takes seconds to start, so only one does
        patch.setattr("bayessim.study.classifier_tasks.needs_own_process", lambda estimator: False)
        _, first, fits = run()
        _, again, repeated = run()
    assert again.identical(first) and 0 < repeated <= fits * 3 / 12
    written(tmp_path, "0.5", "offset")
    study, edited, _ = run()
    fresh = [study.replay("Own", 20, at).scores["ecm"] for at in range(12)]
    assert edited["classifiers/ecm"].values.ravel().tolist() == fresh
    assert not edited["classifiers"].equals(first["classifiers"])


@pytest.mark.parametrize(
    "edit", [("SHIFT = 0", "SHIFT = 1"), ("SCALE = 1", "SCALE = 2"), ("SCALE * x", "SCALE + x")]
)
def test_a_key_follows_the_code_in_memory(tmp_path, own, edit):
    def key():
        return content_key(make_pipeline(FunctionTransformer(own.own_settings.scaled), own.Own()))

    before, file = key(), tmp_path / "own_settings.py"
    file.write_text("# a comment\n" + file.read_text())
    reload(own.own_settings), reload(own)
    assert key() == before
    file.write_text(file.read_text().replace(*edit))
    assert key() == before
    reload(own.own_settings), reload(own)
    assert key() != before


def test_a_class_from_a_script_has_one_key_in_every_process(tmp_path, own):
    script = CLASSIFIER.replace("X.mean()", "X.mean() * ('a' in {'a', 'b', 'c'}) * len(WORDS)")
    script += "import numba\nWORDS = {'x', 'y', 'z'}, numba.njit(lambda: 1)\n"
    script += "from bayessim.study.execution.code_digest import code_digest\n"
    path = written(tmp_path, script + "print(code_digest(Own()))", "script.py")

    def printed(seed):
        settings = os.environ | {"PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, path], env=settings, text=True).strip()

    assert printed("1") == printed("2") != code_digest(own.Own())


def test_an_edited_helper_of_a_model_file_never_reuses_stale_numbers(tmp_path, own, monkeypatch):
    # The edit changes one draw in a thousand, which a hash of a few draws would miss.
    draws = "rng.normal(2 * y, 1, size)"
    model = CUSTOM_MODEL.replace(draws, f"flip({draws})") + "import own_settings\n"
    written(tmp_path, model + "flip = lambda x: x - 2 * x * (x > own_settings.SCALE)", "m.py")
    config = written(tmp_path, "model: {file: m.py}\nsimulation: {draws: 2e4}")
    found, stored = [], []
    for edge in (50, 50, 5.5):
        monkeypatch.setattr(own.own_settings, "SCALE", edge)
        rows = bs.tidy_rows(bs.run(config, tmp_path / "out", report=False))
        found.append(row(rows, quantity="tpm", method="count")["value"])
        stored.append(len(list(tmp_path.rglob("*.npz"))))
    assert found[0] == found[1] != found[2] and stored[0] == stored[1]

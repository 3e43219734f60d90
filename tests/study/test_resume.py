import errno
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import bayessim as bs
from bayessim.report.rows import csv_text
from bayessim.study.execution import store
from bayessim.study.execution.keys import content_key
from bayessim.study.execution.tasks import Task
from tests.studies import CUSTOM_MODEL, NORMALS, QUICK, normals, row, written


def study(shifts=(1, 2), classifiers=("lda",), sizes=(20,), seed=0):
    training, sweep = {"sizes": sizes, "replications": 5}, {"shift": shifts}
    return bs.Study(normals, classifiers, training, simulation=QUICK, sweep=sweep, seed=seed)


def run(what, folder, **options):
    return bs.run(what, folder, workers=1, report=False, **options)


def visible(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def computed(monkeypatch):
    """The function of each task that runs."""
    names, original = [], Task.run

    def recorded(task, *options):
        names.append(task.function.__name__)
        return original(task, *options)

    monkeypatch.setattr(Task, "run", recorded)
    return names


def test_an_interrupted_run_resumes_with_identical_numbers(tmp_path, computed):
    whole, total = run(study(), None), len(computed)

    def interrupt(share):
        if share > 0.5 and list(tmp_path.rglob("*.npz")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(study(), tmp_path, progress=interrupt)
    stored = len(list(tmp_path.rglob("*.npz")))
    computed.clear()
    assert run(study(), tmp_path).identical(whole)
    assert 0 < len(computed) == total - stored < total
    assert bs.load_results(tmp_path).identical(whole)


def test_a_wider_study_computes_only_what_is_new(tmp_path, computed):
    run(study(), tmp_path)
    computed.clear()
    run(study(shifts=(1, 1.5, 2)), tmp_path)
    assert sorted(computed) == ["_limit_groups", "_scores", "oracle_groups"]
    computed.clear()
    run(study(classifiers=("qda", "lda"), sizes=(10, 20)), tmp_path)
    assert computed.count("_scores") == 2 * 3 and "oracle_groups" not in computed


@pytest.mark.parametrize("budget", [0, 30_000])
def test_results_too_large_for_memory_wait_on_disk(tmp_path, monkeypatch, budget):
    whole = run(study(), None)
    monkeypatch.setattr(store, "_BYTES_KEPT_IN_MEMORY", budget)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert run(study(), None).identical(whole) and not list(tmp_path.iterdir())


def test_a_damaged_task_is_computed_again(tmp_path):
    first = run(study(), tmp_path)
    for i, path in enumerate(tmp_path.rglob("*.npz")):
        path.write_bytes(path.read_bytes()[: 40 * i])
    assert run(study(), tmp_path).identical(first)


@pytest.mark.parametrize(
    "edit", [("mu: 3", "mu: 4"), ("4e3", "5e3"), ("simulation", "seed: 1\nsimulation")]
)
def test_an_edited_config_never_reuses_stale_numbers(tmp_path, edit):
    before = run(written(tmp_path, NORMALS), tmp_path / "out")
    edited = written(tmp_path, NORMALS.replace(*edit))
    after = run(edited, tmp_path / "out")
    assert after.identical(run(edited, None)) and not after["oracle"].equals(before["oracle"])


def test_an_edited_model_file_never_reuses_stale_numbers(tmp_path):
    config = written(tmp_path, "model: {file: m.py}\nsimulation: {draws: 2e4}")
    found = []
    # The edit changes one draw in a thousand, which a hash of a few draws would miss.
    edited = CUSTOM_MODEL.replace("rng.normal(2 * y, 1, size)", "flip(rng.normal(2 * y, 1, size))")
    for source in (edited + "flip = lambda x: x", edited + "flip = lambda x: x - 2 * x * (x > 5)"):
        written(tmp_path, source, "m.py")
        rows = bs.tidy_rows(run(config, tmp_path / "out"))
        found.append(row(rows, quantity="tpm", method="count")["value"])
    assert found[1] != found[0]


def test_keys_tell_estimators_apart_by_all_that_they_hold():
    def scaled(factor):
        return make_pipeline(FunctionTransformer(lambda X: X * factor), SVC())

    weights = np.ones(5000)
    changed = np.where(np.arange(5000) == 2500, 2.0, 1.0)  # where a repr shows only "..."
    assert content_key(scaled(2)) == content_key(scaled(2)) != content_key(scaled(3))
    assert content_key(SVC(C=1)) != content_key(SVC(C=2))
    assert content_key(weights) != content_key(changed)


def test_a_full_disk_leaves_the_earlier_results(tmp_path, monkeypatch):
    run(study(seed=1), tmp_path)
    run(study(seed=2), tmp_path)
    before, synced = visible(tmp_path), []

    def full_at_the_second_file(descriptor):
        synced.append(descriptor)
        if len(synced) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_at_the_second_file)
    with pytest.raises(OSError, match="No space"):
        run(study(seed=1), tmp_path)
    assert visible(tmp_path) == before


def test_two_runs_into_one_folder_leave_the_files_of_one(tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda seed: run(study(seed=seed), tmp_path), [1, 2]))
    table = csv_text(bs.tidy_rows(bs.load_results(tmp_path)))
    assert (tmp_path / "table.csv").read_text() == table


@pytest.mark.parametrize("name", ["table.csv", "results.nc", "report.html"])
def test_a_file_of_the_users_is_never_replaced(tmp_path, computed, name):
    written(tmp_path, "mine", name)
    with pytest.raises(bs.InputError, match=name):
        bs.run(study(), tmp_path)
    assert visible(tmp_path) == {name: b"mine"} and not computed


def test_only_our_own_stale_report_is_removed(tmp_path):
    written(tmp_path, '<meta name="generator" content="bayessim 0.1">', "report.html")
    written(tmp_path, "mine", "notes.txt")
    run(study(), tmp_path)
    assert set(visible(tmp_path)) == {"notes.txt", "results.nc", "table.csv"}
    written(tmp_path, "mine", "report.html")
    run(study(), tmp_path)
    assert visible(tmp_path)["report.html"] == b"mine"


def test_rules_and_measures_that_read_a_file_are_never_stale(tmp_path):
    setting = tmp_path / "cutoff.txt"

    def cutoff(scored):
        return float(setting.read_text()) * scored.weights.sum()

    def rule(cases):
        return cases["x"] > float(setting.read_text())

    training = {"sizes": [20], "replications": 5, "measures": [cutoff]}
    design = bs.Study(normals(2), ["lda"], training, rules={"own": rule}, simulation=QUICK)
    for value in (0.2, 0.8):
        setting.write_text(str(value))
        rows = bs.tidy_rows(run(design, tmp_path / "out"))
        found = [each["value"] for each in rows if each["quantity"] == "cutoff"]
        assert found == pytest.approx([value] * 3)

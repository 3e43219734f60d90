import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import bayessim as bs
from tests.studies import CUSTOM_MODEL, NORMALS, row, written

CONFIGS = Path(__file__).parents[2] / "configs"
FITTED = NORMALS + "classifiers: [lda]\ntraining: {sizes: [30], replications: 5}\n"


@pytest.mark.filterwarnings("error")
def test_the_headline_fits_one_screen(command):
    status, shown, said = command("run", CONFIGS / "two_normals.yaml", "--no-report")
    wanted = ["1.576351", "0.1387485", "agree", "r_hat", "results/two_normals"]
    wanted += ["lda", "qda", "naive_bayes", "logistic", "knn"]
    assert status == 0 and [part for part in wanted if part not in shown] == []
    assert len(shown.splitlines()) <= 35 and max(map(len, shown.splitlines())) <= 100
    assert all(line.startswith("two_normals: ") for line in said.splitlines())  # progress alone
    assert shown.startswith(command("summary", "results/two_normals")[1])


def test_json_is_alone_on_stdout_and_matches_the_table(command, tmp_path):
    written(tmp_path, f"print('noise')\n{CUSTOM_MODEL}", "m.py")
    config = written(tmp_path, "model: {file: m.py}\nsimulation: {draws: 1000}")
    status, shown, said = command("run", config, "--json", "--out", "out", "--no-report")
    rows, table = json.loads(shown), pd.read_csv("out/table.csv")
    assert status == 0 and "noise" in said
    assert [each["value"] for each in rows] == pytest.approx(list(table["value"]))
    assert json.loads(command("summary", "out", "--json")[1]) == rows


def test_disagreement_ends_with_status_1(command, tmp_path):
    written(tmp_path, CUSTOM_MODEL, "m.py")
    written(tmp_path, "model: {file: m.py, args: {shift: 3}}\nsimulation: {draws: 2e4}", "bad.yaml")
    written(tmp_path, NORMALS, "good.yaml")
    status, shown, _ = command("run", "bad.yaml", "--no-report")
    assert status == 1 and "DISAGREE" in shown
    status, shown, _ = command("experiments", ".", "--no-report")
    _, bad, good = shown.splitlines()
    assert status == 1 and bad.endswith("DISAGREE") and "0.1387485" in good and "agree" in good


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "study.yaml"),
        ("check", "study.yaml"),
        ("run", "absent.yaml"),
        ("run", "."),
        ("run", "good.yml", "--workers", "0"),
        ("run", "good.yml", "--out", "good.yml"),
        ("summary", "."),
        ("experiments", "."),
        ("init",),
        ("replay", "good.yml", "--classifier", "lda", "--n-train", "9", "--replication", "0"),
    ],
)
def test_bad_input_gets_status_2_and_one_message_before_any_work(command, tmp_path, arguments):
    written(tmp_path, NORMALS.replace("sigma: 1", "sigma: -1"))
    written(tmp_path, NORMALS, "good.yml")
    status, shown, said = command(*arguments)
    assert (status, shown, len(said.splitlines())) == (2, "", 1)
    assert sorted(os.listdir()) == ["good.yml", "study.yaml"]


def test_the_starter_config_is_valid(command):
    assert command("init")[0] == 0
    status, shown, _ = command("check", "study.yaml")
    assert status == 0 and "600 fits" in shown and os.listdir() == ["study.yaml"]


def test_replay_gives_the_numbers_and_the_training_set_of_a_run(command, tmp_path):
    config = written(tmp_path, FITTED.replace("mu: 3", "mu: $mu") + "sweep: {mu: [2, 3]}")
    stored = bs.run(config)["classifiers/ecm"].sel(draw=4, mu=3).item()
    which = ("--classifier", "lda", "--n-train", 30, "--replication", 4, "--at", "mu=3")
    assert (
        json.loads(command("replay", config, *which, "--json", "--save", "t.csv")[1])["ecm"]
        == stored
    )
    saved, problem = pd.read_csv("t.csv"), bs.load_problem(config, mu=3)
    rule = bs.fit(bs.LDA(), saved[["marker"]], saved["class"], problem)
    assert bs.risk(problem, rule).ecm.value == pytest.approx(stored)


def test_names_stay_text(command, tmp_path):
    text = FITTED.replace("healthy", "건강").replace("sick", '"[red]\\e[2J"')
    config = written(tmp_path, text.replace("[lda]", "{=1+1: {estimator: lda}}"))
    _, shown, _ = command("run", config, "--out", "out", "--no-report")
    assert "건강 0.3, [red]\\x1b[2J 0.7" in shown
    formula = written(tmp_path, FITTED.replace("sick", "=1+1"), "formula.yaml")
    which = ("--classifier", "lda", "--n-train", 30, "--replication", 0)
    command("replay", formula, *which, "--save", "t.csv")
    assert set(pd.read_csv("t.csv")["class"]) == {"healthy", "'=1+1"}
    assert (
        row(pd.read_csv("out/table.csv").to_dict("records"), quantity="regret")["rule"] == "'=1+1"
    )


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "bayessim", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded and not loaded & {"pymc", "sklearn", "numpy"}


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_process_leaves_the_earlier_results(tmp_path, ending, status):
    """The home folder is unusable too."""
    out = tmp_path / "out"
    before = bs.run(written(tmp_path, NORMALS), out, report=False)
    config = written(tmp_path, FITTED.replace("replications: 5", "replications: 2e6"))
    process = subprocess.Popen(
        [sys.executable, "-m", "bayessim", "run", config, "--out", out, "--workers", "1"],
        env=os.environ | {"HOME": str(config / "home"), "TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
        text=True,
    )
    while len(list(out.rglob("*.npz"))) < 5 and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(ending)
    said = process.communicate()[1]
    assert process.returncode == status and "Traceback" not in said and "Matplotlib" not in said
    assert bs.load_results(out).identical(before)


def test_python_runs_without_a_writable_home(tmp_path):
    (tmp_path / "file").touch()  # nothing can be made under a file, even by root
    elsewhere = ("PYTENSOR_FLAGS", "MPLCONFIGDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")
    env = {name: value for name, value in os.environ.items() if name not in elsewhere}
    env |= {"HOME": str(tmp_path / "file" / "home"), "TMPDIR": str(tmp_path)}
    code = "import bayessim, matplotlib, pytensor; matplotlib.get_cachedir()"
    done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_closed_pipe_does_not_lose_the_report(tmp_path):
    arguments = [sys.executable, "-m", "bayessim", "run", written(tmp_path, NORMALS)]
    with subprocess.Popen([*arguments, "--out", tmp_path / "out"], stdout=subprocess.PIPE) as run:
        run.stdout.close()
    assert run.returncode == 0
    assert (tmp_path / "out" / "report.html").exists()

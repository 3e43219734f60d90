import re
import shutil

import numpy as np
import pymc as pm
import pytest
from matplotlib.figure import Figure
from scipy.stats import nbinom

import bayessim as bs
from bayessim.cli import main
from bayessim.report.index import index_page
from tests.analysis.problems import normals
from tests.report.browser import CHROMIUM, layouts
from tests.report.reading import words
from tests.studies import NORMALS, QUICK, written

NAMES = [
    "건강한 사람 (대조군)",
    "$5 or $10",
    "<script>x</script>",
    "=1+1",
    "A LONG NAME IN WIDE CAPITALS",
]
EVERY_ANALYSIS = {
    "roc": True,
    "minimax": True,
    "prevalence": [0.05, 0.1, 0.5],
    "cost_ratio": [0.1, 1, 10],
    "reject": [0.1, 0.3, 0.6],
}


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    study = bs.Study(
        bs.Problem(normals(2), {"a": {"b": 1}, "b": {"a": 9}}),
        {"lda": bs.LDA(), "knn": bs.KNN(k=1)},
        {"sizes": [3, 200], "replications": 10},
        simulation={"draws": 20_000},
        analysis={"roc": True, "false_alarm": 0.05},
        description="The <aim>",
        seed=41,
    )
    drawn = []
    bs.run(study, out, workers=1, on_results=lambda _: drawn.append((out / "report.html").exists()))
    assert drawn == [False]
    return out


def test_the_page_opens_with_the_answer_and_ends_with_the_methods(folder):
    html = (folder / "report.html").read_text(encoding="utf-8")
    expected = ["15.87%", "0.350303", "lda comes closest", "agree", "Learning curves", "0.6388"]
    expected += ["ArviZ summary", "fits failed", "41", f"pymc {pm.__version__}"]
    assert re.search(".*".join(map(re.escape, expected)), words(html), re.DOTALL)
    assert "The <aim>" in words(html)
    assert re.findall(r'(?:src|href)="(?!#|data:)([^"]*)', html) == ["table.csv"]
    assert set(re.findall(r'href="#([a-z-]+)"', html)) <= set(re.findall(r'id="([^"]*)"', html))


def test_the_same_page_is_rebuilt_from_the_results_file_alone(folder, tmp_path):
    shutil.copy(folder / "results.nc", tmp_path)
    assert command("report", tmp_path) == 0
    assert (tmp_path / "report.html").read_bytes() == (folder / "report.html").read_bytes()
    (tmp_path / "report.html").write_text("mine")
    assert (command("report", tmp_path), (tmp_path / "report.html").read_text()) == (2, "mine")


def test_classifiers_stand_under_the_roc_curve(folder):
    tree = bs.load_results(folder)
    curve, points = tree["roc"], tree["operating_points"]
    best = np.interp(points["false_alarm"], curve["false_alarm"], curve["power"])
    lda, knn = best - points["power"].values
    assert -1e-3 < lda < 0.01 < knn


def test_tables_are_exported(folder, capsys):
    assert command("export", folder, "--format", "csv", "--table", "problem") == 0
    assert capsys.readouterr().out == "true class,prior,a,b\na,0.5,0,1\nb,0.5,9,0\n"
    assert command("export", folder, "--format", "latex") == 0
    assert capsys.readouterr().out.count(r"\begin{table}") == len(bs.Report(folder).tables)
    assert command("export", folder, "--table", "orakle") == 2


def test_the_index_links_each_report(folder):
    html = index_page({"a #1": bs.load_results(folder)})
    assert 'href="./a%20%231/report.html"' in html
    assert "0.1586553" in words(html)


def test_a_report_links_to_an_index_above_it(tmp_path):
    written(tmp_path, NORMALS, "normals.yaml")
    assert command("experiments", tmp_path, "--out", tmp_path / "all") == 0
    assert 'href="../index.html"' in (tmp_path / "all/normals/report.html").read_text("utf-8")
    assert 'href="./normals/report.html"' in (tmp_path / "all/index.html").read_text("utf-8")


def test_a_bounded_oracle_is_called_so_and_given_by_its_interval():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.Poisson("x", pm.Gamma("z", (1 + y) / 2, 1, shape=6).sum())
    study = bs.Study(bs.from_model(model, "y", ["x"]), simulation={"draws": 4000})
    tree = bs.run(study, report=False)
    opening = words(tree._repr_html_())
    low, high = map(float, re.search(r"is between ([\d.]+)% and ([\d.]+)%", opening).groups())
    # The count is negative binomial in each class.
    truth = nbinom.pmf(np.arange(200), [[3], [6]], 0.5).min(axis=0).sum() / 2
    assert low < 100 * truth < high and "The oracle is bounded, not exact" in opening
    assert "No value is analytic, because" in repr(bs.Report(tree))


def test_drawing_can_be_skipped_and_done_later(tmp_path):
    bs.run(bs.Study(normals(2), simulation={"draws": 4000}), tmp_path, report=False)
    assert not (tmp_path / "report.html").exists()
    assert "Where the classes overlap" in bs.Report(tmp_path)._repr_html_()


def opaque(shift):
    return pm.CustomDist.dist(shift, random=lambda mu, rng, size: rng.normal(mu, size=size))


def test_a_model_with_no_density_gets_a_page(quick_learning):
    population = bs.from_distributions({"a": opaque(0), "b": opaque(2)})
    training = {"sizes": [30, 60], "replications": 3, "measures": ["auc"], "draws": 8192}
    study = bs.Study(population, {"lda": bs.LDA()}, training, simulation={"draws": 20_000})
    text = words(bs.Report(bs.run(study, workers=1)).html)
    assert "The oracle is learned, not exact" in text
    assert "lda comes closest: its mean cost is at least" in text
    assert "oracle lda AUC at least 0.9" in text and "learned oracle" in text


def test_figures_of_a_sweep_say_that_the_oracle_is_learned(quick_learning):
    def population(shift):
        return bs.from_distributions({"a": opaque(0), "b": opaque(shift)})

    training = {"sizes": [30], "replications": 2, "measures": ["decision_curve"], "draws": 8192}
    study = bs.Study(population, ["lda"], training, simulation=QUICK, sweep={"shift": [1, 2]})
    tree = bs.run(study, workers=1, report=False)
    for plot in (bs.plots.sweep, bs.plots.nested_loop, bs.plots.decision_curve):
        legend = plot(tree, ax=Figure().subplots()).get_legend()
        assert "learned oracle" in [text.get_text() for text in legend.get_texts()]


@pytest.fixture(scope="module")
def crowded():
    means = np.random.default_rng(0).normal(size=(10, 12)) / 1.5
    scales = np.linspace(0.9, 1.1, 10)  # equal ones would be solved by formula, which is slower
    names = [*NAMES, *"vwxyz"]
    study = bs.Study(
        bs.from_distributions(
            {name: {"측정 $": pm.Normal.dist(means[k], scales[k])} for k, name in enumerate(names)}
        ),
        {name: bs.LDA() for name in NAMES[1:3]},
        {"sizes": [100, 200], "replications": 2, "draws": 2048},
        simulation={"draws": 4000},
        analysis=EVERY_ANALYSIS | {"features": ["측정 $[0]", "측정 $[11]"]},
        name=NAMES[2],
    )
    return bs.Report(bs.run(study, workers=1)).html


def test_names_stay_text(crowded):
    assert "<script" not in crowded
    assert all(name in words(crowded) for name in NAMES)


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_a_crowded_page_is_legible_on_a_desktop_and_a_phone(crowded, tmp_path):
    for layout in layouts(crowded, tmp_path):
        assert layout["figures"] >= 12
        assert layout["faults"] == []

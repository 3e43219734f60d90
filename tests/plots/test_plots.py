import io
import warnings

import matplotlib
import numpy as np
import pymc as pm
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from scipy.stats import norm

import bayessim as bs
from bayessim import plots
from bayessim.figure_data import density_data, region_data
from bayessim.figure_data.voting import majority_actions
from bayessim.plots import lettering
from tests.analysis.problems import normals
from tests.studies import QUICK


def axes():
    return Figure(layout="constrained").subplots()


def shaded(data):
    wrong = data["decision"].values[:, None] != np.arange(data.sizes["true"])
    wrong &= data["decision"].values[:, None] < data.sizes["true"]
    x = np.log(data["x"].values) if data["x_scale"] == "log" else data["x"].values
    return np.trapezoid((data["weighted"].values * wrong).sum(axis=1), x)


@pytest.mark.parametrize(
    "make",
    [
        lambda k: pm.Normal.dist(2 * k, 1 + k),
        lambda k: pm.LogNormal.dist(k, 0.8),
        lambda k: pm.Poisson.dist(3 + 4 * k),
        lambda k: pm.Normal.dist([k, k, 0], 1),
    ],
)
def test_the_shaded_area_is_the_tpm(make):
    population = bs.from_distributions({"a": make(0), "b": make(1)}, [0.3, 0.7])
    costed = bs.Problem(population, {"a": {"b": 1, "refer": 0.4}, "b": {"a": 2, "refer": 0.4}})
    assert shaded(density_data(costed, rng=0)) == pytest.approx(bs.risk(costed).tpm.value, rel=0.05)


def test_the_threshold_is_drawn_and_written():
    ax = plots.densities(normals(2, [0.3, 0.7]), ax=axes())
    assert ax.lines[-1].get_xdata()[0] == pytest.approx(1 - np.log(7 / 3) / 2)
    assert [text.get_text() for text in ax.texts] == ["0.5764"]


def test_regions_on_two_features_are_the_oracles():
    diagnostic = bs.load_problem("configs/diagnostic_design.yaml")
    data = region_data(diagnostic, given={"fever": 1}, rng=0)
    x, y = np.meshgrid(data["x"].values, data["y"].values)
    rows = np.column_stack([x.ravel(), y.ravel(), np.ones(x.size)])
    expected = diagnostic.expected_costs(rows).argmin(axis=1)
    assert (data["oracle"].values.ravel() == expected).all()
    assert (data["x_scale"].item(), data["given"].item()) == ("log", "fever = 1")


def test_a_projection_finds_the_telling_direction_whatever_the_units():
    scales = np.geomspace(1e-3, 1e3, 30)
    classes = {"a": pm.Normal.dist(0, scales), "b": pm.Normal.dist(scales * 4 / 30**0.5, scales)}
    data = region_data(bs.Problem(bs.from_distributions(classes)), rng=0)
    wrong = ((data["case_x"] > 0) != data["case_class"]).mean()
    assert wrong < norm.sf(2) + 4 * np.sqrt(norm.sf(2) / data.sizes["case"])


def test_a_class_has_one_colour_and_settings_are_left_alone():
    before = dict(matplotlib.rcParams)
    population = bs.from_distributions({k: pm.Normal.dist([k, 0]) for k in range(3)})
    lines = plots.densities(population, ax=axes()).lines[:3]
    points = plots.regions(population, ax=axes()).lines
    bars = plots.minimax(population, ax=axes()).patches
    colours = [to_hex(line.get_color()) for line in lines]
    assert len(set(colours)) == 3
    assert colours == [to_hex(each.get_color()) for each in points]
    assert colours == [to_hex(bar.get_facecolor()) for bar in bars]
    assert dict(matplotlib.rcParams) == before


@pytest.mark.parametrize("plot", [plots.densities, plots.regions, plots.confusion, plots.features])
@pytest.mark.filterwarnings("ignore:Glyph .* missing")
def test_names_are_drawn_literally_whatever_the_fonts(plot):
    names = ["건강", r"$\nonsense$", "_患者"]
    classes = {
        n: {"수치": pm.Normal.dist(k), "$5 $^": pm.Normal.dist(-k)} for k, n in enumerate(names)
    }
    ax = axes()
    assert plot(bs.from_distributions(classes), ax=ax) is ax
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    for name in ["수치", "$5 $^"] if plot is plots.features else names:
        assert f">{name}</text>" in svg.getvalue()


def test_a_character_that_the_base_font_lacks_is_drawn_in_another():
    name = "\N{SCRIPT SMALL G}"  # in Matplotlib's STIX fonts, but not in DejaVu Sans
    ax = plots.confusion(
        bs.from_distributions({name: pm.Normal.dist(), "b": pm.Normal.dist(1)}), ax=axes()
    )
    assert len(ax.get_xticklabels()[0].get_fontfamily()) == 2
    with warnings.catch_warnings(action="error"):  # a missing glyph warns
        ax.figure.savefig(io.BytesIO(), format="png")


def test_long_names_stay_distinct():
    names = [f"concentration at site {i} in micrograms" for i in range(30)]
    assert len(set(lettering.literals(names, 16))) == 30
    assert len(set(lettering.literals([*names, "age"], 16))) == 31  # now all share nothing


def test_each_row_of_a_map_has_a_name_of_its_own():
    def population(shift, law, site):
        return normals(shift)

    laws = ["Normal(mu=3, sigma=1)", "Normal(mu=3, sigma=2)", "Laplace(mu=3, b=1)"]
    sweep = {"shift": [1, 2, 3, 4], "law": laws, "site": ["northern", "southern"]}
    training = {"sizes": [30], "replications": 2, "calibration": False}
    study = bs.Study(population, ["lda", "qda"], training, simulation=QUICK, sweep=sweep)
    ax = plots.winners(bs.run(study, workers=1, report=False), ax=axes())
    rows = [label.get_text().split("; ") for label in ax.get_yticklabels()]
    assert [site for _, site in rows] == ["northern", "southern"] * 3
    assert len({law for law, _ in rows}) == 3


@pytest.fixture(scope="module")
def swept():
    sweep = {"shift": [3, 1, 2], "scale": [1, 1.5, 2, 2.5, 3, 3.5]}
    training = {"sizes": [60, 30], "replications": 6}
    study = bs.Study(
        lambda shift, scale: normals(shift, scale=scale),
        {"lda": bs.LDA()},
        training,
        sweep=sweep,
        simulation={"draws": 4000},
    )
    return bs.run(study, workers=1)


def test_sweeps_draw_the_values_of_their_cells(swept):
    lda, bayes = plots.sweep(swept, over="shift", ax=axes()).lines
    np.testing.assert_allclose(bayes.get_xydata(), [(s, norm.sf(s / 2)) for s in (1, 2, 3)])
    means = swept["performance/value"].sel(quantity="ecm", classifier="lda", n_train=60, scale=1)
    np.testing.assert_allclose(lda.get_ydata(), means.sortby("shift"))
    (image,) = plots.sweep(swept, over=["shift", "scale"], ax=axes()).images
    np.testing.assert_allclose(image.get_array()[0], norm.sf([0.5, 1, 1.5]))


def test_plots_of_a_run_take_the_cell_asked_for(swept):
    at, truth = {"shift": 1}, norm.sf(0.5)
    curve, *_, floor = plots.learning_curves(swept, at=at, ax=axes()).lines
    assert curve.get_xdata().tolist() == [30, 60]
    assert floor.get_ydata()[0] == pytest.approx(truth)
    assert (curve.get_ydata() > truth).all()
    running, _ = plots.convergence(swept, at=at, ax=axes()).lines
    assert abs(running.get_ydata()[-1] - truth) < 4 * np.sqrt(0.25 / 4000)
    with pytest.raises(bs.InputError, match="no shift = 7"):
        plots.regret(swept, at={"shift": 7}, ax=axes())
    with pytest.raises(bs.InputError, match="no 'roc'"):
        plots.roc(swept, ax=axes())


def farthest_from_a_line(points):
    centred = points - points.mean(axis=0)
    return np.abs(centred @ np.linalg.svd(centred, full_matrices=False)[2][1]).max()


@pytest.mark.parametrize("means", [[2, 0.2], [0.4] * 20])
def test_a_straight_boundary_is_drawn_straight(means):
    classes = {"a": pm.Normal.dist(np.zeros(len(means))), "b": pm.Normal.dist(np.array(means))}
    problem = bs.Problem(bs.from_distributions(classes))
    ax = plots.regions(problem, {"oracle": problem.oracle}, ax=axes())
    (boundary,) = ax.collections[0].get_segments()
    assert farthest_from_a_line(boundary) < 0.002 * np.ptp(ax.get_xlim())


def test_a_curved_boundary_stays_curved():
    classes = {"a": pm.Normal.dist(0, 1, shape=2), "b": pm.Normal.dist(0, 2, shape=2)}
    problem = bs.Problem(bs.from_distributions(classes))
    (circle,) = (
        plots.regions(problem, {"o": problem.oracle}, ax=axes()).collections[0].get_segments()
    )
    chord_middles = (circle[1:] + circle[:-1]) / 2
    np.testing.assert_allclose(np.hypot(*chord_middles.T), np.sqrt(8 / 3 * np.log(4)), rtol=0.02)


def test_discrete_features_get_an_action_for_each_pattern_and_no_regions():
    chances = {"a": [0.2, 0.3], "b": [0.8, 0.6]}
    population = bs.from_distributions(
        {k: pm.Bernoulli.dist(np.array(p)) for k, p in chances.items()}
    )
    data = region_data(bs.Problem(population), rng=0)
    patterns = np.column_stack([data["pattern_x"], data["pattern_y"]])
    joint = np.array([np.where(patterns, p, 1 - np.array(p)).prod(1) / 2 for p in chances.values()])
    assert len(patterns) == 4 and (data["pattern_oracle"] == joint.argmax(axis=0)).all()
    np.testing.assert_allclose(data["pattern_chance"], joint.sum(axis=0), atol=0.01)
    assert not plots.regions(data, ax=axes()).patches


def test_too_many_patterns_are_sampled_from_every_class():
    counts = {"a": pm.Poisson.dist(3, shape=12), "b": pm.Poisson.dist(5, shape=12)}
    data = region_data(bs.Problem(bs.from_distributions(counts)), rng=0)
    assert 0.4 < data["pattern_oracle"].mean() < 0.6


def voted(x, y, actions):
    grid = np.linspace(-4, 4, 120)
    return majority_actions(actions.astype(int), np.ones(len(x)), (x, y), (grid, grid))


def test_a_few_rows_drawn_many_times_do_not_bend_a_straight_boundary():
    rng = np.random.default_rng(0)
    x, y, unseen = rng.normal(size=(3, 200))[:, rng.integers(200, size=40_000)]
    regions = voted(x, y, x + unseen > 0)[35:85]
    edges = (regions == 1).argmax(axis=1)
    rows = np.arange(len(edges))
    assert np.abs(edges - np.polyval(np.polyfit(rows, edges, 1), rows)).max() < 1


def test_no_action_is_drawn_in_a_patch_where_no_case_takes_it():
    x, y = np.random.default_rng(0).normal(size=(2, 40_000))
    regions = voted(x, y, np.hypot(y, 0.3) < x + 1)
    assert not (regions[:, :40] == 1).any()

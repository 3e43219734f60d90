"""Functions and fitted models as rules, against risks worked out by hand."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import expit
from scipy.stats import binom, norm
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import bayessim as bs

REFER = {"well": {"ill": 1, "refer": 0.2}, "ill": {"well": 4, "refer": 0.2}}


@pytest.fixture(scope="module")
def signs():
    classes = {"well": pm.Bernoulli.dist(0.1, shape=3), "ill": pm.Bernoulli.dist(0.8, shape=3)}
    return bs.Problem(bs.from_distributions(classes, [0.7, 0.3]), REFER)


@pytest.fixture(scope="module")
def normals():
    classes = {"well": pm.Normal.dist([0, 0], 1), "ill": pm.Normal.dist([2, 0], 1)}
    return bs.Problem(bs.from_distributions(classes), REFER)


def triage(cases, cutoff=2):
    total = cases.sum(axis=1)
    return np.select([total >= cutoff, total == 0], ["ill", "well"], "refer")


def triage_ecm(cutoff):
    well, ill = binom(3, 0.1), binom(3, 0.8)
    referred = 0.7 * (well.cdf(cutoff - 1) - well.pmf(0)) + 0.3 * (ill.cdf(cutoff - 1) - ill.pmf(0))
    return 0.7 * well.sf(cutoff - 1) + 0.3 * 4 * ill.pmf(0) + 0.2 * referred


@pytest.mark.parametrize("method", ["analytic", "count", "simulate"])
def test_a_score_that_may_refer(signs, method):
    found = bs.risk(signs, bs.as_rule(triage, signs), method=method, draws=20_000, rng=1)
    assert abs(found.ecm.value - triage_ecm(2)) <= 4 * found.ecm.error
    regret = triage_ecm(2) - bs.risk(signs).ecm.value
    assert abs(found.regret.value - regret) <= 4 * found.regret.error + 1e-12


def test_measures_see_referrals(signs):
    found = bs.score(signs, bs.as_rule(triage, signs), ["sensitivity"])
    assert found["sensitivity"].value == pytest.approx(binom(3, 0.8).sf(1))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x["x[0]"] > 0.5,
        lambda x: (x["x[0]"] > 0.5).astype(int),
        lambda x: (x["x[0]"] > 0.5).map({True: "ill", False: "well"}).sort_values(),
    ],
)
def test_ways_to_name_a_class(normals, function):
    found = bs.risk(normals, bs.as_rule(function, normals), draws=10_000, rng=1).tpm
    assert abs(found.value - (norm.sf(0.5) + norm.cdf(-1.5)) / 2) < 4 * found.error


def true_risk(cases):
    return expit(2 * cases["x[0]"] - 2)


@pytest.mark.parametrize(
    "function",
    [
        true_risk,
        lambda x: np.column_stack([1 - true_risk(x), true_risk(x)]),
        lambda x: pd.DataFrame({"ill": true_risk(x), "well": 1 - true_risk(x)}),
    ],
)
def test_the_true_probabilities_make_the_bayes_rule(normals, function):
    rows, _ = normals.population.sample(500, rng=1)
    assert (bs.as_rule(function, normals).predict(rows) == normals.oracle.predict(rows)).all()


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(), bs.LDA()])
def test_a_fitted_model_is_scored_exactly_and_not_refitted(normals, model):
    rows, labels = normals.population.sample(60, rng=1)
    expected = bs.risk(normals, bs.fit(model, rows, labels, normals, rng=0)).ecm.value
    for shown in (labels, labels == "ill"):
        found = bs.risk(normals, bs.as_rule(model.fit(rows, shown), normals)).ecm
        assert found.method == "analytic"
        assert found.value == pytest.approx(expected, abs=1e-4)


def test_levels_are_named_and_columns_are_matched_by_name():
    with pm.Model(coords={"colours": ["red", "green", "blue"]}) as model:
        y = pm.Bernoulli("y", 0.5)
        pm.Normal("size", y, 1)
        pm.Categorical("colour", pm.math.switch(y, [0.1, 0.2, 0.7], [0.6, 0.3, 0.1]))
    levels = {"colour": ["red", "green", "blue"]}
    population = bs.from_model(model, "y", ["size", "colour"], levels=levels)
    data = bs.analysis.benchmark_data(population, 400, rng=1)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]))
    fitted = make_pipeline(encoder, LogisticRegression()).fit(data[["colour"]], data["label"])
    for given in (fitted, lambda cases: cases["colour"] == "blue"):
        found = bs.risk(population, bs.as_rule(given, population), draws=10_000, rng=1).tpm
        assert abs(found.value - 0.2) < 4 * found.error


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (lambda x: "il", "Did you mean 'ill'"),
        (lambda x: x["age"], "raised KeyError"),
        (lambda x: x["x[0]"], "between 0 and 1"),
        (lambda x: ["ill"], "returned the shape"),
        (lambda x: [None] * len(x), "no action"),
        (LogisticRegression(), "not been fitted"),
        (LogisticRegression, "is a class"),
        (LogisticRegression().fit([[0, 0], [1, 1]], ["p", "q"]), "has the classes"),
        (LogisticRegression().fit([[0], [1]], ["well", "ill"]), "cannot predict"),
        ("lda", "Expected a function"),
    ],
)
def test_a_fault_is_named_at_once(normals, given, words):
    with pytest.raises(bs.InputError, match=words):
        bs.as_rule(given, normals)


def test_in_the_analyses(signs):
    rule = bs.as_rule(triage, signs)
    assert bs.analysis.operating_points(signs, rule).power == pytest.approx(binom(3, 0.8).sf(1))
    assert bs.analysis.prevalence(signs, 0.3, rule=rule).kept == pytest.approx(triage_ecm(2))
    with pytest.raises(bs.InputError, match="only labels"):
        bs.analysis.calibration(signs, rule)


def test_a_config_sweeps_a_cutoff(tmp_path):
    (tmp_path / "rules.py").write_text(
        "import numpy as np\n"
        "def triage(cases, cutoff):\n"
        "    total = cases.sum(axis=1)\n"
        "    return np.select([total >= cutoff, total == 0], ['ill', 'well'], 'refer')\n"
        "def signs():\n"
        "    import bayessim as bs, pymc as pm\n"
        "    well, ill = pm.Bernoulli.dist(0.1, shape=3), pm.Bernoulli.dist(0.8, shape=3)\n"
        "    return bs.from_distributions({'well': well, 'ill': ill}, [0.7, 0.3])\n"
    )
    (tmp_path / "study.yaml").write_text(
        "model: {file: rules.py, function: signs}\n"
        f"costs: {REFER}\n"
        "rules: {score: {file: rules.py, function: triage, args: {cutoff: $cutoff}}}\n"
        "training: {measures: [sensitivity, auc]}\n"
        "simulation: {draws: 2000}\n"
        "sweep: {cutoff: [2, 3]}\n"
    )
    rows = bs.tidy_rows(bs.run(bs.load_study(tmp_path / "study.yaml"), report=False))
    found = {(r["quantity"], r["cutoff"]): r["value"] for r in rows if r["rule"] == "score"}
    assert [found["ecm", 2], found["ecm", 3]] == pytest.approx([triage_ecm(2), triage_ecm(3)])
    assert found["sensitivity", 3] == pytest.approx(0.8**3)
    assert ("auc", 2) not in found


def test_answers_looked_up_by_a_score_stay_with_their_cases(signs):
    risks = pd.Series([0.01, 0.15, 0.85, 0.99])
    looked_up = bs.as_rule(lambda cases: risks.loc[cases.sum(axis=1)], signs)
    # Their keys are 1 and 0, and so could pass for the cases' own labels.
    assert looked_up.probabilities(np.array([[1.0, 0, 0], [0, 0, 0]]))[:, 1] == pytest.approx(
        [0.15, 0.01]
    )
    plain = bs.as_rule(lambda cases: risks.to_numpy()[cases.sum(axis=1)], signs)
    assert bs.risk(signs, looked_up).ecm.value == bs.risk(signs, plain).ecm.value


def test_answers_that_were_sorted_or_grouped_go_back_to_their_cases(signs):
    def by_groups(cases):
        return cases.groupby("x[0]")["x[1]"].apply(lambda own: own / 2 + own.name / 4)

    def in_order(cases):
        ordered = cases.sort_values(["x[1]", "x[0]"])
        return ordered["x[1]"] / 2 + ordered["x[0]"] / 4

    def with_a_key_behind(cases):
        return in_order(cases.set_index("x[2]", append=True))

    rows, _ = signs.population.sample(30, rng=1)
    for function in (in_order, by_groups, with_a_key_behind):
        found = bs.as_rule(function, signs).probabilities(rows)[:, 1]
        np.testing.assert_allclose(found, rows[:, 1] / 2 + rows[:, 0] / 4)


def test_a_risk_that_is_seldom_a_fraction_is_still_a_risk(normals):
    rule = bs.as_rule(lambda cases: np.where(cases["x[0]"] > 5.3, 0.99, 0.0), normals)
    assert rule.probabilities(np.array([[6.0, 0]]))[0, 1] == pytest.approx(0.99)


@pytest.mark.parametrize("by_name", [[], ["pain"], ["pain", "site"]])
def test_a_model_is_shown_each_columns_levels_as_it_learned_them(by_name):
    chances = {"well": [0.7, 0.2, 0.1], "ill": [0.1, 0.2, 0.7]}
    levels = {"pain": ["none", "mild", "severe"], "site": ["arm", "leg", "back"]}
    classes = {k: {name: pm.Categorical.dist(p) for name in levels} for k, p in chances.items()}
    population = bs.from_distributions(classes, levels=levels)
    rows, y = population.sample(300, rng=1)
    table = pd.DataFrame(rows.astype(int), columns=population.columns)
    table = table.assign(**{name: np.array(levels[name])[table[name]] for name in by_name})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    rule = bs.as_rule(model.fit(table, y), population)
    np.testing.assert_allclose(rule.probabilities(rows), model.predict_proba(table)[:, ::-1])


@pytest.mark.parametrize("names", ["12", "10", "01", "ab"])
def test_true_names_the_second_class_whatever_it_is_called(names):
    population = bs.from_distributions({name: pm.Normal.dist(k) for k, name in enumerate(names)})
    rule = bs.as_rule(lambda cases: cases["x"] > 0.5, population)
    assert rule.predict([0, 1]).tolist() == list(names)

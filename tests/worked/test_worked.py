import json
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.stats import multivariate_normal, norm

import bayessim as bs
from bayessim.cli.app import main
from tests.reference import CASES

ROOT = Path(__file__).parents[2]
DATA, CONFIGS = ROOT / "experiments/data", ROOT / "configs"
BUYS = DATA / "buys_computer.csv"
YOUTH = {"age": "youth", "income": "medium", "student": "yes", "credit_rating": "fair"}


def test_phone_battery_with_the_evidence_given():
    stated = bs.bayes_theorem({"fault": 0.001}, {"fault": 0.4}, evidence=0.1)
    for working in (stated, bs.classify(CONFIGS / "phone_battery.yaml", {"symptom": "yes"})):
        assert working.posterior["fault"] == pytest.approx(0.004, rel=1e-12)
        assert working.evidence == pytest.approx(0.1, rel=1e-12)


def test_impossible_evidence_is_refused_at_its_key(tmp_path):
    config = tmp_path / "phone.yaml"
    config.write_text((CONFIGS / "phone_battery.yaml").read_text().replace("m: 0.1}", "m: 1e-4}"))
    with pytest.raises(bs.InputError, match=r"evidence\.symptom.*between 0\.0004 and 0\.9994"):
        bs.load_problem(config)


def test_mammogram():
    working = bs.classify(CONFIGS / "mammogram.yaml", {"positive": True})
    assert working.evidence == pytest.approx(0.11896)
    assert working.posterior["cancer"] == pytest.approx(0.088265, abs=1e-6)
    assert working.decision == "healthy"


def test_buys_computer():
    working = bs.classify(BUYS, YOUTH, label="buys_computer", alpha=0)
    assert working.joint == pytest.approx({"yes": 16 / 567, "no": 6 / 875})
    assert working.decision == "yes"
    assert "16/567" in str(working) and "6/875" in str(working)


@pytest.mark.parametrize(("level", "count"), [("low", 1), ("medium", 991), ("high", 11)])
def test_laplace_correction(level, count):
    working = bs.classify(DATA / "laplace.csv", {"income": level}, label="buys")
    assert working.likelihoods["income"]["yes"] == pytest.approx(count / 1003)
    assert f"{count}/1003" in str(working)


def test_a_continuous_attribute_uses_the_normal_density():
    working = bs.classify(DATA / "ages.csv", {"age": 35}, label="buys")
    assert working.likelihoods["age"]["yes"] == pytest.approx(0.0322223430669041)


def test_expected_costs_decide():
    case = CASES["jw_11_9"]
    given = case["definition"]
    priors, densities = (dict(enumerate(given[key])) for key in ("priors", "densities_at_x"))
    costs = {true: dict(enumerate(row)) for true, row in enumerate(given["cost"])}
    working = bs.bayes_theorem(priors, densities, costs=costs)
    risks = [case["values"][f"risk_{action}"] / working.evidence for action in range(3)]
    assert list(working.expected_costs.values()) == pytest.approx(risks)
    assert working.decision == "1"


def test_dependent_features_whole_and_in_part():
    cov = [[1, 0.8], [0.8, 1]]
    population = bs.from_distributions(
        {"a": pm.MvNormal.dist([0, 0], cov), "b": pm.MvNormal.dist([1, 2], cov)}
    )
    whole, part = bs.classify(population, {"x": "0.5, 1"}), bs.classify(population, {"x[1]": 1.5})
    assert whole.joint["b"] == pytest.approx(multivariate_normal([1, 2], cov).pdf([0.5, 1]) / 2)
    assert "dependent" in whole.notes[0]
    assert part.joint == pytest.approx({"a": norm.pdf(1.5) / 2, "b": norm.pdf(0.5) / 2})
    cases = pd.DataFrame({"x[1]": [1, 1.5, None], "x[0]": [0.5, None, None]})
    found = [working.posterior["a"] for working in bs.classify(population, cases)]
    assert found == pytest.approx([whole.posterior["a"], part.posterior["a"], 0.5])


def test_thousands_of_features_print_their_joint():
    rows = np.array([-1, 0, 1, -0.95, 0.05, 1.05])[:, None] * np.ones(1000)
    table = pd.DataFrame(rows).assign(y=list("AAABBB"))
    working = bs.classify(table, dict.fromkeys(range(1000), 0.025), label="y")
    assert working.posterior["A"] == pytest.approx(0.5)
    assert "e-400" in str(working)


def test_a_file_of_cases_matches_the_classifier(tmp_path, capsys):
    table = pd.read_csv(DATA / "penguins.csv")
    table.rename(columns=str.upper).head(8).to_csv(tmp_path / "cases.csv", sep=";", decimal=",")
    arguments = [
        str(DATA / "penguins.csv"),
        "--label",
        "species",
        "--cases",
        str(tmp_path / "cases.csv"),
    ]
    with pytest.raises(SystemExit, match="0"):
        main(["classify", *arguments, "--json"])
    found = [list(case["posterior"].values()) for case in json.loads(capsys.readouterr().out)]
    X = table.drop(columns="species")
    truth = bs.NaiveBayes().fit(X, table["species"]).predict_proba(X.head(8))
    assert np.array(found) == pytest.approx(truth)


def test_the_command_takes_priors_costs_and_loose_spelling(capsys):
    query = "--label Buys_Computer --alpha 0 --query AGE=Youth student=yes --json"
    options = f"{query} --prior yes=0.5 --prior no=0.5 --cost yes:no=1 --cost no:yes=2".split()
    with pytest.raises(SystemExit, match="0"):
        main(["classify", str(BUYS), *options])
    found = json.loads(capsys.readouterr().out)
    assert found["posterior"]["yes"] == pytest.approx((4 / 27) / (4 / 27 + 3 / 25))
    assert found["decision"] == "no"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--prior", "yes=0.2", "--prior", "no=0.5", "--prior", "yes =0.5"], "gives 'yes' twice"),
        (["--cost", "yes:no=1", "--cost", "yes: no=2"], "--cost for 'yes' gives 'no' twice"),
        (["age=senior"], "--query gives 'age' twice"),
    ],
)
def test_a_value_given_twice_is_refused(capsys, options, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["classify", str(BUYS), "--label", "buys_computer", "-q", "age=youth", *options])
    assert cause in capsys.readouterr().err


def test_every_new_level_is_counted():
    cases = pd.DataFrame({"age": [f"age {number}" for number in range(20)]})
    notes = bs.classify(BUYS, cases, label="buys_computer")[0].notes
    assert "'age 9' and 10 more" in notes[3]


def test_a_new_level_is_answered_and_pointed_out():
    working = bs.classify(BUYS, {"age": "yuoth"}, label="buys_computer")
    assert working.likelihoods["age"] == pytest.approx({"yes": 1 / 13, "no": 1 / 9})
    assert "Did you mean 'youth'" in working.notes[0]


@pytest.mark.parametrize(
    ("source", "query", "label", "cause"),
    [
        (BUYS, {"agee": "youth"}, "buys_computer", "Did you mean 'age'"),
        (BUYS, YOUTH, None, "--label"),
        (DATA / "ages.csv", {"age": "old"}, "buys", "'old' for 'age'"),
        (CONFIGS / "mammogram.yaml", {"positive": 2}, None, "impossible in every class"),
    ],
)
def test_bad_queries(source, query, label, cause):
    with pytest.raises(bs.InputError, match=cause):
        bs.classify(source, query, label=label)


def command(capsys, *arguments):
    with pytest.raises(SystemExit, match="0"):
        main(["classify", *map(str, arguments)])
    return capsys.readouterr().out


def test_rows_with_counts_are_the_rows_repeated(tmp_path, capsys):
    table = pd.read_csv(BUYS)
    table = pd.concat([table, table.head(5)])
    table.value_counts().reset_index(name="n").to_csv(tmp_path / "counts.csv", index=False)
    query = ["--label", "buys_computer", "--weight", "n", "-q", "age=youth", "student=no"]
    repeated = bs.classify(table, {"age": "youth", "student": "no"}, label="buys_computer")
    assert command(capsys, tmp_path / "counts.csv", *query) == f"{repeated}\n"


@pytest.mark.parametrize(("counts", "cause"), [([1, -1], "Row 1 has"), ([1, 0], "class 'b'")])
def test_bad_counts(counts, cause):
    table = pd.DataFrame({"x": ["u", "v"], "y": ["a", "b"], "n": counts})
    with pytest.raises(bs.InputError, match=cause):
        bs.classify(table, {"x": "u"}, label="y", weight="n")


def test_zeros_and_ones_declared_levels_and_a_level_called_na():
    table = pd.DataFrame(
        {"link": [0, 0, 0, 1, 1], "y": pd.Categorical(list("sssHH"), list("sH?z"))}
    )
    table["region"] = pd.Categorical(["NA", "NA", "EU", "EU", "EU"], ["NA", "EU", "AS"])
    table["unasked"] = [1, 2, 3, np.inf, 5]
    working = bs.classify(table, {"link": True, "region": "NA"}, label="y")
    assert working.likelihoods["link"] == pytest.approx({"s": 1 / 5, "H": 3 / 4})
    assert working.likelihoods["region"] == pytest.approx({"s": 3 / 6, "H": 1 / 5})
    assert "3/4 = 0.75" in str(working)
    assert bs.classify(table, {"region": "N/A"}, label="y").likelihoods == {}


def test_a_table_of_cases_prints_a_line_each_and_names_an_impossible_one(tmp_path, capsys):
    (tmp_path / "cases.csv").write_text("age,student\nyouth,no\nsenior,\n")
    lines = command(capsys, BUYS, "--label", "buys_computer", "--cases", tmp_path / "cases.csv")
    assert [line.split() for line in lines.splitlines()] == [
        ["case", "P(no)", "P(yes)", "decision"],
        ["1", "0.685786", "0.314214", "no"],
        ["2", "0.384615", "0.615385", "yes"],
    ]
    table = pd.DataFrame({"u": list("aabb"), "v": list("ccdd"), "y": list("AABB")})
    with pytest.raises(bs.InputError, match="Row 1: u = a, v = d is impossible"):
        bs.classify(table, pd.DataFrame({"u": ["a", "a"], "v": ["c", "d"]}), label="y", alpha=0)

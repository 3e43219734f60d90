"""Composite estimators in a config."""

import pytest
from imblearn.over_sampling import SMOTE
from sklearn.feature_selection import chi2
from sklearn.model_selection import StratifiedKFold

import bayessim as bs
from tests.studies import NORMALS, written

SEARCH = """
classifiers:
  search:
    estimator: sklearn.model_selection.GridSearchCV
    params:
      estimator:
        estimator: imblearn.pipeline.Pipeline
        params:
          steps:
            - [scale, {estimator: sklearn.preprocessing.StandardScaler}]
            - [resample, {estimator: imblearn.over_sampling.SMOTE}]
            - [last, {estimator: lda}]
      param_grid:
        last:
          - {estimator: xgboost.XGBClassifier, params: {n_estimators: 3, n_jobs: 1}}
          - {estimator: lightgbm.LGBMClassifier, params: {n_estimators: 9, verbose: -1, n_jobs: 1}}
      cv: {estimator: sklearn.model_selection.StratifiedKFold, params: {n_splits: 2, shuffle: true}}
      error_score: raise
"""


def cell_of(tmp_path, text):
    (cell,) = bs.load_study(written(tmp_path, NORMALS + text)).cells
    return cell


def test_samplers_transformers_splitters_and_grids_may_be_parts(tmp_path):
    cell = cell_of(tmp_path, SEARCH)
    search = cell.classifiers["search"]
    assert isinstance(search.estimator["resample"], SMOTE)
    assert isinstance(search.cv, StratifiedKFold)
    rule = bs.fit(search, *cell.problem.population.sample(400, rng=1), cell.problem, rng=1)
    assert bs.risk(cell.problem, rule, rng=1).regret.value < 0.05


SELECTING = """
classifiers:
  selecting:
    estimator: sklearn.pipeline.Pipeline
    params:
      steps:
        - - scale
          - {estimator: sklearn.preprocessing.MinMaxScaler, params: {feature_range: [1, 2]}}
        - - select
          - {estimator: sklearn.feature_selection.SelectKBest, params: {k: 1, score_func: chi2}}
        - [last, {estimator: lda}]
"""


def test_parameters_that_yaml_has_no_type_for(tmp_path):
    pipeline = cell_of(tmp_path, SELECTING).classifiers["selecting"]
    assert pipeline["scale"].feature_range == (1, 2) and pipeline["select"].score_func is chi2
    with pytest.raises(bs.InputError, match=r"no score 'chi'.*chi2"):
        cell_of(tmp_path, SELECTING.replace("chi2", "chi"))


def test_any_classifier_may_keep_its_own_decisions(tmp_path):
    svm = "{estimator: sklearn.svm.SVC, own_decisions: true}"
    cell = cell_of(tmp_path, f"classifiers: {{knn: {{k: 3, own_decisions: true}}, svm: {svm}}}")
    assert repr(cell.classifiers["knn"]) == "OwnDecisions(estimator=KNN(k=3))"
    assert repr(cell.classifiers["svm"]) == "OwnDecisions(estimator=SVC())"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("{estimator: imblearn.over_sampling.SMOTE}", "not a scikit-learn classifier class"),
        ("{estimator: lda, own_decisions: 2}", "give true or false"),
        (
            "{estimator: sklearn.svm.SVC, params: {C: {estimator: sklearn.utils.Bunch}}}",
            "transformer, sampler or splitter",
        ),
    ],
    ids=range(3),
)
def test_bad_classifiers(tmp_path, spec, message):
    with pytest.raises(bs.InputError, match=message):
        cell_of(tmp_path, f"classifiers: {{c: {spec}}}")

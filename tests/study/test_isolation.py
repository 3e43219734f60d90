import os

import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import bayessim as bs
from bayessim.study.execution.isolation import needs_own_process


class Mine(LogisticRegression):
    pass


@pytest.mark.parametrize(
    ("estimator", "isolated"),
    [
        (bs.KNN(), False),
        (make_pipeline(SelectKBest(), SMOTE(), LogisticRegression()), False),
        (SVC(), True),
        (Mine(), True),
        (make_pipeline(FunctionTransformer(os.abort), bs.LDA()), True),
        (make_pipeline(SelectKBest(lambda X, y: X[0]), LogisticRegression()), True),
    ],
)
def test_only_quick_models_of_known_code_stay_in_the_process(estimator, isolated):
    assert needs_own_process(estimator) == isolated

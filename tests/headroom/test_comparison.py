"""The user's own classifier, cross-validated beside the estimate."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

import bayessim as bs
from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.headroom.comparison import cross_validated_scores

RNG = np.random.default_rng(1)
SICK = RNG.random(3000) < 0.1
TABLE = pd.DataFrame({"x": RNG.normal(SICK), "y": pd.Categorical(np.where(SICK, "yes", "no"))})


def test_a_seed_repeats_the_classifiers_error():
    forest = RandomForestClassifier(1)
    first, again = (
        bs.estimate_bayes_error(TABLE[:200], "y", classifier=forest, rng=1).others for _ in range(2)
    )
    assert first["classifier_error"].value == again["classifier_error"].value
    assert first["gap"].error == again["gap"].error


def test_a_threshold_classifier_keeps_its_decisions():
    data, rng = Dataset.of(TABLE, "y", None), np.random.default_rng(1)
    threshold = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)
    scores = cross_validated_scores(threshold, data, Folds.of(data, 5, rng), TABLE, rng)
    assert np.mean(scores.argmax(axis=1) != data.labels) == pytest.approx(norm.sf(0.5), abs=0.04)

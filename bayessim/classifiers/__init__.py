"""Classifiers as the textbooks define them, and the bridge from any classifier to a rule."""

from bayessim.classifiers.bayesian_logistic import BayesianLogistic
from bayessim.classifiers.conjugate import BayesianLDA, BayesianQDA
from bayessim.classifiers.decisions import OwnDecisions
from bayessim.classifiers.discriminant import LDA, QDA
from bayessim.classifiers.fits import FitFailed
from bayessim.classifiers.logistic import Logistic
from bayessim.classifiers.neighbours import KNN
from bayessim.classifiers.registry import CLASSIFIERS, check_classifier, make_classifier
from bayessim.classifiers.regularised import RDA
from bayessim.classifiers.rule import FittedRule, fit

__all__ = [
    "CLASSIFIERS",
    "KNN",
    "LDA",
    "QDA",
    "RDA",
    "BayesianLDA",
    "BayesianLogistic",
    "BayesianQDA",
    "FitFailed",
    "FittedRule",
    "Logistic",
    "OwnDecisions",
    "check_classifier",
    "fit",
    "make_classifier",
]

"""Classifiers as the textbooks define them, and the bridge from any classifier to a rule.

`Samples` is a stack of training sets, and `fit_samples` turns it into `Fits`. `builtin` holds our
own classifiers, and `external` adapts everyone else's.
"""

from bayessim.classifiers.builtin.bayesian_logistic import BayesianLogistic
from bayessim.classifiers.builtin.conjugate import BayesianLDA, BayesianQDA
from bayessim.classifiers.builtin.discriminant import LDA, QDA
from bayessim.classifiers.builtin.logistic import Logistic
from bayessim.classifiers.builtin.naive_bayes import NaiveBayes
from bayessim.classifiers.builtin.neighbours import KNN
from bayessim.classifiers.builtin.regularised import RDA
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.dispatch import capabilities_of, fit_samples
from bayessim.classifiers.external.decisions import OwnDecisions
from bayessim.classifiers.external.penalties import without_fading_penalty
from bayessim.classifiers.fits import ONLY, FitFailed, Fits
from bayessim.classifiers.registry import CLASSIFIERS, make_classifier
from bayessim.classifiers.rule import FittedRule, fit
from bayessim.classifiers.samples import Samples
from bayessim.classifiers.stated import as_rule
from bayessim.classifiers.validation import check_classifier

__all__ = [
    "CLASSIFIERS",
    "KNN",
    "LDA",
    "ONLY",
    "QDA",
    "RDA",
    "BayesianLDA",
    "BayesianLogistic",
    "BayesianQDA",
    "Capabilities",
    "FitFailed",
    "Fits",
    "FittedRule",
    "Logistic",
    "NaiveBayes",
    "OwnDecisions",
    "Samples",
    "as_rule",
    "capabilities_of",
    "check_classifier",
    "fit",
    "fit_samples",
    "make_classifier",
    "without_fading_penalty",
]

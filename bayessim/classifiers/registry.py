"""Our classifiers by the names that configs use."""

from collections.abc import Mapping
from typing import Any

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.builtin.bayesian_logistic import BayesianLogistic
from bayessim.classifiers.builtin.conjugate import BayesianLDA, BayesianQDA
from bayessim.classifiers.builtin.discriminant import LDA, QDA
from bayessim.classifiers.builtin.logistic import Logistic
from bayessim.classifiers.builtin.naive_bayes import NaiveBayes
from bayessim.classifiers.builtin.neighbours import KNN
from bayessim.classifiers.builtin.regularised import RDA
from bayessim.classifiers.validation import check_classifier
from bayessim.core import InputError
from bayessim.core.errors import suggest

CLASSIFIERS: dict[str, type[Classifier]] = {
    "lda": LDA,
    "qda": QDA,
    "naive_bayes": NaiveBayes,
    "logistic": Logistic,
    "knn": KNN,
    "rda": RDA,
    "bayesian_lda": BayesianLDA,
    "bayesian_qda": BayesianQDA,
    "bayesian_logistic": BayesianLogistic,
}


def make_classifier(name: str, parameters: Mapping[str, Any] | None = None) -> Classifier:
    """The classifier that a config calls `name`, with its parameters checked.

    >>> make_classifier("knn", {"k": 15})
    KNN(k=15)
    """
    if name not in CLASSIFIERS:
        raise InputError(f"There is no classifier {name!r}. {suggest(name, CLASSIFIERS)}")
    parameters = parameters or {}
    classifier = CLASSIFIERS[name]()
    known = classifier.get_params()
    for key in parameters:
        if key not in known:
            remedy = suggest(key, known) if known else "It takes none."
            raise InputError(f"{name} has no parameter {key!r}. {remedy}", (key,))
    classifier.set_params(**parameters)
    check_classifier(classifier)
    return classifier

"""Classifiers by name, and the check that an object is one."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from sklearn.base import clone, is_classifier

from bayessim.core import InputError
from bayessim.core.errors import suggest

# The name in a config: the module and the class.
CLASSIFIERS = {
    "lda": ("discriminant", "LDA"),
    "qda": ("discriminant", "QDA"),
    "naive_bayes": ("naive_bayes", "NaiveBayes"),
    "logistic": ("logistic", "Logistic"),
    "knn": ("neighbours", "KNN"),
    "rda": ("regularised", "RDA"),
    "bayesian_lda": ("conjugate", "BayesianLDA"),
    "bayesian_qda": ("conjugate", "BayesianQDA"),
    "bayesian_logistic": ("bayesian_logistic", "BayesianLogistic"),
}


def make_classifier(name: str, parameters: Mapping[str, Any] | None = None) -> Any:
    """The classifier that a config calls `name`, with its parameters checked.

    >>> make_classifier("knn", {"k": 15})
    KNN(k=15)
    """
    if name not in CLASSIFIERS:
        raise InputError(f"There is no classifier {name!r}. {suggest(name, CLASSIFIERS)}")
    module, kind = CLASSIFIERS[name]
    estimator = getattr(import_module(f"{__package__}.{module}"), kind)()
    known = estimator.get_params()
    for unknown in (key for key in parameters or {} if key not in known):
        remedy = suggest(unknown, known) if known else "It takes none."
        raise InputError(f"{name} has no parameter {unknown!r}. {remedy}", (unknown,))
    check_classifier(estimator.set_params(**(parameters or {})))
    return estimator


def check_classifier(estimator: Any) -> None:
    """Raise `InputError` unless this is a scikit-learn classifier with sound parameters."""
    if isinstance(estimator, type):
        name = estimator.__name__
        raise InputError(f"{name} is a class; pass an instance, as in {name}().")
    shaped = all(hasattr(estimator, name) for name in ("get_params", "fit"))
    tagged = shaped and hasattr(estimator, "__sklearn_tags__")
    predicts = hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")
    if not (shaped and predicts) or (tagged and not _may_classify(estimator)):
        remedy = "pass one such as bs.LDA() or sklearn.svm.SVC()"
        raise InputError(f"{estimator!r:.80} is not a scikit-learn classifier; {remedy}.")
    try:
        for part in (clone(estimator), *estimator.get_params().values()):
            if hasattr(part, "check_parameters") and not isinstance(part, type):
                part.check_parameters()
            elif hasattr(part, "_parameter_constraints") and not isinstance(part, type):
                part._validate_params()
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(str(error)) from None


def _may_classify(estimator: Any) -> bool:
    """Home-made estimators often declare no type; only one that declares another is refused."""
    return is_classifier(estimator) or estimator.__sklearn_tags__().estimator_type is None

"""The check that an object is a classifier, made before any work is spent on it."""

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from bayessim.classifiers.external.parts import is_sampler, parts_of, with_defaults_stated
from bayessim.core import InputError


def check_classifier(estimator: Any) -> None:
    """Raise `InputError` unless this is a scikit-learn classifier with sound parameters."""
    if isinstance(estimator, type):
        name = estimator.__name__
        raise InputError(f"{name} is a class; pass an instance, as in {name}().")
    if not _may_classify(estimator):
        remedy = "pass one such as bs.LDA() or sklearn.svm.SVC()"
        raise InputError(f"{estimator!r:.80} is not a scikit-learn classifier; {remedy}.")
    if any(map(_holds_a_sampler_in_vain, parts_of(estimator))):
        raise InputError("scikit-learn's Pipeline cannot resample; use imblearn.pipeline.Pipeline.")
    try:
        for part in (clone(estimator), *estimator.get_params().values()):
            _check_parameters(part)
    except InputError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(str(error)) from None


def _may_classify(estimator: Any) -> bool:
    """Home-made estimators often declare no type; only one that declares another is refused."""
    if not (hasattr(estimator, "get_params") and hasattr(estimator, "fit")):
        return False
    estimator = with_defaults_stated(estimator)
    if not (hasattr(estimator, "predict") or hasattr(estimator, "predict_proba")):
        return False
    if not hasattr(estimator, "__sklearn_tags__"):
        return True
    return get_tags(estimator).estimator_type in ("classifier", None)


def _holds_a_sampler_in_vain(part: Any) -> bool:
    return type(part) is Pipeline and any(is_sampler(entry[-1]) for entry in part.steps)


def _check_parameters(part: Any) -> None:
    if isinstance(part, type):
        return
    if hasattr(part, "check_parameters"):  # ours
        part.check_parameters()
    elif hasattr(part, "_parameter_constraints"):  # scikit-learn's
        part._validate_params()

"""The built-in measures, and their names: FAMILY, FAMILY[CLASS], FAMILY@ARGUMENT or all three."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.core.limits import check_limit
from bayessim.evaluation.measures import (
    calibration,
    decisions,
    error_estimators,
    probabilities,
    ranking,
)
from bayessim.evaluation.measures.measure import Measure, Needs

DEFAULT_FOLDS = 10
_DEFAULT_RESAMPLES = 50

# Names in a study's `measures` that are not measures of one rule.
DECISION_CURVE = "decision_curve"
INSTABILITY = "instability"

_NAME = re.compile(r"(?P<family>\w+)(\[(?P<event>.+)\])?(@(?P<argument>[^\]]*))?", re.DOTALL)
_DECIMAL = re.compile(r"[0-9]*\.?[0-9]+(e-[0-9]+)?")
_COUNT = re.compile(r"[1-9][0-9]{0,8}")


def _threshold(text: str | None) -> dict[str, Any]:
    if text is not None and _DECIMAL.fullmatch(text) and 0 < float(text) < 1:
        return {"threshold": float(text)}
    raise InputError("give a threshold of risk above 0 and below 1, as in @0.2")


def _optional_threshold(text: str | None) -> dict[str, Any]:
    return {} if text is None else _threshold(text)


def _folds(text: str | None) -> dict[str, Any]:
    if text is None:
        return {"folds": DEFAULT_FOLDS, "repeats": 1}
    folds, repeats = text.split("x", 1) if "x" in text else (text, "1")
    if not (_COUNT.fullmatch(folds) and _COUNT.fullmatch(repeats)) or int(folds) < 2:
        raise InputError("give 2 or more folds, as in @5, or folds and repeats, as in @10x3")
    check_limit("repeats or resamples", int(repeats))
    return {"folds": int(folds), "repeats": int(repeats)}


def _resamples(text: str | None) -> dict[str, Any]:
    if text is None:
        return {"resamples": _DEFAULT_RESAMPLES}
    if not _COUNT.fullmatch(text):
        raise InputError("give a number of resamples, as in @200")
    check_limit("repeats or resamples", int(text))
    return {"resamples": int(text)}


def _rate(name: str, title: str, of_outcomes: decisions.Rate) -> Measure:
    function = partial(decisions.rate, of_outcomes)
    return Measure(name, title, function, event="averaged", read_argument=_optional_threshold)


_of_probabilities = partial(Measure, needs=Needs.PROBABILITIES)
_of_true_risks = partial(Measure, needs=Needs.TRUE_RISKS, best="lowest")
_of_training_set = partial(Measure, needs=Needs.TRAINING_SET)


def _error_estimators(estimand: error_estimators.Estimand, word: str) -> list[Measure]:
    apparent = partial(error_estimators.apparent, estimand=estimand)
    k_fold = partial(error_estimators.cross_validated, estimand=estimand)
    return [
        _of_training_set(f"apparent_{estimand}", f"Apparent {word}", apparent),
        _of_training_set(f"cv_{estimand}", f"Cross-validated {word}", k_fold, read_argument=_folds),
        _of_training_set(f"loo_{estimand}", f"Leave-one-out {word}", partial(k_fold, folds=None)),
    ]


_ENTRIES = [
    Measure("ecm", "ECM", decisions.ecm, best="lowest"),
    Measure("tpm", "TPM", decisions.tpm),
    Measure("reject_rate", "Reject rate", decisions.reject_rate),
    Measure("regret", "Regret", decisions.regret, best="lowest"),
    _rate("sensitivity", "Sensitivity", decisions.sensitivity),
    _rate("specificity", "Specificity", decisions.specificity),
    _rate("ppv", "PPV", decisions.ppv),
    _rate("npv", "NPV", decisions.npv),
    _rate("f1", "F1", decisions.f1),
    Measure(
        "balanced_error",
        "Balanced error",
        decisions.balanced_error,
        read_argument=_optional_threshold,
    ),
    Measure(
        "net_benefit",
        "Net benefit",
        decisions.net_benefit,
        best="highest",
        event="required",
        read_argument=_threshold,
    ),
    _of_probabilities("auc", "AUC", ranking.auc, best="highest", event="averaged"),
    _of_probabilities(
        "average_precision", "Average precision", ranking.average_precision, event="averaged"
    ),
    _of_probabilities("brier", "Brier score", probabilities.brier, best="lowest", event="averaged"),
    _of_probabilities("log_loss", "Log loss", probabilities.log_loss, best="lowest"),
    _of_probabilities(
        "calibration_intercept",
        "Calibration intercept",
        calibration.calibration_intercept,
        event="required",
        of_true_risks=0.0,
    ),
    _of_probabilities(
        "calibration_slope",
        "Calibration slope",
        calibration.calibration_slope,
        event="required",
        of_true_risks=1.0,
    ),
    _of_true_risks("mape", "MAPE", probabilities.mape, event="averaged"),
    _of_true_risks("excess_log_loss", "Excess log loss", probabilities.excess_log_loss),
    _of_true_risks("excess_brier", "Excess Brier score", probabilities.excess_brier),
    *_error_estimators("error", "error"),
    *_error_estimators("ecm", "ECM"),
    _of_training_set(
        "bootstrap_632_plus",
        ".632+ bootstrap error",
        error_estimators.bootstrap_632_plus,
        read_argument=_resamples,
    ),
]
MEASURES = {measure.name: measure for measure in _ENTRIES}

_SUFFIXES = {
    "_difference": "difference",
    "_bias": "bias",
    "_rmse": "RMSE",
    "_coverage": "coverage of its 95% interval",
}


def measure_named(name: str) -> Measure:
    """The built-in measure with the settings that its name gives."""
    parts = _NAME.fullmatch(name)
    family = parts["family"] if parts else name
    if parts is None or family not in MEASURES:
        known = [*MEASURES, DECISION_CURVE, INSTABILITY]
        raise InputError(f"There is no measure {name!r}. {suggest(family, known)}")
    entry, settings = MEASURES[family], {}
    if parts["event"] is not None:
        if entry.event is None:
            raise InputError(f"{family} is about all the classes; remove [{parts['event']}].")
        settings["event"] = parts["event"]
    if entry.read_argument is not None:
        try:
            settings |= entry.read_argument(parts["argument"])
        except InputError as fault:
            raise InputError(f"In the measure {name!r}, {str(fault).rstrip('.')}.") from None
    elif parts["argument"] is not None:
        raise InputError(f"{family} takes no setting; remove @{parts['argument']}.")
    if entry.needs is Needs.TRAINING_SET:  # it names several quantities after itself
        settings["name"] = name
    cuts_risks = "threshold" in settings and family != "net_benefit"
    needs = Needs.PROBABILITIES if cuts_risks else entry.needs
    return replace(entry, name=name, needs=needs, settings=settings)


def split_aspect(quantity: str) -> tuple[str, str]:
    """An error estimator's name and a suffix such as "_rmse"; or any other name, and no suffix."""
    for suffix in ("_bias", "_rmse", "_coverage"):
        stem = quantity.removesuffix(suffix)
        entry = MEASURES.get(stem.partition("@")[0])
        if stem == quantity or entry is None or entry.needs is not Needs.TRAINING_SET:
            continue
        if suffix != "_coverage" or stem.startswith(("cv_", "loo_")):
            return stem, suffix
    return quantity, ""


def title_of(quantity: str) -> str:
    """Words for a quantity in the results. A user's own measure keeps its name."""
    for suffix, words in _SUFFIXES.items():
        stem = quantity.removesuffix(suffix)
        if stem != quantity and title_of(stem) != stem:
            return f"{title_of(stem)}, {words}"
    if quantity == INSTABILITY:
        return "Instability"
    try:
        measure = measure_named(quantity)
    except InputError:
        return quantity
    title, settings = measure.title, measure.settings
    if "event" in settings:
        title += f" for {settings['event']}"
    if "threshold" in settings:
        title += f" at {settings['threshold']:g}"
    if "@" in quantity and "folds" in settings:
        repeats = f", {settings['repeats']} times" if settings["repeats"] > 1 else ""
        title += f" ({settings['folds']} folds{repeats})"
    if "@" in quantity and "resamples" in settings:
        title += f" ({settings['resamples']} resamples)"
    return title

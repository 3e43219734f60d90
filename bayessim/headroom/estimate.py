"""The Bayes error of a table: the error that a calibrated stack of learners expects to make."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bayessim.core import Costs, Estimate, InputError, Seed
from bayessim.core.checks import Priors, class_priors, generator
from bayessim.core.costs import NamedCosts
from bayessim.core.limits import check_limit
from bayessim.core.progress import with_notebook_progress
from bayessim.data.dataset import listed
from bayessim.data.roles import LabelledTable, Roles, read_labelled
from bayessim.headroom.comparison import UserPredictions, prediction_columns
from bayessim.headroom.findings import Findings, folds_of
from bayessim.headroom.grouping import SecondRun, notes_on_dates, second_runs, without_interpolated
from bayessim.headroom.held_out import Progress
from bayessim.headroom.references import references
from bayessim.headroom.result import Headroom
from bayessim.numerics.arrays import Floats

_BEATEN_BY_PREDICTIONS = (
    "Your error is below what the stack finds possible, so the interval reaches down to it. Either "
    "your model saw these rows or other features, or it found structure that the stack missed."
)
_BEATEN_BY_CLASSIFIER = (
    "Your classifier beat the stack in cross-validation, so its error is the estimate. It found "
    "structure that the stack missed, and the Bayes error may be lower still."
)
_FIRST_RUN = 0.9  # its share of the progress, since a second run is seldom needed


@with_notebook_progress("Estimating the Bayes error")
def estimate_bayes_error(
    X: Any,
    y: Any,
    *,
    costs: NamedCosts | None = None,
    priors: Priors | None = None,
    classifier: Any = None,
    predictions: Any = None,
    group: Any = None,
    time: Any = None,
    features: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    categorical: Iterable[str] = (),
    rng: Seed = None,
    progress: Progress = lambda share: None,
) -> Headroom:
    """Estimate the Bayes error, 1 - E[max_k τ_k(X)], from labelled rows alone.

    Parameters
    ----------
    X : array (n, d), DataFrame or path
        The table.
    y : str or array (n,)
        The name of the column of classes, or the class of each row.
    costs : dict, optional
        `costs[true class][action]`, to estimate the least expected cost as well.
    priors : dict or sequence, optional
        The class shares where the classifier will be used. By default, the table's.
    classifier : scikit-learn estimator, optional
        Cross-validated on the same folds, and compared with the best possible.
    predictions : str, array or dict, optional
        From a model that did not train on these rows: a column's name or an array of classes;
        the same of probabilities, if the classes are two; an array (n, K) of probabilities, with
        the classes in sorted order; or `{class: column}`.
    group : str or array (n,), optional
        Each row's subject. A subject's rows stay in one fold, and the interval counts subjects.
        By default, subjects are sought among the columns.
    time : str or array (n,), optional
        Dates or numbers. The later half of the rows is tested, each from earlier rows only.
    features : iterable of str, optional
        The columns to use. By default, all but identifiers and subjects.
    ignore : iterable of str
        Columns to leave out.
    categorical : iterable of str
        Columns whose numbers or dates are only the names of levels.
    rng : int or Generator, optional
        Seeds the folds.
    progress : callable
        Called with the share of the work that is done. By default a notebook shows a bar.

    Returns
    -------
    Headroom
        An `Estimate`, which also holds the best AUC, log loss and balanced error, the gaps to
        them, the learning curve, the features that matter, and notes.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> y = rng.integers(2, size=500)
    >>> low, high = estimate_bayes_error(rng.normal(2 * y), y, rng=1).interval
    >>> low < 0.158655 < high
    True
    """
    if classifier is not None and predictions is not None:
        raise InputError("Give a classifier or predictions, not both.")
    roles = Roles(
        label=y,
        group=group,
        time=time,
        predictions=prediction_columns(predictions),
        features=None if features is None else listed(features),
        ignore=listed(ignore),
        categorical=listed(categorical),
    )
    table = read_labelled(X, roles)
    classes = table.data.classes
    check_limit("rows times classes", len(table.data) * len(classes))
    cost_table = Costs.named(classes, costs)
    priors_in_use = None if priors is None else class_priors(priors, classes)
    # The classifier has a stream of its own, so the stack is the same with any classifier or none.
    stream, classifier_stream = generator(rng).spawn(2)

    data, with_near_copies = without_interpolated(table.data, stream)
    if with_near_copies is not None and priors_in_use is None:
        # Leaving out the interpolated rows must not change the class shares.
        priors_in_use = table.data.counts / len(table.data)
    folds = folds_of(data, table.times, stream)
    predicted = UserPredictions()
    if predictions is not None:
        predicted = UserPredictions.recorded(predictions, table.predictions, data, cost_table)
    elif classifier is not None:
        predicted = UserPredictions.cross_validated(classifier, data, folds, X, classifier_stream)

    findings = Findings.of(
        data, folds, priors_in_use, stream, lambda done: progress(_FIRST_RUN * done)
    )
    others = findings.estimates(cost_table if costs else None, predicted)
    error = others.pop("error")
    notes = [*data.notes, *folds.notes, *data.giveaways(), *predicted.notes]
    if "gap" in others and others["classifier_error"].value < findings.error.estimate.interval[0]:
        notes.append(_BEATEN_BY_PREDICTIONS if classifier is None else _BEATEN_BY_CLASSIFIER)
    notes += findings.notes_on_rare_classes()
    if time is None:
        notes += notes_on_dates(findings)
    else:
        notes.append(f"Tested on the latest {folds.tested.sum():,} rows, from earlier rows only.")
        notes += findings.notes_on_untested_classes()

    runs = second_runs(findings, group is not None, stream)
    if with_near_copies is not None:
        runs.append(with_near_copies)
    other_errors = _errors_of(runs, table, priors_in_use, stream, progress)
    for run, other in zip(runs, other_errors, strict=True):
        both = run.both_figures(error, other)
        percentages = {name: f"{found.value:.1%}" for name, found in both.items()}
        notes.append(f"{run.heading}: {run.note.format(**percentages)}")
        others |= both if run is runs[0] else {run.name: other}
    bounds = references(findings.encoding.points, data.labels, folds.case, stream)
    progress(1)
    return Headroom(
        value=error.value,
        error=error.error,
        interval=error.interval,
        method=error.method,
        rows=len(data),
        classes=classes,
        features=tuple(data.features),
        others=others,
        columns=table.readings,
        importance=findings.importance,
        learning_curve=findings.error.learning_curve(),
        more_rows=findings.more_rows(),
        references=bounds,
        notes=(*notes, *findings.fit.notes),
    )


def _errors_of(
    runs: list[SecondRun],
    table: LabelledTable,
    priors: Floats | None,
    rng: np.random.Generator,
    progress: Progress,
) -> list[Estimate]:
    """The Bayes error that each second run finds."""
    errors: list[Estimate] = []

    def report(done: float) -> None:
        progress(_FIRST_RUN + (0.99 - _FIRST_RUN) * (len(errors) + done) / len(runs))

    for run in runs:
        folds = folds_of(run.data, table.times, rng)
        errors.append(Findings.of(run.data, folds, priors, rng, report).error.estimate)
    return errors

"""The Bayes error of a table: the error that a calibrated stack of learners expects to make."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import Costs, Estimate, InputError, Seed
from bayessim.core.checks import generator
from bayessim.core.costs import NamedCosts
from bayessim.core.limits import check_limit
from bayessim.data.dataset import Dataset, listed
from bayessim.data.folds import Folds
from bayessim.data.reading import read_table
from bayessim.data.reading.spelling import as_levels, named
from bayessim.headroom.comparison import cross_validated_scores, recorded_actions
from bayessim.headroom.held_out import held_out_posterior
from bayessim.headroom.intervals import gap_between, least_loss_of, observed
from bayessim.headroom.references import References, references
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import least_loss

_BEATEN = (
    "Your error is below the whole interval. Either your model saw these rows or other features, "
    "or it found structure that the stack missed and the Bayes error is lower than estimated."
)
_FOLDS = 5
_SHARES = (1, 0.5)  # of the training rows: two points on the learning curve


@dataclass(frozen=True, kw_only=True, repr=False)
class Headroom(Estimate):
    """An estimate of the Bayes error, with what stands beside it.

    The lower end of an interval is evidence, not proof: structure that no learner found would put
    the truth below it.
    """

    rows: int
    classes: tuple[str, ...]
    features: tuple[str, ...]
    # held_out_error, classifier_error and gap; with costs, ecm and their _ecm twins.
    others: dict[str, Estimate] = field(compare=False)
    references: References
    notes: tuple[str, ...]

    @property
    def ecm(self) -> Estimate:
        """The least expected cost; the Bayes error again when no costs were given."""
        return self.others.get("ecm", self)

    @property
    def gap(self) -> Estimate | None:
        """The error of the user's classifier or predictions, minus the Bayes error."""
        return self.others.get("gap")

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        return fields.pop("others") | fields


def estimate_bayes_error(
    X: Any,
    y: Any,
    *,
    costs: NamedCosts | None = None,
    classifier: Any = None,
    predictions: Any = None,
    features: Iterable[str] | None = None,
    categorical: Iterable[str] = (),
    rng: Seed = None,
    progress: Callable[[float], object] = lambda share: None,
) -> Headroom:
    """Estimate 1 - E[max_k τ_k(X)] from labelled rows alone.

    `X` is an array (n, d), a DataFrame or a table file. `y` and `predictions` each hold one class
    a row, or name a column. `predictions` must come from a model that did not train on these rows;
    a scikit-learn `classifier` is cross-validated instead. Identifiers are left out unless
    `features` names them, and repeated rows stay in one fold.

    >>> rng = np.random.default_rng(1)
    >>> y = rng.integers(2, size=500)
    >>> low, high = estimate_bayes_error(rng.normal(2 * y), y, rng=1).interval
    >>> low < 0.158655 < high
    True
    """
    if classifier is not None and predictions is not None:
        raise InputError("Give a classifier or predictions, not both.")
    frame, label, guesses = _one_table(X, y, predictions, features, categorical)
    data = Dataset.of(frame, label, features).varying()
    check_limit("rows times classes", len(data) * len(data.classes))
    stream, prices = generator(rng), Costs.named(data.classes, costs)
    folds = Folds.of(data, _FOLDS, stream)
    losses = {"error": Costs.named(data.classes).matrix} | ({"ecm": prices.matrix} if costs else {})
    theirs: dict[str, Floats] = {}  # what the user's rule paid on each row
    if guesses is not None:
        actions = recorded_actions(guesses.iloc[data.positions], prices)
        theirs["error"] = 1.0 * (actions != data.labels)
        theirs["ecm"] = prices.matrix[data.labels, actions]
    elif classifier is not None:
        # A stream of its own, so that the Bayes error is the same with any classifier or none.
        scores = cross_validated_scores(classifier, data, folds, X, stream.spawn(1)[0])
        theirs = {
            name: cost[data.labels, least_loss(scores, cost)] for name, cost in losses.items()
        }
    found = _estimates(_posteriors(data, folds, stream, progress), losses, theirs, data, folds)
    beaten = bool(theirs) and found["classifier_error"].interval[1] < found["error"].interval[0]
    return Headroom(
        **vars(found.pop("error")),
        rows=len(data),
        classes=data.classes,
        features=tuple(data.features),
        others=found,
        references=references(data, folds, stream),
        notes=(*data.notes, *folds.notes, *data.giveaways(), *[_BEATEN] * beaten),
    )


def _estimates(
    posteriors: list[Floats],
    losses: dict[str, Floats],
    theirs: dict[str, Floats],
    data: Dataset,
    folds: Folds,
) -> dict[str, Estimate]:
    found: dict[str, Estimate] = {}
    for name, loss in losses.items():
        best = least_loss_of(posteriors, loss, data.labels, folds)
        found |= {name: best.estimate, f"held_out_{name}": observed(best.paid, loss, folds)}
        if theirs:
            gap = "gap" if name == "error" else "gap_ecm"
            found[f"classifier_{name}"] = observed(theirs[name], loss, folds)
            found[gap] = gap_between(theirs[name], best, loss, folds)
    return found


def _posteriors(
    data: Dataset, folds: Folds, rng: np.random.Generator, progress: Callable[[float], object]
) -> list[Floats]:
    done, total = 0.0, sum(_SHARES) * (_FOLDS - 1) * len(data)

    def advance(rows: float) -> None:
        nonlocal done
        done += rows
        progress(min(done / total, 1))

    return [held_out_posterior(data, folds, rng, share, advance) for share in _SHARES]


def _one_table(
    X: Any, y: Any, predictions: Any, features: Iterable[str] | None, categorical: Iterable[str]
) -> tuple[pd.DataFrame, str, pd.Series | None]:
    """The features with the label's column, that column's name, and any predictions."""
    given = {"the label": y, "the prediction": predictions}
    names = [column for column in given.values() if isinstance(column, str)]
    chosen = None if features is None else [*names, *listed(features)]
    frame = read_table(_as_table(X), categorical=[*names, *listed(categorical)], columns=chosen)
    found = {}
    for what, column in given.items():
        if isinstance(column, str):
            found[what] = named(column, frame)
        elif column is not None or what == "the label":
            values = np.asarray(column, dtype=object)
            if values.shape not in ((len(frame),), (len(frame), 1)):
                message = f"X has {len(frame)} rows, but {what}s have shape {values.shape}"
                raise InputError(f"{message}; give one for each row.")
            frame[what], found[what] = as_levels(pd.Series(values.ravel(), name=what), []), what
    if predictions is not None and found["the prediction"] == found["the label"]:
        raise InputError("The predictions are the label's own column; name another.")
    guesses = None if predictions is None else frame.pop(found["the prediction"])
    return frame, found["the label"], guesses


def _as_table(X: Any) -> Any:
    if isinstance(X, str | PathLike | pd.DataFrame):
        return X
    try:
        return pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of rows and columns: {error}") from None

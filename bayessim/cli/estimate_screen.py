"""What `bayessim estimate` prints."""

from bayessim.core.confidence import LEVEL
from bayessim.core.estimate import supported_digits
from bayessim.core.text import labelled, table
from bayessim.headroom import Headroom

_TITLES = {
    "error": "Bayes error",
    "new_rows": "  for new rows",
    "new_groups": "  for new groups",
    "new_levels": "  for new levels",
    "new_clusters": "  for new clusters",
    "with_near_copies": "  with the near-copies",
    "baseline_error": "  majority-class baseline",
    "held_out_error": "  held-out error of the stack",
    "classifier_error": "  your error",
    "gap": "  your gap",
    "ecm": "least expected cost (ECM)",
    "baseline_ecm": "  cost of ignoring the features",
    "held_out_ecm": "  held-out cost of the stack",
    "classifier_ecm": "  your cost",
    "gap_ecm": "  your gap in cost",
    "balanced_error": "least balanced error",
    "classifier_balanced_error": "  your balanced error",
    "gap_balanced_error": "  your gap in balanced error",
    "auc": "best AUC",
    "classifier_auc": "  your AUC",
    "gap_auc": "  your gap in AUC",
    "log_loss": "least log loss",
    "classifier_log_loss": "  your log loss",
    "gap_log_loss": "  your gap in log loss",
}
_METHOD = "A cross-fitted stack of classifiers, extrapolated to more rows."
_REFERENCES = (
    "Cover-Hart {:.4f} to {:.4f}; spanning tree {:.4f} to {:.4f} (on {:,} rows). "
    "With many features both run high."
)
_CAUTION = (
    "A lower end is evidence, not proof: structure that no learner found would put the Bayes "
    "error below it. New features can always lower it."
)
_MOST_COLUMNS = 25


def screen(found: Headroom) -> str:
    bounds = found.references
    references = _REFERENCES.format(*bounds.cover_hart, *bounds.spanning_tree, bounds.rows)
    curve = ", ".join(
        f"{_digits(point.value, point.error)} with {rows:,} rows"
        for rows, point in found.learning_curve.items()
    )
    remarks = [
        *labelled("Learning", f"The stack's estimated error is {curve}. {found.more_rows}"),
        *labelled("Method", _METHOD),
        *labelled("References", references),
        *labelled("Caution", _CAUTION),
    ]
    for note in found.notes:
        remarks += labelled("Note", note)
    heading = labelled("Table", f"{found.rows:,} rows; classes {', '.join(found.classes)}", 2)
    return "\n\n".join(map("\n".join, [heading, _estimates(found), _columns(found), remarks]))


def _estimates(found: Headroom) -> list[str]:
    estimates = {"error": found, **found.others}
    rows = []
    for name, title in _TITLES.items():
        if name in estimates:
            each = estimates[name]
            figures = (each.value, each.error, *each.interval)
            rows.append([title, *(_digits(figure, each.error) for figure in figures)])
    return table(["", "estimate", "s.e.", f"{LEVEL:.0%} from", "to"], rows)


def _columns(found: Headroom) -> list[str]:
    """The features that matter come first, and then the columns that are not features."""
    not_features = [name for name in found.columns if name not in found.features]
    names = list(dict.fromkeys([*found.importance, *not_features, *found.columns]))
    rows = []
    for name in names[:_MOST_COLUMNS]:
        rise = found.importance.get(name)
        shown = "" if rise is None else f"+{rise.value:.3f} ± {rise.error:.3f}"
        rows.append([name, found.columns[name], shown])
    lines = table(["column", "read as", "balanced error if shuffled"], rows)
    if len(names) > _MOST_COLUMNS:
        lines.append(f"... and {len(names) - _MOST_COLUMNS:,} more columns, which --json lists")
    return lines


def _digits(figure: float, error: float) -> str:
    """A figure far below its error is shown as 0, and not as 3e-06."""
    return supported_digits(figure if abs(figure) > error / 10 else 0.0, error)

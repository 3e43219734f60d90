"""What `estimate_bayes_error` returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from bayessim.core import Estimate
from bayessim.headroom.references import References


@dataclass(frozen=True, kw_only=True, repr=False)
class Headroom(Estimate):
    """An estimate of the Bayes error of a table, with what stands beside it.

    The lower end of an interval is evidence, not proof: structure that no learner found would put
    the truth below it.

    Attributes
    ----------
    rows : int
    classes, features : tuple of str
    others : dict of str to Estimate
        For each measure M among `balanced_error`, `auc`, `log_loss` and, with costs, `ecm`: the
        best possible under `M`, the stack's under `held_out_M`, that of ignoring the features
        under `baseline_M`, and the user's under `classifier_M` and `gap_M`. For the error itself
        there are `held_out_error`, `baseline_error`, `classifier_error` and `gap`. Where rows may
        belong together, `new_rows` and `new_groups` hold the Bayes error for each. If they may do
        so in several ways, the notes explain `new_levels`, `new_clusters` and `with_near_copies`.
    columns : dict of str to str
        How each column was read.
    importance : dict of str to Estimate
        The rise in balanced error when a feature is shuffled, largest first, for up to 20.
    learning_curve : dict of int to Estimate
        The stack's error by the number of training rows.
    more_rows : str
        Whether more rows would help, in words.
    references : References
        The Cover-Hart and spanning-tree bounds.
    notes : tuple of str
    """

    rows: int
    classes: tuple[str, ...]
    features: tuple[str, ...]
    others: dict[str, Estimate] = field(compare=False)
    columns: dict[str, str] = field(compare=False)
    importance: dict[str, Estimate] = field(compare=False)
    learning_curve: dict[int, Estimate] = field(compare=False)
    more_rows: str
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
        """Every field as plain values, with the entries of `others` beside the rest."""
        fields = asdict(self)
        return fields.pop("others") | fields

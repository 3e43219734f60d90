"""The best posterior that a population can give: exact, bounded or learned.

Every population has one, so there is always a Bayes rule to use. Its kind settles what may be
claimed of that rule's risk, and of another rule's regret.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from bayessim.numerics.arrays import Floats


class OracleKind(StrEnum):
    """How near the oracle is to the Bayes rule."""

    EXACT = "exact"  # the density is known
    BOUNDED = "bounded"  # latents are sampled, so the Bayes risk lies between two bounds
    LEARNED = "learned"  # the rule is fitted to draws, so the Bayes risk is at most its risk


@dataclass(frozen=True, eq=False)
class BestPosterior:
    """What the Bayes rules of one population decide from, whatever the costs."""

    kind: OracleKind
    scores: Callable[[Floats], Floats]  # rows (n, d) to log τ_k(x) + any function of x, (n, K)
    reason: str = ""  # why it is not exact
    contradicted: bool = False  # learned because the model's draws contradict its density
    training_draws: Callable[[], int] | None = None  # how many a learned one is fitted to

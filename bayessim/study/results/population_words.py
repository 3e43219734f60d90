"""A population's risk formula and gaps in words, which a methods section must state."""

import numpy as np

from bayessim.core import Population
from bayessim.core.text import listing
from bayessim.models.risk.model import RiskModel

_MOST_COLUMNS = 30


def log_odds(population: Population) -> str:
    """A risk model's formula, with its solved intercept and coefficients."""
    if not isinstance(population, RiskModel):
        return ""
    used = np.flatnonzero(population.coefficients)
    terms = [f"{population.intercept:.5g}"]
    for column in used[:_MOST_COLUMNS]:
        slope = population.coefficients[column]
        terms.append(f"{'-' if slope < 0 else '+'} {abs(slope):.5g} {population.columns[column]}")
    if len(used) > _MOST_COLUMNS:
        terms.append(f"and {len(used) - _MOST_COLUMNS:,} more terms")
    return " ".join(terms)


def missing_rates(population: Population) -> str:
    if population.missing is None:
        return ""
    parts = []
    for column in np.flatnonzero(population.missing.columns):
        shares = [f"{100 * rate:.4g}%" for rate in population.missing.rates[:, column]]
        if len(set(shares)) == 1:
            parts.append(f"{population.columns[column]} in {shares[0]}")
        else:
            by_class = zip(shares, population.classes, strict=True)
            where = listing(f"{share} of {name}" for share, name in by_class)
            parts.append(f"{population.columns[column]} in {where}")
    if len(parts) > _MOST_COLUMNS:
        parts[_MOST_COLUMNS:] = [f"and {len(parts) - _MOST_COLUMNS:,} more columns"]
    return "; ".join(parts)

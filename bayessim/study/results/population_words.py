"""A population's risk formula and gaps, and a training design, in words."""

import numpy as np

from bayessim.core import Missingness, Population
from bayessim.core.text import listing
from bayessim.models.risk.model import RiskModel
from bayessim.replication.training import Training

_MOST_COLUMNS = 30


def log_odds(population: Population) -> str:
    """A risk model's formula, with its solved intercept and coefficients."""
    if not isinstance(population, RiskModel):
        return ""
    used = np.flatnonzero(population.coefficients)
    terms = [f"{population.intercept:.5g}"]
    for column in used[:_MOST_COLUMNS]:
        slope = population.coefficients[column]
        terms.append(f"{'-' if slope < 0 else '+'} {abs(slope):.5g} {_term(population, column)}")
    if len(used) > _MOST_COLUMNS:
        terms.append(f"and {len(used) - _MOST_COLUMNS:,} more terms")
    return " ".join(terms)


def _term(population: Population, column: int) -> str:
    name = population.columns[column]
    levels = population.levels.get(name, ())
    return f"[{name} is {levels[1]}]" if len(levels) == 2 else name


def training_design(training: Training) -> str:
    """How training sets differ from plain samples of the deployed population."""
    parts, source = [], training.population
    if source is not None:
        priors = (f"{name} {p:.4g}" for name, p in zip(source.classes, source.priors, strict=True))
        parts.append(f"another population, with priors {listing(priors)}")
        if log_odds(source):
            parts.append(f"log odds {log_odds(source)}")
        if source.missing is not None:
            parts.append(f"missing {missing_rates(source)}")
    if training.balanced:
        parts.append("balanced sets")
    if training.label_noise:
        parts.append(f"labels with noise {training.label_noise}")
    if training.balanced or training.known_priors:
        parts.append("fits moved to the deployed priors")
    return "; ".join(parts)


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
    if _gaps_are_given_away(population.missing):
        parts.append("the oracle loses too little by them, as it recognises the table's rows")
    return "; ".join(parts)


def _gaps_are_given_away(missing: Missingness) -> bool:
    """Whether a table's rows can still be told apart when any one column is missing."""
    complete, columns = missing.complete, np.arange(len(missing.columns))
    if complete.stratified or len(complete.structure.tables) != 1 or len(columns) == 1:
        return False
    gappy = np.flatnonzero(missing.columns)[:_MOST_COLUMNS]
    return any(missing.marginal(np.delete(columns, column)).recognises_rows for column in gappy)

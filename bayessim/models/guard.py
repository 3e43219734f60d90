"""A test of a derived density against the population's own draws.

If the density is right, 1{y = k} - τ_k(x) has mean 0 given x. So it has mean 0 in every range of
τ, which is calibration, and in every range of any function of the features, which also catches a
density that ignores something. `numerics.residuals` bounds the chance of the largest departure.

Where latents are sampled, τ is the posterior of someone who is told their draws. That is exact
however few they are, so the same test and the same bound apply.
"""

import numpy as np
from scipy.stats import binom

from bayessim.core import InputError, Population
from bayessim.numerics.arrays import POLE, Bools, Floats, Ints, softmax
from bayessim.numerics.residuals import coarse, feature_functions, largest_departure

# Spent twice: on the residuals, and on the number of cases that are excused.
FALSE_ALARM_RATE = 1e-7
_FEWEST_DRAWS, _MOST_DRAWS = 512, 2**14
_WORK = 2**22  # in rows × classes × columns × the density's cost
_MOST_POSTERIORS = 8
# The share of cases whose posterior may be wrong because a draw was rounded to a float.
_ROUNDING = 1e-4
_MOST_IMPOSSIBLE = 1e-3


def contradiction(population: Population, slow: bool = False) -> str | None:
    """How the population's draws contradict its density, if they do. The seed is fixed.

    A `slow` model gets the fewest draws, whatever its `density_cost`.
    """
    rng = np.random.default_rng(0)
    count = _FEWEST_DRAWS if slow else _affordable_draws(population)
    # Each source is equally likely, so that a rare class is tested as well as a common one.
    shares = np.full(len(population.sources), 1 / len(population.sources))
    if population.stratified:
        population = population.with_priors(shares.tolist())
    try:
        rows, labels, log_joint = population.informed_draws(
            rng.multinomial(count, shares).tolist(), rng
        )
    except InputError:  # there are no draws to contradict, and whatever needs some will say why
        return None
    peaks = log_joint.max(axis=1)
    impossible = np.count_nonzero((peaks == -np.inf) & ~_on_an_edge(rows))
    if impossible > _excused(len(rows), _MOST_IMPOSSIBLE):
        return (
            f"{impossible:,} of {len(rows):,} draws have no density under the model that drew "
            "them. Perhaps a parameter, such as a sigma or a probability, leaves its valid range."
        )
    # Shuffled, since the test scales each column by the first rows.
    usable = rng.permutation(np.flatnonzero(np.abs(peaks) < POLE))
    if not len(usable):
        return None
    return _miscount(population, rows[usable], labels[usable], softmax(log_joint[usable]))


def _on_an_edge(rows: Floats) -> Bools:
    """Rows in which a continuous feature may have been rounded out of its support."""
    continuous = rows[:, (rows != np.round(rows)).any(axis=0)]
    return np.isin(np.abs(continuous), [0, 1, np.inf]).any(axis=1)


def _affordable_draws(population: Population) -> int:
    work_per_row = len(population.classes) * (len(population.columns) + 4) * population.density_cost
    return int(np.clip(_WORK // work_per_row, _FEWEST_DRAWS, _MOST_DRAWS))


def _miscount(population: Population, rows: Floats, labels: Ints, posterior: Floats) -> str | None:
    classes = population.classes
    functions = feature_functions(rows, population.columns)
    functions["the largest posterior"] = coarse(posterior.max(axis=1))
    for k, name in enumerate(classes[:_MOST_POSTERIORS]):
        functions[f"the posterior of {name!r}"] = coarse(posterior[:, k])
    events = labels[:, None] == np.arange(len(classes))
    found = largest_departure(functions, events, posterior, _excused(len(rows), _ROUNDING))
    if found.p_value < FALSE_ALARM_RATE:
        # Only now is the structure worth reading. An error of ε in total variation changes the
        # label of a case with probability at most 2ε.
        excused = _excused(len(rows), _ROUNDING + 2 * population.structure.error)
        found = largest_departure(functions, events, posterior, excused)
    if found.p_value >= FALSE_ALARM_RATE:
        return None
    return (
        f"In one range of {found.function}, {found.observed:,} draws were of class "
        f"{classes[found.event]!r} where the density expects {found.expected:,.0f}. Check any "
        "logp of your own; otherwise bayessim has misread the model, so state it another way."
    )


def _excused(count: int, share: float) -> int:
    """The most cases, short of a false alarm, among `count` that each have this chance."""
    return int(binom.isf(FALSE_ALARM_RATE / 2, count, min(share, 1)))

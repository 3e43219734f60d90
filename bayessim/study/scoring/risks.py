"""The true ECM, TPM and regret of fitted rules: by formula where possible, else on shared points."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np

from bayessim import analytic
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.forms import Forms
from bayessim.core import Population
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss
from bayessim.study.scoring.yardstick import Yardstick

type Found = Iterator[tuple[Ints, dict[str, Floats]]]  # positions, and arrays of values at them

_VALUES_PER_CHUNK = 2**16
_MOST_CONFUSION_CELLS = 256
_ACCURACY = 1e-6


def risk_shapes(yardstick: Yardstick) -> dict[str, tuple[int, ...]]:
    """What `true_risks` finds for one fit.

    `_shared_*` is how far each replicate of the points puts a quantity from their mean, and
    `_error_*` is any other error that averaging over replications does not reduce.
    """
    names = [*yardstick.quantities, "regret"]
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys([*names, "scoring_error", "analytic"], ())
    shapes |= {f"_error_{name}": () for name in names}
    shapes |= {f"_shared_{name}": (yardstick.replicates,) for name in names}
    costs = yardstick.problem.costs.matrix
    return shapes | ({"_confusion": costs.shape} if costs.size <= _MOST_CONFUSION_CELLS else {})


def true_risks(yardstick: Yardstick, fits: Fits, which: Ints) -> Found:
    """Later findings replace earlier ones."""
    solved, exact = _by_formula(yardstick, fits, which)
    # Against a simulated oracle, regret is better found on the points, where it is never negative.
    rest = np.setdiff1d(which, solved) if "regret" in exact or yardstick.oracle is None else which
    for chunk in chunks(rest, yardstick.points.rows.size + yardstick.points.weights.size):
        scores = fits.scores(yardstick.points.rows[None], chunk)
        yield chunk, on_points(yardstick, decide(scores, fits.loss(yardstick.quantities["ecm"])))
    yield solved, exact


def chunks(which: Ints, values_each: int) -> list[Ints]:
    """Runs of `which` whose arrays stay in cache."""
    step = max(_VALUES_PER_CHUNK // values_each, 1)
    return [which[start : start + step] for start in range(0, len(which), step)]


def decide(scores: Floats, loss: Floats) -> Ints:
    """Actions (m, P) from scores (K, m, P)."""
    return least_loss(scores.reshape(len(scores), -1).T, loss).reshape(scores.shape[1:])


def on_points(yardstick: Yardstick, actions: Ints) -> dict[str, Floats]:
    """Each risk is the oracle's plus a difference, which is zero wherever the two rules agree."""
    oracle, joint = yardstick.oracle, yardstick.joint(actions)
    excess, overall = joint - yardstick.oracle_joint, joint.mean(axis=1)
    found = {"_confusion": overall / np.maximum(overall.sum(axis=2, keepdims=True), 1e-300)}
    for name, weights in yardstick.quantities.items():
        replicates = (excess * weights).reshape(*excess.shape[:2], -1).sum(axis=2)
        mean, base = replicates.mean(axis=1), oracle and getattr(oracle, name)
        if name == "ecm":
            mean = np.maximum(mean, 0)
            found["regret"] = mean if oracle else mean * np.nan
        found[name] = np.maximum(mean + (base.value if base else 0), 0)
        found[f"_shared_{name}"] = replicates - replicates.mean(axis=1, keepdims=True)
        found[f"_error_{name}"] = np.full(len(mean), base.error if base else 0.0)
    error = shared_error(found["_shared_ecm"])
    # A rule that never differs from the oracle on the points may still differ between them.
    step = 0 if yardstick.exhaustive else yardstick.quantities["ecm"].max() / actions.shape[1]
    unseen = np.where(error > 0, 0.0, step)
    found["_shared_regret"], found["_error_regret"] = found["_shared_ecm"], unseen
    found["_error_ecm"] += unseen
    found["_error_tpm"] += unseen / (yardstick.quantities["ecm"].max() or 1)
    analytic = np.full(len(error), float(yardstick.exhaustive))
    return found | {"scoring_error": error + unseen, "analytic": analytic}


def shared_error(deviations: Floats) -> Floats:
    """The standard error of a mean, from its replicates' deviations along the last axis."""
    count = deviations.shape[-1]
    return np.sqrt((deviations**2).sum(axis=-1) / max(count * (count - 1), 1))


def _by_formula(yardstick: Yardstick, fits: Fits, which: Ints) -> tuple[Ints, dict[str, Floats]]:
    population = yardstick.problem.population
    found = None if yardstick.scoring == "simulate" or yardstick.exhaustive else fits.forms(which)
    if found is None or (yardstick.scoring == "auto" and not _is_quick(population, found[1])):
        return which[:0], {}
    which, forms = found
    loss = fits.loss(yardstick.quantities["ecm"])
    rules = [SimpleNamespace(form=forms.one(i), loss=loss) for i in range(len(which))]
    tables, bounds = np.full((2, len(which), *loss.shape), np.nan)
    for i, solution in enumerate(analytic.solve_many(population, rules, _ACCURACY)):
        if solution:
            tables[i], bounds[i] = solution.table.values, solution.table.errors
    solved = ~np.isnan(tables).any(axis=(1, 2))
    return which[solved], _from_tables(yardstick, tables[solved], bounds[solved])


def _is_quick(population: Population, forms: Forms) -> bool:
    return True


def _from_tables(yardstick: Yardstick, tables: Floats, bounds: Floats) -> dict[str, Floats]:
    found, oracle = {"_confusion": tables, "analytic": np.ones(len(tables))}, yardstick.oracle
    for name, weights in yardstick.quantities.items():
        weights = (yardstick.problem.population.priors[:, None] * weights).ravel()
        for prefix, cells in (("", tables), ("_error_", bounds)):
            found[prefix + name] = (cells.reshape(-1, len(weights)) * weights).sum(axis=1)
        found[f"_shared_{name}"] = np.zeros((len(tables), 1))
    if oracle is None:
        found["scoring_error"] = found["_error_ecm"]
    elif oracle.method == "analytic":
        found["regret"] = np.maximum(found["ecm"] - oracle.ecm.value, 0)
        found["scoring_error"] = found["_error_regret"] = found["_error_ecm"] + oracle.ecm.error
        found["_shared_regret"] = found["_shared_ecm"]
    return found

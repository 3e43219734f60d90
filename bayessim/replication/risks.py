"""The true ECM, TPM and regret of fitted rules: by formula, or else on shared points."""

import math
from collections.abc import Iterator

import numpy as np

from bayessim import analytic
from bayessim.classifiers.fits import Fits
from bayessim.core import Population, Scores
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss, log_stakes
from bayessim.replication.yardstick import Yardstick

type Found = Iterator[tuple[Ints, dict[str, Floats]]]  # positions, and arrays of values at them

_VALUES_PER_CHUNK = 2**16
_MOST_CONFUSION_CELLS = 256
_ACCURACY = 1e-6
_TERMS = 16
_MOST_QUICK_CELLS, _MOST_QUICK_CLASSES = 2**10, 8


def risk_shapes(yardstick: Yardstick) -> dict[str, tuple[int, ...]]:
    """What `true_risks` finds for one fit.

    `_shared_*` holds the `error_terms` of the points, which average over replications term by
    term, and `_error_*` is any other error that averaging over replications does not reduce.
    """
    names = [*yardstick.quantities, "regret"]
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys([*names, "scoring_error", "analytic"], ())
    shapes |= {f"_error_{name}": () for name in names}
    shapes |= {f"_shared_{name}": (_TERMS,) for name in names}
    costs = yardstick.problem.costs.matrix
    return shapes | ({"_confusion": costs.shape} if costs.size <= _MOST_CONFUSION_CELLS else {})


def true_risks(yardstick: Yardstick, fits: Fits, which: Ints) -> Found:
    """Later findings replace earlier ones."""
    solved, exact = _by_formula(yardstick, fits, which)
    # Against a simulated oracle, regret is better found on the points, where it is never negative.
    rest = np.setdiff1d(which, solved) if "regret" in exact or yardstick.oracle is None else which
    for chunk in chunks(rest, yardstick.points.weights.size // 2) if len(rest) else ():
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
    oracle, excess = yardstick.oracle, np.ascontiguousarray(yardstick.excess(actions))
    overall = np.maximum(excess.mean(axis=1) + yardstick.oracle_joint, 0)
    found = {"_confusion": overall / np.maximum(overall.sum(axis=2, keepdims=True), 1e-300)}
    for name, weights in yardstick.quantities.items():
        replicates = (excess * weights).reshape(*excess.shape[:2], -1).sum(axis=2)
        mean, base = replicates.mean(axis=1), oracle and getattr(oracle, name)
        if name == "ecm":
            mean = np.maximum(mean, 0)
            found["regret"] = mean if oracle else mean * np.nan
        found[name] = np.maximum(mean + (base.value if base else 0), 0)
        found[f"_shared_{name}"] = error_terms(replicates)
        found[f"_error_{name}"] = np.full(len(mean), base.error if base else 0.0)
    error = np.linalg.norm(found["_shared_ecm"], axis=1)
    # A rule that never differs from the oracle on the points may still differ between them.
    step = 0 if yardstick.exhaustive else yardstick.quantities["ecm"].max() / actions.shape[1]
    unseen = np.where(error > 0, 0.0, step)
    found["_shared_regret"], found["_error_regret"] = found["_shared_ecm"], unseen
    found["_error_ecm"] += unseen
    found["_error_tpm"] += unseen / (yardstick.quantities["ecm"].max() or 1)
    analytic = np.full(len(error), float(yardstick.exhaustive))
    return found | {"scoring_error": error + unseen, "analytic": analytic}


def error_terms(replicates: Floats) -> Floats:
    """Terms (m, 16) whose norm is the standard error of the mean of replicates (m, R)."""
    count = replicates.shape[1]
    terms = (replicates - replicates.mean(axis=1, keepdims=True)) / math.sqrt(
        max(count**2 - count, 1)
    )
    # Independent terms may be added in pairs, which gives every run's arrays one shape.
    return np.pad(terms, ((0, 0), (0, -count % _TERMS))).reshape(len(terms), -1, _TERMS).sum(axis=1)


def _by_formula(yardstick: Yardstick, fits: Fits, which: Ints) -> tuple[Ints, dict[str, Floats]]:
    population, loss = yardstick.problem.population, fits.loss(yardstick.quantities["ecm"])
    found = None if yardstick.scoring == "simulate" or yardstick.exhaustive else fits.forms(which)
    if found is None or (yardstick.scoring == "auto" and not _is_quick(population, found[1], loss)):
        return which[:0], {}
    which, forms = found
    tables, bounds = analytic.solve_forms(population, forms, loss, _ACCURACY)
    solved = ~np.isnan(tables).any(axis=(1, 2))
    return which[solved], _from_tables(yardstick, tables[solved], bounds[solved])


def _is_quick(population: Population, forms: Scores, loss: Floats) -> bool:
    """False where a formula takes 10 ms to seconds a rule, against 1 ms on the points."""
    structure, (classes, width) = population.structure, forms.linear.shape[1:]
    if width == 1:
        return True
    gaussians, cells = structure.gaussians, math.prod(len(t.values) for t in structure.tables)
    if gaussians is None or len(structure.others) or gaussians.logged.any():
        return False
    if classes == 2:
        return cells <= _MOST_QUICK_CELLS
    if cells > 1 or classes > _MOST_QUICK_CLASSES:
        return False
    if len(gaussians.columns) <= 2 or (forms.quadratic is None and classes == 3):
        return True
    return forms.quadratic is None and log_stakes(loss) is not None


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

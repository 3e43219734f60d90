"""Any Gaussians or mixtures, under any loss, where the rule depends on at most three directions."""

import numpy as np

from bayessim.analytic.accuracy import ILL_CONDITIONED, attainable
from bayessim.analytic.gaussian.directions import View, view
from bayessim.analytic.gaussian.mixing import mix
from bayessim.analytic.line.regions import Regions
from bayessim.analytic.tails import Tails
from bayessim.analytic.task import Answer, Task
from bayessim.core import Declined, Gaussians
from bayessim.numerics.arrays import Floats

ACCURACY = {1: ILL_CONDITIONED, 2: 1e-8, 3: 1e-6}
_DETAIL = {
    1: "normal masses between thresholds",
    2: "quadrature in a plane",
    3: "quadrature in three directions",
}
# Components times actions, for one rule and for all of them: some seconds of work.
_MOST_WORK = {1: (1.1e6, 1.1e6), 2: (1.1e4, 4e4), 3: (64, 200)}
_MOST_CONTEST_TERMS = 10**8
_REACH = 1e4  # standard deviations


def few_directions(task: Task) -> Answer:
    gaussians, rules = task.only_gaussians(), len(task.offsets)
    form = None if task.form is None else task.form.on(gaussians.columns)
    first = view(gaussians, form, radius=True)
    work = max(len(first.means), len(first.terms.height)) * task.loss.shape[1] / task.patience
    if work > _MOST_WORK[first.rank][0] or rules * work > _MOST_WORK[first.rank][1]:
        raise Declined(
            f"the {_DETAIL[first.rank]} would take too long with this many components or cells"
        )
    if form is None or form.differ_only_in_constant:
        views, offsets = [first], [task.offsets]
    else:
        views = [first, *(view(gaussians, form[m : m + 1]) for m in range(1, rules))]
        offsets = list(task.offsets[:, None])
    rank = max(seen.rank for seen in views)
    tables = [
        _tables(seen, each, gaussians, task) for seen, each in zip(views, offsets, strict=True)
    ]
    values, errors = np.concatenate(tables, axis=1)
    accuracy = attainable(ACCURACY[rank], first.blur.max())
    return Answer(values, errors, _DETAIL[rank], accuracy, slow=rank == 3)


def regions(seen: View, offsets: Floats, loss: Floats) -> Regions:
    """Along the one direction of a view, for each row of offsets."""
    from bayessim.numerics.boundary_search import contests_of, march

    sds, found = np.sqrt(seen.covariances[:, 0, 0]), []
    ends = (seen.means[:, 0] - _REACH * sds).min(), (seen.means[:, 0] + _REACH * sds).max()
    for rule, offset in enumerate(offsets):
        terms, weights = seen.losses(offset, loss)
        below_dearest = weights < weights.max(axis=1, keepdims=True)
        if below_dearest.sum() * weights.shape[1] > _MOST_CONTEST_TERMS:
            raise Declined(
                "the costs differ among too many classes and actions to compare them all"
            )
        rows = np.zeros((6, len(weights)))
        rows[:4] = terms.centre[:, 0], terms.height, terms.linear[:, 0], terms.curve[:, 0, 0]
        cuts, acts = np.empty((3, 4 * weights.size)), np.empty(4 * weights.size, dtype=np.intp)
        if not (count := march(rows, contests_of(weights), *ends, cuts, acts)):
            raise Declined("two actions are too nearly tied to trace their boundary")
        found.append((np.full(count, rule), cuts[0, :count], acts[:count], cuts[1, :count]))
    return Regions(*map(np.concatenate, zip(*found, strict=True)))


def _tables(seen: View, offsets: Floats, gaussians: Gaussians, task: Task) -> Floats:
    """Log masses and errors (2, M, K, A)."""
    if seen.rank == 1:
        return mix(_along_line(seen, offsets, task.loss), gaussians)
    from bayessim.analytic.gaussian.slices import Goal, masses  # thresholds need none of it

    stakes = task.priors * np.array([np.ones(len(task.loss)), task.loss.max(axis=1) + 1e-300])
    goal = Goal(max(task.accuracy, ACCURACY[seen.rank]), stakes / stakes.sum(axis=1, keepdims=True))
    tables = [masses(seen, gaussians, *seen.losses(row, task.loss), goal) for row in offsets]
    return np.log(np.stack(tables, axis=1))


def _along_line(seen: View, offsets: Floats, loss: Floats) -> Floats:
    found, sds = regions(seen, offsets, loss), np.sqrt(seen.covariances[:, 0, 0])
    z = (np.array([found.start, found.end])[..., None] - seen.means[:, 0]) / sds
    slack = np.array([found.slack, np.roll(found.slack, -1)])[..., None] / sds
    ends = Tails.normal(z, slack + 2 * (seen.blur + seen.rounding * np.abs(z)))
    table = found.by_action(np.stack(ends[0].up_to(ends[1]), axis=1), loss.shape[1])
    return table.transpose(2, 0, 3, 1)

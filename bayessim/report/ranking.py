"""Which classifier is best where, and which fits failed, in words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from bayessim.core.text import listing
from bayessim.report.cells import CellResults, condition_for
from bayessim.report.statement import Statement
from bayessim.report.text import counted, shortened, with_error
from bayessim.study.results.layout import records
from bayessim.study.results.standings import Standing

_MOST_OUTCOMES, _MOST_FAILING = 4, 6
_LONGEST_CAUSE = 160
_LEAST_USEFUL_GAIN = 0.02  # of the way from ignoring the features to knowing the class


def has_contest(cells: Sequence[CellResults]) -> bool:
    """Whether several classifiers were compared, and any could be fitted."""
    return any(each.is_contest and each.best for cell in cells for each in cell.standings)


def winners(cells: Sequence[CellResults]) -> Statement | None:
    """An item for each stretch of training sizes that has one outcome."""
    if not has_contest(cells):
        return None
    by_size: dict[int, dict[CellResults, Standing]] = defaultdict(dict)
    for cell in cells:
        for standing in cell.standings:
            by_size[standing.n_train][cell] = standing
    outcomes = {size: _outcomes(by_size[size]) for size in sorted(by_size)}
    overall = f"{_overall(cells)} {_costs_say_little(cells)}".strip()
    all_standings = [standing for cell in cells for standing in cell.standings]
    has_one_outcome = len({standing.best for standing in all_standings}) == 1
    if has_one_outcome and not any(map(_best_mostly_fails, all_standings)):
        return Statement(f"{overall} {_passed_over(all_standings)}".strip())
    items = []
    for outcome, alike in groupby(outcomes, key=outcomes.__getitem__):
        sizes = list(alike)
        caveat = _passed_over(each for size in sizes for each in by_size[size].values())
        items.append(f"With {stretch_of_sizes(sizes)} training cases, {outcome}. {caveat}".strip())
    return Statement(overall, items)


def tally(cells: Sequence[CellResults]) -> str:
    """How often each classifier wins outright, over all cells and training sizes."""
    contests = [each for cell in cells for each in cell.standings if each.is_contest and each.best]
    wins = Counter(each.best[0] for each in contests if len(each.best) == 1)
    outcomes = [f"{name} wins {count:,}" for name, count in wins.most_common()]
    ties = len(contests) - wins.total()
    if ties:
        outcomes.append("1 is a tie" if ties == 1 else f"{ties:,} are ties")
    return f"Of {counted(len(contests), 'comparison')}, {listing(outcomes)}."


def meaning_of_a_tie(cells: Sequence[CellResults]) -> str:
    tied = [each for cell in cells for each in cell.standings if len(each.best) > 1]
    if not tied:
        return ""
    sets = counted(max(each.replications for each in tied), "training set")
    return (
        f"A tie means that paired differences in cost over {sets} cannot tell them apart, "
        "allowing for the number of comparisons. More replications may break it."
    )


def _overall(cells: Sequence[CellResults]) -> str:
    contests = [each for cell in cells for each in cell.standings if each.best]
    always = [
        name for name in contests[0].classifiers if all(name in each.best for each in contests)
    ]
    scope = []
    if len(cells) > 1:
        scope.append("in every cell")
    if len({each.n_train for each in contests}) > 1:
        scope.append("at every training size")
    everywhere = f" {' and '.join(scope)}" if scope else ""
    if not always:
        return f"No classifier is best{everywhere}."
    if all(len(each.best) == 1 for each in contests):
        return f"The best classifier{everywhere} is {always[0]}."
    if len(always) == 1:
        return f"Only {always[0]} is among the best{everywhere}."
    return f"No classifier wins outright: {listing(always)} tie{everywhere}."


def _costs_say_little(cells: Sequence[CellResults]) -> str:
    """A rare event under equal costs is best never named, which any shrunken fit achieves."""
    idle = sum(map(_features_hardly_help, cells))
    if not idle:
        return ""
    where = "" if idle == len(cells) else f" in {counted(idle, 'cell')}"
    return (
        f"That is by expected cost, and{where} even the oracle costs nearly as much as ignoring "
        "the features; set costs that suit the decision, or compare by a measure such as the AUC."
    )


def _features_hardly_help(cell: CellResults) -> bool:
    oracle = cell.oracle_row("ecm")
    priors, costs = cell.problem["prior"].values, cell.problem["cost"].values
    blind, perfect = (priors @ costs).min(), priors @ costs.min(axis=1)
    return bool(oracle and blind - oracle["value"] < _LEAST_USEFUL_GAIN * (blind - perfect))


def _outcomes(at_size: dict[CellResults, Standing]) -> str:
    """What happens at one size: in how many of the cells that have it, and in which."""
    cells = list(at_size)
    cells_with: dict[str, list[CellResults]] = defaultdict(list)
    for cell, standing in at_size.items():
        cells_with[_outcome(standing)].append(cell)
    if len(cells) == 1:
        return next(iter(cells_with))
    commonest = sorted(cells_with.items(), key=lambda pair: -len(pair[1]))
    parts = []
    for outcome, some in commonest[:_MOST_OUTCOMES]:
        if len(some) == len(cells):
            every = "both" if len(cells) == 2 else f"all {len(cells):,}"
            return f"{outcome} in {every} cells"
        condition = condition_for(some, cells)
        place = f" (where {condition})" if condition else ""
        parts.append(f"{outcome} in {counted(len(some), 'cell')}{place}")
    rest = sum(len(some) for _, some in commonest[_MOST_OUTCOMES:])
    if rest:
        parts.append(f"the map shows the other {counted(rest, 'cell')}")
    return "; ".join(parts)


def _outcome(standing: Standing) -> str:
    if not standing.best:
        return "every fit fails"
    names = listing(standing.best)
    if not standing.is_contest:
        return f"{names} has no rival"
    outcome = f"{names} wins" if len(standing.best) == 1 else f"{names} tie"
    if _best_mostly_fails(standing):
        return f"{outcome} on the few fits that succeed"
    return outcome


def _best_mostly_fails(standing: Standing) -> bool:
    """Whether even the best classifiers fail on most training sets."""
    return any(map(standing.mostly_fails, standing.best))


def _passed_over(standings: Iterable[Standing]) -> str:
    """Names those that have a mean, which may even be the least, from too few fits to rank."""
    names = []
    for standing in standings:
        for name, failed in standing.failed.items():
            has_a_mean = failed < standing.replications
            if has_a_mean and standing.mostly_fails(name) and name not in standing.best:
                names.append(name)
    return f"Not ranked where most fits fail: {listing(dict.fromkeys(names))}." if names else ""


def stretch_of_sizes(sizes: list[int]) -> str:
    return f"{sizes[0]:,}" if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,}"


def closest(cell: CellResults) -> str:
    """How far the best classifiers are from the oracle, at the largest size that any could fit."""
    fitted = [standing for standing in cell.standings if standing.best]
    if not fitted:
        return ""
    size, names = fitted[-1].n_train, fitted[-1].best
    scores = [cell.scores[name, size] for name in names]
    opening = f"With {size:,} training cases, {listing(names)}"
    if "regret" not in scores[0]:
        costs = listing(with_error(each["ecm"]) for each in scores)
        return f"{opening} {'has' if len(names) == 1 else 'have'} the least expected cost, {costs}."
    regrets = listing(with_error(each["regret"]) for each in scores)
    if len(names) == 1:
        return f"{opening} comes closest: its mean cost is {regrets} above the least."
    return f"{opening} come closest: their mean costs are {regrets} above the least."


def failed_fits(cells: Sequence[CellResults]) -> Statement | None:
    """How many fits failed, and for each classifier at which sizes and mostly why."""
    failed: dict[str, Counter[int]] = defaultdict(Counter)  # by classifier, then by size
    tried: dict[str, Counter[int]] = defaultdict(Counter)
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in cells:
        for standing in cell.standings:
            for name, count in standing.failed.items():
                failed[name][standing.n_train] += count
                tried[name][standing.n_train] += standing.replications
        for record in records(cell.groups.get("failures"), "cause", "classifier"):
            causes[record["classifier"]][record["cause"]] += 1
    totals = Counter({name: by_size.total() for name, by_size in failed.items()})
    failing = [name for name, total in totals.most_common() if total]
    if not failing:
        return None

    items = []
    for name in failing[:_MOST_FAILING]:
        sizes = [size for size, count in failed[name].items() if count]
        attempts = sum(tried[name][size] for size in sizes)
        at_sizes = listing((f"{size:,}" for size in sizes), last="or")
        item = f"{name}: {totals[name]:,} of {attempts:,} with {at_sizes} training cases."
        if causes[name]:
            ((cause, _),) = causes[name].most_common(1)
            lead = "Commonest cause" if len(causes[name]) > 1 else "Cause"
            item += f" {lead}: {shortened(cause, _LONGEST_CAUSE)}"
        items.append(item)
    if len(failing) > _MOST_FAILING:
        items.append(f"Also {listing(failing[_MOST_FAILING:])}.")
    all_tried = sum(by_size.total() for by_size in tried.values())
    text = f"{totals.total():,} of {all_tried:,} fits failed, and the means leave them out."
    return Statement(text, items, is_alarm=True)

"""The scorer that all the fits of one problem share, built once in each process."""

from dataclasses import dataclass, field
from functools import lru_cache

from bayessim.core import Problem
from bayessim.core.seeds import seed_for
from bayessim.evaluation.scorer import Scorer
from bayessim.replication.training import Training


@dataclass(frozen=True)
class _Request:
    """Equal whenever the scorer's numbers are; each task brings its own copy of the problem."""

    population: str  # its fingerprint
    actions: tuple[str, ...]
    costs: bytes
    method: str
    draws: int | None
    seed: int
    problem: Problem = field(compare=False)


def scorer_for(problem: Problem, training: Training, seed: int) -> Scorer:
    request = _Request(
        population=problem.population.fingerprint,
        actions=problem.actions,
        costs=problem.costs.matrix.tobytes(),
        method=training.scoring,
        draws=training.draws,
        seed=seed,
        problem=problem,
    )
    return _built(request)


@lru_cache(maxsize=4)
def _built(request: _Request) -> Scorer:
    seed = seed_for(request.seed, request.problem.population, "scorer")
    return Scorer(request.problem, request.method, request.draws, seed)

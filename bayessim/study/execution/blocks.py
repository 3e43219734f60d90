"""A block of replications of one classifier at one size, as a task."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from bayessim.core import Problem
from bayessim.replication.draws import training_sets
from bayessim.replication.replications import score_replications
from bayessim.replication.results import Replications
from bayessim.replication.training import Training
from bayessim.study.execution.tasks import Attempt, Groups, Lost, Task


class Design(NamedTuple):
    """All that the fits of one classifier at one size depend on."""

    problem: Problem
    estimator: Any
    training: Training  # with that one size
    seed: int


def block_task(design: Design, block: range, label: str) -> Task:
    """`label` names the classifier and size in messages."""
    span = (
        f"replications {block[0]} to {block[-1]}" if len(block) > 1 else f"replication {block[0]}"
    )
    salvage = partial(_one_by_one, label)
    return Task(_scores, (*design, block), name=f"{label}, {span}", salvage=salvage)


def joined_blocks(blocks: Sequence[Groups]) -> Replications:
    return Replications.joined([Replications.from_dataset(block["scores"]) for block in blocks])


def _scores(
    problem: Problem, estimator: Any, training: Training, seed: int, block: range
) -> Groups:
    (n,) = training.sizes
    (found,) = score_replications(problem, {"": estimator}, training, n, block, seed).values()
    return {"scores": found.to_dataset()}


def _one_by_one(label: str, task: Task, attempt: Attempt) -> Groups:
    """Only a replication that is lost again, when it runs alone, counts as failed."""
    *arguments, block = task.arguments
    design, found = Design(*arguments), []
    for number in block:
        alone = range(number, number + 1)
        try:
            found.append(attempt(block_task(design, alone, label)))
        except Lost as lost:
            found.append({"scores": _failed(design, alone, str(lost)).to_dataset()})
    return {"scores": joined_blocks(found).to_dataset()}


def _failed(design: Design, alone: range, cause: str) -> Replications:
    (n,) = design.training.sizes
    _, samples = next(training_sets(design.problem, design.training, n, alone, design.seed))
    return Replications.failed(design.problem, samples.seeds, [cause])

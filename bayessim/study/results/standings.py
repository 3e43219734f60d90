"""How the classifiers of one cell stand at each training size."""

from dataclasses import dataclass

import numpy as np

from bayessim.study.execution.tasks import Groups
from bayessim.study.results.among_best import among_best


@dataclass(frozen=True)
class Standing:
    n_train: int
    replications: int
    best: tuple[str, ...]  # those that cannot be told apart from the best, in the study's order
    failed: dict[str, int]  # the failed fits of every classifier

    @property
    def classifiers(self) -> list[str]:
        return list(self.failed)

    @property
    def is_contest(self) -> bool:
        return len(self.classifiers) > 1

    def mostly_fails(self, name: str) -> bool:
        return self.failed[name] > self.replications / 2


def standings(groups: Groups, cells_in_study: int) -> list[Standing]:
    """From the smallest training size to the largest; empty without classifiers."""
    if "performance" not in groups:
        return []
    performance = groups["performance"]
    is_best = performance.variables.get("among_best")
    if is_best is None:  # release 0.1.0 saved none
        is_best = among_best(groups, cells_in_study).variable
    dims = ("n_train", "classifier")
    flags = is_best.transpose(*dims).values
    failed = performance.variables["failed"].transpose(*dims).values
    replications = performance.variables["replications"].transpose(*dims).values
    names, sizes = (performance.variables[dim].values for dim in ("classifier", "n_train"))
    found = []
    for at in np.argsort(sizes):
        tried = replications[at] > 0  # a sweep pads a cell with the others' classifiers and sizes
        if tried.any():
            counts = zip(names[tried].tolist(), map(int, failed[at, tried]), strict=True)
            best = tuple(names[flags[at] == 1].tolist())
            found.append(
                Standing(int(sizes[at]), int(replications[at, tried][0]), best, dict(counts))
            )
    return found

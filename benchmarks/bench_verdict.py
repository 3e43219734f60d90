"""How often the verdict calls a right run wrong: `python -m benchmarks.bench_verdict [RUNS]`."""

import sys

import numpy as np

from bayessim.study.results.oracle import risks_by_method, totals
from bayessim.study.results.verdict import verdicts
from bayessim.study.settings import Simulation
from benchmarks.measure import print_table
from tests.reference import problem

# Few draws are the hard case: counts are small, and replicates are far from normal.
SETTINGS = [
    ("two_normals", 2000),
    ("two_normals", 20_000),
    ("three_classes_reject", 5000),
    ("breiman_led7", 2000),
    ("poisson_tie", 2000),
    ("uniform_partial_overlap", 2000),
    ("rare_costly_class", 10_000),
    ("far_tail_dprime_20", 10_000),
    ("das_2d", 10_000),
    ("fukunaga_i_lambda", 10_000),
]


class Unbatched(Simulation):
    """The verdict reads only the total of the batches, and one batch is quicker to count."""

    def counted(self, problem):
        return self.draws, 1


def false_alarms(name, draws, runs):
    case, simulation, alarms, largest = problem(name), Unbatched(draws), 0, 0.0
    for seed in range(runs):
        risks, _ = risks_by_method(case, simulation, np.random.SeedSequence(seed))
        (verdict,) = verdicts([totals(risks)])
        alarms += not verdict["agrees"].values.all()
        largest = max(largest, np.abs(verdict["z"].values).max())
    return name, f"{draws:,}", f"{runs:,}", alarms, largest


def main(runs=300):
    header = ["problem", "draws", "runs", "false alarms", "largest gap in s.e."]
    print_table("False alarms", header, (false_alarms(*each, runs) for each in SETTINGS))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

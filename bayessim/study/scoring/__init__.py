"""Fitting classifiers to replicated training sets, and scoring them against the oracle."""

from bayessim.study.scoring.draws import training_set
from bayessim.study.scoring.limit import approximation
from bayessim.study.scoring.replications import (
    Replay,
    joined,
    replay,
    score_replications,
    task_size,
)
from bayessim.study.scoring.search import SampleSize, sample_size
from bayessim.study.scoring.summary import (
    Summary,
    mean_confusion,
    paired_differences,
    split_regret,
    summarise,
)
from bayessim.study.training import Training

__all__ = [
    "Replay",
    "SampleSize",
    "Summary",
    "Training",
    "approximation",
    "joined",
    "mean_confusion",
    "paired_differences",
    "replay",
    "sample_size",
    "score_replications",
    "split_regret",
    "summarise",
    "task_size",
    "training_set",
]

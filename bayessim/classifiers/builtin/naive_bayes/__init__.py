"""Naive Bayes. `fit` is the one fit; `estimator` brings it tables, and `stack` training sets."""

from bayessim.classifiers.builtin.naive_bayes.estimator import NaiveBayes

__all__ = ["NaiveBayes"]

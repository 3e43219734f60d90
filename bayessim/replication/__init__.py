"""Fitting classifiers to replicated training sets, and scoring them against the oracle."""

"""YAML or JSON as a study. A config calls public constructors only."""

from bayessim.config.loading import load_problem, load_study

__all__ = ["load_problem", "load_study"]

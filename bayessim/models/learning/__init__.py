"""A posterior learned from draws, for a model whose density cannot be had."""

from bayessim.models.learning.posterior import LearnedPosterior

__all__ = ["LearnedPosterior"]

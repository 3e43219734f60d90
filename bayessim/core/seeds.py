"""Seeds that depend on content alone: never on position, process or worker."""

import hashlib

import numpy as np

from bayessim.core.population import Population


def seed_for(root: int, population: Population, purpose: str) -> np.random.SeedSequence:
    """An independent stream for each purpose and each population."""
    digest = hashlib.sha256(repr([purpose, population.fingerprint]).encode()).hexdigest()
    return np.random.SeedSequence([root, int(digest[:32], 16)])

import pytest

from bayessim.headroom import held_out


@pytest.fixture
def few_learners(monkeypatch):
    """A stack that is several times quicker, for tests of what surrounds it."""
    kept = {"naive Bayes", "LDA", "extra trees", "neighbours"}
    monkeypatch.setattr(held_out, "LEARNERS", [it for it in held_out.LEARNERS if it.name in kept])

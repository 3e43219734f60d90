import gc

import pytest
import scipy.linalg  # noqa: F401  (loads the BLAS that is limited below)
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The tests already run in one process a core.
threadpool_limits(1)

# As in the command line. A full collection takes most of a second once PyMC is loaded.
gc.set_threshold(50_000, 20, 20)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture
def quick_learning(monkeypatch):
    """For tests that need a learned oracle, but not a good one."""
    monkeypatch.setattr("bayessim.models.learning.effort._MOST_DRAWS", 2**13)

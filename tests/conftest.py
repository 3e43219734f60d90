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

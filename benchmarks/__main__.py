"""Run every benchmark, or those named: `python -m benchmarks analytic`."""

import sys
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

available = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
for name in sys.argv[1:] or available:
    if name not in available:
        sys.exit(f"No benchmark {name!r}; choose from {', '.join(available)}.")
    module = import_module(f"benchmarks.bench_{name}")
    with threadpool_limits(1):
        module.main()

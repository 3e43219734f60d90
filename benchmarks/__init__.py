"""Speed beside the peers. Each `bench_*.py` has a `main()` that prints Markdown tables."""

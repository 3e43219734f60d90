"""A study as pure tasks keyed by content: design, seeds, store, executors and results."""

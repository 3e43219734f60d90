"""Running the tasks of a study that are not yet stored."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import xarray as xr

from bayessim.study.executors import run_locally, run_on_dask
from bayessim.study.plan import Plan
from bayessim.study.store import Results, Store


def execute(
    plan: Plan,
    store: Store | None,
    workers: int | None,
    client: Any,
    progress: Callable[[float], object],
) -> xr.DataTree:
    results = Results(store)
    pending = [task for task in plan.tasks if not results.recall(task.key)]

    def report(share_of_a_task: float = 0.0) -> None:
        progress((len(results) + share_of_a_task) / len(plan.tasks))

    finished = (
        run_locally(pending, workers, report) if client is None else run_on_dask(pending, client)
    )
    with closing(results), closing(finished):
        for task, groups in finished:
            results.add(task.key, groups)
            report()
        return plan.tree(results)

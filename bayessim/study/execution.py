"""Running the tasks of a study that are not yet stored."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import xarray as xr

from bayessim.study.executors import run_locally, run_on_dask
from bayessim.study.plan import Plan
from bayessim.study.store import Store
from bayessim.study.tasks import Groups


def execute(
    plan: Plan,
    store: Store | None,
    workers: int | None,
    client: Any,
    progress: Callable[[float], object],
) -> xr.DataTree:
    results: dict[str, Groups] = {}
    for task in plan.tasks if store else ():
        if store and (stored := store.get(task.key)) is not None:
            results[task.key] = stored
    pending = [task for task in plan.tasks if task.key not in results]

    def report(share_of_a_task: float = 0.0) -> None:
        progress((len(results) + share_of_a_task) / len(plan.tasks))

    finished = (
        run_locally(pending, workers, report) if client is None else run_on_dask(pending, client)
    )
    with closing(finished):
        for task, groups in finished:
            if store:
                store.put(task.key, groups)
            results[task.key] = groups
            report()
    return plan.tree(results)

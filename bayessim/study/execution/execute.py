"""Running the tasks of a study that are not yet stored."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import xarray as xr

from bayessim.study.execution.cluster import Cluster, cluster_at
from bayessim.study.execution.executors import Local, warn
from bayessim.study.execution.reuse import Reuse
from bayessim.study.execution.store import FinishedTasks, Store
from bayessim.study.execution.tasks import Task
from bayessim.study.plan import Plan


def execute(
    plan: Plan,
    store: Store | None,
    workers: int | None,
    client: Any,
    progress: Callable[[float], object],
) -> xr.DataTree:
    results = FinishedTasks(store)
    reuse = Reuse(plan, results) if store else None

    def show_progress(share_of_a_task: float = 0.0) -> None:
        progress((len(results) + share_of_a_task) / len(plan.tasks))

    def finish(executor: Local | Cluster, tasks: Sequence[Task]) -> None:
        addresses = {task: reuse.address(task) if reuse else None for task in tasks}
        pending = [task for task in tasks if not results.recall(task.key, addresses[task])]
        with closing(executor.run(pending)) as finished:
            for task, outcome in finished:
                for loss in outcome.losses:
                    warn(loss)
                results.add(task.key, outcome.groups, None if outcome.losses else addresses[task])
                show_progress()

    place = closing(Local(workers, show_progress)) if client is None else cluster_at(client)
    with closing(results):
        with place as executor:
            for stage in reuse.stages if reuse else [plan.tasks]:
                finish(executor, stage)
        return plan.tree(results)

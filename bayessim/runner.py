"""From a config or a `Study` to results on disk."""

import os
from collections.abc import Callable
from typing import Any

import xarray as xr

from bayessim.config import load_study
from bayessim.core import Population, Problem
from bayessim.core.checks import whole_number
from bayessim.core.limits import check_limit
from bayessim.core.progress import notebook_progress
from bayessim.report.notebook import ResultsTree
from bayessim.report.publishing import report_file, table_file
from bayessim.study.design import Study
from bayessim.study.execution.execute import execute
from bayessim.study.plan import Plan
from bayessim.study.results.folder import REPORT_FILE, TABLE_FILE, Folder
from bayessim.study.results.netcdf import RESULTS_FILE, to_bytes

FILES = (RESULTS_FILE, TABLE_FILE, REPORT_FILE)


def run(
    study: Study | Problem | Population | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    client: Any = None,
    report: bool = True,
    progress: Callable[[float], object] | None = None,
    on_results: Callable[[xr.DataTree], object] | None = None,
) -> xr.DataTree:
    """Run a study: the Bayes rule by every method, and the classifiers against it.

    Parameters
    ----------
    study : Study, Problem, Population or path
        What to run; a path is that of a config.
    out : path, optional
        A folder for `results.nc`, `table.csv` and `report.html`. Finished tasks are kept there
        too, so a run that was stopped or widened does only what is new.
    workers : int, optional
        The number of local processes. By default long work uses every core.
    client : distributed.Client or str, optional
        A Dask client, or the address of a scheduler. Neither this nor `workers` changes a number.
    report : bool, default True
        Whether to draw the report, and to fit each classifier once more for its figures.
    progress : callable, optional
        Called with the share of the work that is done. By default a notebook shows a bar.
    on_results : callable, optional
        Called with the results, before the report is drawn.

    Returns
    -------
    xarray.DataTree
        ArviZ takes it as it is, and a notebook displays it as sentences and tables.

    Examples
    --------
    >>> import bayessim as bs
    >>> results = bs.run("configs/mammogram.yaml")
    >>> results["oracle/value"].sel(quantity="bayes_error", by="analytic").round(7).item()
    0.014
    """
    if workers is not None:
        workers = whole_number(workers, "workers")
        check_limit("workers", workers)
    if isinstance(study, str | os.PathLike):
        study = load_study(study)
    elif not isinstance(study, Study):
        study = Study(study)
    plan = Plan(study, report)
    folder = None if out is None else Folder(out, FILES if report else (RESULTS_FILE, TABLE_FILE))
    store = folder.store(study.sources) if folder else None
    with notebook_progress(study.name) as in_a_notebook:
        tree = ResultsTree.of(execute(plan, store, workers, client, progress or in_a_notebook))
    if folder:
        saved = to_bytes(tree)
        folder.publish({RESULTS_FILE: saved, TABLE_FILE: table_file(tree)})
    if on_results:
        on_results(tree)
    if folder and report:
        folder.publish({REPORT_FILE: report_file(tree, folder)}, beside=saved)
    return tree

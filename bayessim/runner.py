"""From a config or a `Study` to results on disk."""

import os
from collections.abc import Callable
from typing import Any

import xarray as xr

from bayessim.config import load_study
from bayessim.core.checks import whole_number
from bayessim.core.limits import check_limit
from bayessim.report.page import Report
from bayessim.report.rows import csv_text, tidy_rows
from bayessim.study.design import Study
from bayessim.study.execution.execute import execute
from bayessim.study.plan import Plan
from bayessim.study.results.folder import REPORT_FILE, TABLE_FILE, Folder
from bayessim.study.results.netcdf import RESULTS_FILE, to_bytes

FILES = (RESULTS_FILE, TABLE_FILE, REPORT_FILE)


def run(
    study: Study | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    client: Any = None,
    report: bool = True,
    progress: Callable[[float], object] = lambda share: None,
    on_results: Callable[[xr.DataTree], object] = lambda tree: None,
) -> xr.DataTree:
    """Run a `Study` or a config file, and give the results as an `xarray.DataTree`.

    `out` is a folder for `results.nc`, `table.csv` and `report.html`; finished tasks are kept
    there too, so a run that was stopped or widened does only what is new. By default long work
    uses every core; `workers` sets the number, and `client` is a Dask client or the address of a
    scheduler. None of them changes a number. `progress` is called with the share done, and
    `on_results` with the results, before the report is drawn.

    >>> tree = run("configs/two_normals.yaml")
    >>> tree["oracle/value"].sel(quantity="bayes_error", by="analytic").round(7).item()
    0.1387485
    """
    if workers is not None:
        check_limit("workers", workers := whole_number(workers, "workers"))
    if isinstance(study, str | os.PathLike):
        study = load_study(study)
    plan = Plan(study if isinstance(study, Study) else Study(study), report)
    names = FILES if report else FILES[:2]
    folder = None if out is None else Folder(out, names)
    store = folder.store(plan.study.sources) if folder else None
    tree = execute(plan, store, workers, client, progress)
    if folder:
        saved, table = to_bytes(tree), csv_text(tidy_rows(tree)).encode()
        folder.publish({RESULTS_FILE: saved, TABLE_FILE: table})
    on_results(tree)
    if folder and report:
        folder.publish({REPORT_FILE: Report(tree).html.encode()}, beside=saved)
    return tree

"""A run's results, which a notebook displays as sentences and tables."""

import os
from typing import Self

import xarray as xr

from bayessim.report.answer import answer
from bayessim.report.cells import cells_of
from bayessim.report.rendering import render
from bayessim.report.tables import stacked
from bayessim.report.verdict import verdict
from bayessim.study.results.netcdf import read_tree

_TABLES = ("posterior", "oracle", "classifiers", "measures", "estimators", "rules", "sample_size")
_MOST_ROWS = 40


class ResultsTree(xr.DataTree):
    """A `DataTree` in every way, but for how the whole of a run is displayed.

    xarray gives this class to its groups and selections too, and those are displayed as usual.
    """

    __slots__ = ("_is_whole",)

    @classmethod
    def of(cls, tree: xr.DataTree) -> Self:
        """It takes the groups away from `tree`, which saves copying them."""
        whole = cls(tree.to_dataset())
        whole.children = dict(tree.children)  # type: ignore[arg-type]
        whole._is_whole = True
        return whole

    def _repr_html_(self) -> str:
        groups = super()._repr_html_()
        if not getattr(self, "_is_whole", False):
            return groups
        cells = cells_of(self)
        tables = [stacked(name, cells) for name in _TABLES]
        return render(
            "notebook.html",
            answer=answer(cells, verdict(self)),
            tables=[table for table in tables if table.rows],
            most_rows=_MOST_ROWS,
            groups=groups,
        )


def load_results(path: str | os.PathLike[str]) -> xr.DataTree:
    """The saved results of a run, read fully into memory.

    Parameters
    ----------
    path : path
        The folder that the run wrote, or its `results.nc`.

    Returns
    -------
    xarray.DataTree
        As `run` gave it.

    Examples
    --------
    >>> import bayessim as bs
    >>> results = bs.run("configs/mammogram.yaml", out="results/mammogram", report=False)
    >>> bs.load_results("results/mammogram").identical(results)
    True
    """
    return ResultsTree.of(read_tree(path))

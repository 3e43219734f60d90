"""A run as one self-contained HTML page."""

import os
from collections.abc import Mapping
from functools import cached_property
from html import escape

import xarray as xr

from bayessim.core import InputError
from bayessim.report import methods
from bayessim.report.answer import answer
from bayessim.report.cells import CellResults, cells_of
from bayessim.report.exports import Table
from bayessim.report.rendering import render
from bayessim.report.tables import TablesByName
from bayessim.report.terminal import screen
from bayessim.report.verdict import verdict
from bayessim.study.results.netcdf import read_tree


class Report:
    """The results of a run as a page and as tables. A notebook displays the page.

    Parameters
    ----------
    results : xarray.DataTree or path
        What `run` gives, or the folder that it wrote.

    Examples
    --------
    >>> import bayessim as bs
    >>> report = bs.Report(bs.run("configs/mammogram.yaml"))
    >>> print(report.tables["problem"].to_csv(), end="")
    true class,prior,cancer,healthy
    cancer,0.014,0,1
    healthy,0.986,1,0
    """

    def __init__(self, results: xr.DataTree | str | os.PathLike[str]) -> None:
        tree = read_tree(results) if isinstance(results, str | os.PathLike) else results
        if not isinstance(tree, xr.DataTree) or "format_version" not in tree.attrs:
            raise InputError("Expected the results of run(), or the folder that it wrote.")
        self.tree = tree

    @cached_property
    def _cells(self) -> list[CellResults]:
        return cells_of(self.tree)

    @cached_property
    def tables(self) -> Mapping[str, Table]:
        """By name, each over every cell. A table has `to_csv`, `to_markdown` and `to_latex`."""
        return TablesByName(self._cells)

    @cached_property
    def html(self) -> str:
        """The page, which needs no other file."""
        return self.html_with_links({})

    def html_with_links(self, links: Mapping[str, str]) -> str:
        """The page, with links to other files in its list of contents.

        Parameters
        ----------
        links : mapping of str to str
            The address that each piece of text leads to.

        Returns
        -------
        str
        """
        from bayessim.report.sections import sections  # loads Matplotlib

        tree, cells = self.tree, self._cells
        return render(
            "report.html",
            name=tree.attrs["name"],
            description=tree.attrs["description"],
            answer=answer(cells, verdict(tree)),
            links=links,
            sections=sections(tree, cells),
            account=methods.account(tree, cells),
            config=methods.config_text(tree),
        )

    def __repr__(self) -> str:
        return screen(self.tree)

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style stays out of the notebook's."""
        # Without a base of its own, a link within the page would load the notebook's address.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        look = "width: 100%; height: 800px; border: 0"
        return f'<iframe sandbox style="{look}" srcdoc="{escape(page)}"></iframe>'

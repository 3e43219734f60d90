"""A run as one self-contained HTML page, and the index of several."""

import os
from collections.abc import Mapping
from functools import cached_property
from html import escape
from typing import Any

import xarray as xr

from bayessim.core import InputError
from bayessim.report import methods
from bayessim.report.answer import answer, oracle_row, ranking
from bayessim.report.exports import Table
from bayessim.report.rows import Cells, cell_rows
from bayessim.report.tables import FINDINGS, tables
from bayessim.report.terminal import screen
from bayessim.report.text import with_error
from bayessim.report.verdict import verdict
from bayessim.study.results.folder import REPORT_FILE
from bayessim.study.results.layout import cells
from bayessim.study.results.netcdf import load_results
from bayessim.study.sweep import cell_name


class Report:
    """The results of `run`, or a saved folder, as `html` and `tables`. Notebooks show the page.

    >>> import bayessim as bs
    >>> report = bs.Report(bs.run("configs/mammogram.yaml"))
    >>> print(report.tables["problem"].to_csv(), end="")
    true class,prior,cancer,healthy
    cancer,0.014,0,1
    healthy,0.986,1,0
    """

    def __init__(self, results: xr.DataTree | str | os.PathLike[str]) -> None:
        tree = load_results(results) if isinstance(results, str | os.PathLike) else results
        if not isinstance(tree, xr.DataTree) or "format_version" not in tree.attrs:
            raise InputError("Expected the results of run(), or the folder that it wrote.")
        self.tree = tree

    @cached_property
    def _cells(self) -> Cells:
        return [(values, groups, list(cell_rows(groups))) for values, groups in cells(self.tree)]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """By name. Each has `to_csv`, `to_markdown` and `to_latex`."""
        return tables(self._cells)

    @cached_property
    def html(self) -> str:
        from bayessim.report import figures  # loads Matplotlib

        tree, found = self.tree, self._cells
        values, groups, _ = found[0]
        return _render(
            "report.html",
            name=tree.attrs["name"],
            description=tree.attrs["description"],
            answer=answer(tree, found),
            sound=verdict(tree).agrees
            and all(g["fit"]["passed"] for _, g, _ in found if "fit" in g),
            where=cell_name(values),
            figures={
                "sweep": list(figures.of_sweep(tree, found)),
                "problem": list(figures.of_problem(found)),
                "classifiers": list(figures.of_classifiers(found)),
                "findings": list(figures.of_findings(groups)),
                "draws": list(figures.of_draws(groups)),
            },
            tables=self.tables,
            findings=FINDINGS,
            notes=figures.undrawn_findings(groups),
            account=methods.account(tree, found),
            config=methods.config_text(tree),
        )

    def __repr__(self) -> str:
        return screen(self.tree)

    def _repr_html_(self) -> str:
        """In a frame, so that the page's style stays out of the notebook's."""
        look = "width: 100%; height: 800px; border: 0"
        return f'<iframe sandbox style="{look}" srcdoc="{escape(self.html)}"></iframe>'


def index_page(trees: Mapping[str, xr.DataTree]) -> str:
    """Links to the report in each named folder, with its main numbers."""
    entries = []
    for folder, tree in trees.items():
        values, groups = next(cells(tree))
        rows = list(cell_rows(groups))
        error, ranked = oracle_row(rows, "bayes_error"), ranking(rows)
        facts = {
            "At": cell_name(values),
            "Bayes error": error and f"{with_error(error)} ({error['method']})",
            "Least cost": with_error(oracle_row(rows, "ecm")),
            "Best classifier": ranked and ranked[0]["rule"],
        }
        if "fit" in groups:
            facts["Fit to data"] = groups["fit"]["message"].item()
        entry = {"folder": folder, "facts": facts, "verdict": verdict(tree)}
        entries.append(entry | {"description": tree.attrs["description"]})
    return _render("index.html", name="Experiments", entries=entries, file=REPORT_FILE)


def _render(template: str, **fields: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    pages = Environment(
        loader=PackageLoader("bayessim.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template(template).render(fields)

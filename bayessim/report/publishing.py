"""The files that a run leaves in its folder."""

import xarray as xr

from bayessim.report.page import Report
from bayessim.report.rows import csv_text, tidy_rows
from bayessim.study.results.folder import INDEX_FILE, TABLE_FILE, Folder


def table_file(tree: xr.DataTree) -> bytes:
    return csv_text(tidy_rows(tree)).encode()


def report_file(tree: xr.DataTree, folder: Folder) -> bytes:
    """The page, with links to the table beside it and to an index in the folder above."""
    links = {f"Every number: {TABLE_FILE}": TABLE_FILE}
    if folder.has_index_above:
        links["Index of all experiments"] = f"../{INDEX_FILE}"
    return Report(tree).html_with_links(links).encode()

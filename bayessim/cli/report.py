"""`bayessim report`."""

from bayessim.cli import options


def report(results: options.Results) -> None:
    """Rebuild report.html from saved results, with no recomputation."""
    from bayessim.report.publishing import report_file, table_file
    from bayessim.study.results.folder import REPORT_FILE, TABLE_FILE, Folder
    from bayessim.study.results.netcdf import read_tree

    tree = read_tree(results)
    folder = Folder(results if results.is_dir() else results.parent, [REPORT_FILE])
    contents = {REPORT_FILE: report_file(tree, folder)}
    if not (folder.path / TABLE_FILE).exists():  # the page links to it
        contents[TABLE_FILE] = table_file(tree)
    folder.publish(contents)
    print(folder.path / REPORT_FILE)

"""`bayessim report`."""

from bayessim.cli import options


def report(folder: options.Results) -> None:
    """Rebuild report.html from saved results, with no recomputation."""
    from bayessim.report.page import Report
    from bayessim.study.results.folder import REPORT_FILE, Folder

    saved = Report(folder)
    home = folder if folder.is_dir() else folder.parent
    Folder(home, [REPORT_FILE]).publish({REPORT_FILE: saved.html.encode()})
    print(home / REPORT_FILE)

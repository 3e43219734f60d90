"""`bayessim experiments`."""

from pathlib import Path
from typing import Annotated

import typer

from bayessim.cli import options
from bayessim.cli.output import FAILED, say, working


def experiments(
    folder: Annotated[Path, typer.Argument(help="A folder of configs.")],
    out: Annotated[Path, typer.Option(help="Gets a folder for each config.")] = Path("results"),
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    report: options.Report = True,
) -> None:
    """Run every config in a folder, and end with one table of analytic against simulated values."""
    from bayessim import runner
    from bayessim.config import load_study
    from bayessim.report.index import index_page
    from bayessim.report.terminal import comparison
    from bayessim.report.verdict import verdict
    from bayessim.study.results.folder import INDEX_FILE, Folder

    with working("Checking"):
        studies = {name: load_study(path) for name, path in _configs(folder).items()}
    home = Folder(out, [INDEX_FILE] if report else [])
    if report and not (out / INDEX_FILE).exists():
        home.publish({INDEX_FILE: index_page({}).encode()})  # a report links to one that exists
    trees = {}
    for number, (name, study) in enumerate(studies.items(), start=1):
        say(f"{number}/{len(studies)} {name}")
        with working(name) as progress:
            trees[name] = runner.run(
                study,
                out / name,
                workers=workers,
                client=scheduler,
                report=report,
                progress=progress,
            )
    say(f"Results in {out}\n")
    print(comparison(trees), flush=True)
    if report:
        home.publish({INDEX_FILE: index_page(trees).encode()})
        say(f"\nReports: {out / INDEX_FILE}")
    if not all(verdict(tree).agrees for tree in trees.values()):
        raise typer.Exit(FAILED)


def _configs(folder: Path) -> dict[str, Path]:
    from bayessim.classification import is_config
    from bayessim.core import InputError
    from bayessim.core.checks import distinct_names

    paths = sorted(path for path in folder.glob("[!.]*") if is_config(path))
    if not paths:
        raise InputError(f"{folder} holds no configs; give a folder of YAML or JSON files.")
    return dict(zip(distinct_names((path.stem for path in paths), "configs"), paths, strict=True))

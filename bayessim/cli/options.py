"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Config = Annotated[Path, typer.Argument(help="A YAML or JSON config.")]
Results = Annotated[Path, typer.Argument(help="A results folder, or its results.nc.")]
Json = Annotated[bool, typer.Option("--json", help="Print the tidy rows as JSON.")]
Report = Annotated[bool, typer.Option(help="Draw report.html.")]
Workers = Annotated[
    int | None, typer.Option(help="Local processes.", show_default="every core, when faster")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask scheduler there.")
]

"""`bayessim sample`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayessim.cli import options
from bayessim.cli.output import say, working

if TYPE_CHECKING:
    from bayessim.core import Problem
    from bayessim.study.design import Study


def sample(
    config: options.Config,
    rows: Annotated[int, typer.Option("--rows", "-n", help="How many cases.")] = 1000,
    out: Annotated[
        Path | None, typer.Option(help="A new CSV file.", show_default="standard output")
    ] = None,
    seed: Annotated[int | None, typer.Option(show_default="the config's")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="A value for a $name.")
    ] = None,
    bayes_error: Annotated[
        float | None, typer.Option(help="Solve for the $name left unset to get this Bayes error.")
    ] = None,
    between: Annotated[
        tuple[float, float] | None,
        typer.Option(help="Where to look for it.", show_default="the range of its sweep"),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out.")] = False,
) -> None:
    """Write cases with their labels, true posteriors and Bayes actions, as CSV."""
    import bayessim as bs
    from bayessim.report.exports import frame_csv
    from bayessim.study.results import files

    if out and (out.is_dir() or not out.parent.is_dir()):
        raise bs.InputError(f"Cannot write to {out}; name a file in a folder that exists.")
    if out and out.exists() and not overwrite:
        raise bs.InputError(f"{out} exists; choose another name, or add --overwrite.")
    if between and bayes_error is None:
        raise bs.InputError("--between goes with --bayes-error; add that, or leave it out.")
    with working(config.stem):
        study = bs.load_study(config)
        rng = study.cells[0].seed if seed is None else seed
        values = dict(map(_setting, settings or ()))
        if bayes_error is not None:
            values |= _solved(study, values, bayes_error, between, rng)
        problem = study.problem_at(values)
        content = frame_csv(bs.analysis.benchmark_data(problem, rows, rng))
        difficulty = _difficulty(problem, rng)
    if out:
        files.replace({out: content})
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    say(f"{rows:,} cases{f' in {out}' if out else ''}. {difficulty}")


def _setting(setting: str) -> tuple[str, Any]:
    from ruamel.yaml import YAML, YAMLError

    from bayessim.core import InputError

    name, _, value = setting.partition("=")
    try:
        if value:
            return name.strip().removeprefix("$"), YAML(typ="safe", pure=True).load(value)
    except YAMLError:
        pass
    raise InputError(f"--set is {setting!r}; write it as NAME=VALUE, with a YAML value.")


def _solved(
    study: "Study", values: dict[str, Any], target: float, between: Any, rng: int
) -> dict[str, float]:
    import bayessim as bs
    from bayessim.study.sweep import axes_taken

    unset = [axis for axis in axes_taken(study.problem, study.sweep) if axis not in values]
    free = [axis for axis in unset if len(study.sweep[axis]) > 1] or unset
    if len(free) != 1:
        remedy = "give all but one with --set" if free else "write $name in place of a value"
        raise bs.InputError(f"--bayes-error solves for one $name, and there are {free}; {remedy}.")
    (name,), tried = free, study.axes[free[0]]
    found = bs.analysis.solve(
        lambda value: study.problem_at(values | {name: value}),
        target,
        between or (min(tried), max(tried)),
        rng=rng,
    )
    say(f"{name} = {found.parameter}")
    return {name: found.parameter.value}


def _difficulty(problem: "Problem", rng: int) -> str:
    import bayessim as bs

    return f"Bayes error {bs.bayes_error(problem, rng=rng)}."

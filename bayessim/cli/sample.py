"""`bayessim sample`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayessim.cli import options
from bayessim.cli.output import say, working

if TYPE_CHECKING:
    from bayessim.core import Problem
    from bayessim.study.design import Study

_VALUES_A_BLOCK = 2**21
_FEWEST_ROWS_A_BLOCK = 100


def sample(
    config: options.Config,
    rows: Annotated[
        float, typer.Option("--rows", "-n", metavar="N", help="How many cases, such as 1e6.")
    ] = 1000,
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
    from bayessim.core.checks import whole_number
    from bayessim.core.limits import check_limit
    from bayessim.study.results import files

    count = whole_number(rows, "--rows", least=0)
    if out and (out.is_dir() or not out.parent.is_dir()):
        raise bs.InputError(f"Cannot write to {out}; name a file in a folder that exists.")
    if out and out.exists() and not overwrite:
        raise bs.InputError(f"{out} exists; choose another name, or add --overwrite.")
    if between and bayes_error is None:
        raise bs.InputError("--between goes with --bayes-error; add that, or leave it out.")
    stdout = sys.stdout.buffer
    with working(config.stem) as progress:
        study = bs.load_study(config)
        root_seed = study.cells[0].seed if seed is None else seed
        values = dict(map(_setting, settings or ()))
        if bayes_error is not None:
            values |= _solved(study, values, bayes_error, between, root_seed)
        problem = study.problem_at(values)
        check_limit("sampled values", count * len(problem.population.columns))
        difficulty = bs.bayes_error(problem, rng=root_seed)
        blocks = _csv_blocks(problem, count, root_seed, progress)
        if out:
            files.replace({out: blocks})
        else:
            stdout.writelines(blocks)
            stdout.flush()
    place = f" in {out}" if out else ""
    say(f"{count:,} cases{place}. Bayes error {difficulty}.")


def _csv_blocks(
    problem: "Problem", count: int, seed: int, progress: Callable[[float], object]
) -> Iterator[bytes]:
    """A block of rows at a time, so that memory does not grow with the file."""
    from bayessim.analysis import benchmark_data
    from bayessim.core.checks import generator
    from bayessim.report.spreadsheets import frame_csv

    rng, width = generator(seed), len(problem.population.columns) + len(problem.classes)
    block = max(_VALUES_A_BLOCK // width, _FEWEST_ROWS_A_BLOCK)
    for start in range(0, max(count, 1), block):
        size = min(block, count - start)
        yield frame_csv(benchmark_data(problem, size, rng), header=start == 0)
        progress((start + size) / max(count, 1))


def _setting(setting: str) -> tuple[str, Any]:
    from ruamel.yaml import YAML, YAMLError

    from bayessim.core import InputError

    name, _, value = setting.partition("=")
    if value:
        with suppress(YAMLError):
            return name.strip().removeprefix("$"), YAML(typ="safe", pure=True).load(value)
    raise InputError(f"--set is {setting!r}; write it as NAME=VALUE, with a YAML value.")


def _solved(
    study: "Study",
    values: dict[str, Any],
    target: float,
    between: tuple[float, float] | None,
    seed: int,
) -> dict[str, float]:
    """The value of the one axis left unset that gives the `target` Bayes error."""
    import bayessim as bs
    from bayessim.study.sweep import axes_taken

    unset = [axis for axis in axes_taken(study.problem, study.sweep) if axis not in values]
    free = [axis for axis in unset if len(study.sweep[axis]) > 1] or unset
    if len(free) != 1:
        remedy = "give all but one with --set" if free else "write $name in place of a value"
        raise bs.InputError(f"--bayes-error solves for one $name, and there are {free}; {remedy}.")
    name = free[0]
    found = bs.analysis.solve(
        lambda value: study.problem_at(values | {name: value}),
        target,
        between or (min(study.axes[name]), max(study.axes[name])),
        rng=seed,
    )
    say(f"{name} = {found.parameter}")
    return {name: found.parameter.value}

"""What a study would do, before it runs."""

from bayessim.core.text import labelled
from bayessim.report.terminal import described
from bayessim.study.design import Cell, Study
from bayessim.study.results.oracle import description
from bayessim.study.sweep import cell_name


def outline(study: Study) -> str:
    cell, axes = study.cells[0], study.axes
    problem = description(cell.problem)
    grid = " × ".join(f"{axis} ({len(values):,} values)" for axis, values in axes.items())
    lines = {
        "Sweep": grid
        and f"{grid}: {len(study.cells):,} cells. The first is {cell_name(cell.values)}.",
        **described(problem),
        "Simulation": problem["note"].item() or _simulation(cell),
        "Classifiers": ", ".join(cell.classifiers),
        "Training": _training(study),
        "Seed": str(cell.seed),
    }
    return "\n".join(line for label, words in lines.items() for line in labelled(label, words))


def _training(study: Study) -> str:
    if not study.cells[0].classifiers:
        return ""
    training = study.cells[0].training
    sizes, fits = ", ".join(map(str, training.sizes)), sum(cell.fits for cell in study.cells)
    return f"{training.replications:,} replications at n = {sizes}: {fits:,} fits in all"


def _simulation(cell: Cell) -> str:
    draws, tolerance = cell.simulation.draws, cell.simulation.tolerance
    counted = cell.simulation.counted(cell.problem)[0]
    if tolerance:
        return f"to a standard error of {tolerance:g}; count on at most {counted:,} draws"
    effort = f"on {draws:,}" if draws else "to a relative error of 0.1%"
    return f"count on {counted:,} draws, simulate {effort}"

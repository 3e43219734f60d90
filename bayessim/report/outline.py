"""What a study would do, before it runs."""

from bayessim.core.text import labelled
from bayessim.report.cells import CellResults
from bayessim.study.design import Cell, Study
from bayessim.study.results.oracle import description
from bayessim.study.results.population_words import training_design
from bayessim.study.sweep import cell_name


def outline(study: Study) -> str:
    first = study.cells[0]
    described = CellResults({}, {"problem": description(first.problem)})
    entries = {
        "Sweep": _sweep(study),
        **described.description,
        "Simulation": described.note or _simulation(first),
        "Classifiers": ", ".join(first.classifiers),
        "Training": _training(study),
        "Trained on": training_design(first.training) if first.classifiers else "",
        "Seed": str(first.seed),
    }
    return "\n".join(line for label, words in entries.items() for line in labelled(label, words))


def _sweep(study: Study) -> str:
    if not study.axes:
        return ""
    grid = " × ".join(f"{axis} ({len(values):,} values)" for axis, values in study.axes.items())
    return f"{grid}: {len(study.cells):,} cells. The first is {cell_name(study.cells[0].values)}."


def _training(study: Study) -> str:
    if not study.cells[0].classifiers:
        return ""
    training = study.cells[0].training
    sizes, fits = ", ".join(map(str, training.sizes)), sum(cell.fits for cell in study.cells)
    return f"{training.replications:,} replications at n = {sizes}: {fits:,} fits in all"


def _simulation(cell: Cell) -> str:
    draws, tolerance = cell.simulation.draws, cell.simulation.tolerance
    counted, _ = cell.simulation.counted(cell.problem)
    if tolerance:
        return f"to a standard error of {tolerance:g}; count on at most {counted:,} draws"
    effort = f"on {draws:,}" if draws else "to a relative error of 0.1%"
    return f"count on {counted:,} draws, simulate {effort}"

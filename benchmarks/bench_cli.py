"""Whole processes: the command line beside the imports that it cannot avoid."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ruamel.yaml import YAML

from benchmarks.measure import print_table, seconds

CONFIG = Path(__file__).parents[1] / "configs/two_normals.yaml"
BAYESSIM = (sys.executable, "-m", "bayessim")


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(command, clock=children_cpu, repeats=5):
    """`command` is called with a new, empty folder each time."""

    def once():
        with tempfile.TemporaryDirectory() as fresh:
            subprocess.run(command(fresh), check=True, capture_output=True)

    return seconds(once, repeats, clock)


def start_up(folder):
    config = YAML().load(CONFIG)
    del config["classifiers"], config["training"]
    YAML().dump(config, bare := folder / "bare.yaml")
    run = (*BAYESSIM, "run", bare, "--no-report", "--out")
    commands = {
        'python -c "import pymc, arviz"': lambda _: (sys.executable, "-c", "import pymc, arviz"),
        "run, two normals, no classifiers or report, new folder": lambda new: (*run, new),
        "the same, into its earlier folder": lambda _: (*run, folder / "kept"),
        "summary": lambda _: (*BAYESSIM, "summary", folder / "kept"),
        "--help": lambda _: (*BAYESSIM, "--help"),
    }
    times = [timed(command) for command in commands.values()]
    rows = [(name, took, took / times[0]) for name, took in zip(commands, times, strict=True)]
    print_table("Command line", ["command", "CPU seconds", "times the import"], rows)


def cores(folder):
    config = YAML().load(CONFIG)
    config["training"] = {"sizes": [100, 500], "replications": 25_000}
    YAML().dump(config, long := folder / "long.yaml")
    run = (*BAYESSIM, "run", long, "--no-report")
    times = {
        name: timed(lambda new, given=given: (*run, *given, "--out", new), time.perf_counter, 1)
        for name, given in {"--workers 1": ("--workers", "1"), "default": ()}.items()
    }
    rows = [(name, took, times["--workers 1"] / took) for name, took in times.items()]
    print_table("Five classifiers, 250,000 fits", ["workers", "seconds", "speed-up"], rows)


def main():
    with tempfile.TemporaryDirectory() as folder:
        start_up(Path(folder))
        cores(Path(folder))

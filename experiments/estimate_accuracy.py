"""How close `bs.estimate_bayes_error` comes to the truth, and whether other models refute it.

    python experiments/estimate_accuracy.py synthetic|taught|rivals [NAME ...]

- synthetic: tables drawn from populations whose Bayes error is known.
- taught: real features, with labels redrawn from each of three teachers.
- rivals: real tables as they are, beside the cross-validated errors of four default classifiers.

Figures are in percentage points. The tables in `real_tables.UNSEEN` played no part in tuning.
"""

import argparse

import numpy as np
import real_tables
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from synthetic_tables import POPULATIONS

import bayessim as bs

ACCURACY = ["truth", "bias", "RMSE", "coverage", "width"]
SOURCES = {source.name: source for source in [*real_tables.TUNED, *real_tables.UNSEEN]}
RIVALS = {
    "extra trees": ExtraTreesClassifier(random_state=0),
    "boosting": HistGradientBoostingClassifier(random_state=0),
    "SVM": SVC(),
    "kNN": KNeighborsClassifier(),
}


def accuracy(truths, estimates):
    """One row of ACCURACY."""
    errors = np.array([found.value for found in estimates]) - truths
    low, high = np.transpose([found.interval for found in estimates])
    covered = (low <= truths) & (truths <= high)
    rmse = np.sqrt(np.mean(errors**2))
    return [np.mean(truths), errors.mean(), rmse, covered.mean(), np.mean(high - low)]


def synthetic(options):
    show_header(["population", *ACCURACY])
    rows = {}
    for name in options.names or POPULATIONS:
        population = POPULATIONS[name]()
        truth = bs.bayes_error(population, tolerance=2e-4, rng=0).value
        estimates = [
            bs.estimate_bayes_error(*population.sample(options.rows, rng=seed), rng=seed)
            for seed in range(options.replications)
        ]
        rows[name] = accuracy(truth, estimates)
        show(name, rows[name])
    rows.pop("parity", None)
    if rows:
        show("mean, without parity", np.mean(list(rows.values()), axis=0))


def taught(options):
    show_header(["table", *ACCURACY])
    truths, estimates = [], []
    for name in options.names or [source.name for source in real_tables.UNSEEN]:
        for seed, teacher in enumerate(real_tables.TEACHERS):
            rng = np.random.default_rng(seed)
            X, y, posterior = real_tables.taught(
                *real_tables.load(SOURCES[name], rng), teacher, rng
            )
            truths.append(1 - posterior.max(axis=1).mean())
            estimates.append(bs.estimate_bayes_error(X, y, rng=seed))
        teachers = len(real_tables.TEACHERS)
        show(name, accuracy(truths[-teachers:], estimates[-teachers:]))
    show("all", accuracy(truths, estimates))


def rivals(options):
    show_header(["table", "estimate", "from", "to", *RIVALS])
    for name in options.names or SOURCES:
        X, y = real_tables.load(SOURCES[name], np.random.default_rng(0))
        X, y = X[: options.rows], y[: options.rows]
        found, numbers = bs.estimate_bayes_error(X, y, rng=0), real_tables.as_numbers(X)
        errors = [1 - cross_val_score(rival, numbers, y).mean() for rival in RIVALS.values()]
        refuted = ", REFUTED" if found.interval[0] > min(errors) else ""
        show(name + refuted, [found.value, *found.interval, *errors])


def show_header(names):
    print(f"| {' | '.join(names)} |\n" + "|---" * len(names) + "|")


def show(name, shares):
    print(f"| {name} | {' | '.join(f'{100 * share:.2f}' for share in shares)} |", flush=True)


def main():
    studies = {study.__name__: study for study in (synthetic, taught, rivals)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", choices=studies)
    parser.add_argument("names", nargs="*", help="populations, or tables such as DAAG/spam7")
    parser.add_argument("--rows", type=int, default=2000, help="for synthetic and rivals")
    parser.add_argument("--replications", type=int, default=15, help="for synthetic")
    options = parser.parse_intermixed_args()
    studies[options.study](options)


if __name__ == "__main__":
    main()

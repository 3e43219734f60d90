"""Classifier studies through `bs.run`, against a scikit-learn fit-and-predict loop."""

import tracemalloc

import numpy as np
import pymc as pm
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import bayessim as bs
from benchmarks import prediction_studies
from benchmarks.measure import print_table, seconds

TEST_POINTS = 100_000
PAIRS = {
    "LDA": (bs.LDA(), LinearDiscriminantAnalysis()),
    "QDA": (bs.QDA(), QuadraticDiscriminantAnalysis()),
    "naive Bayes": (bs.NaiveBayes(), GaussianNB()),
    "logistic": (bs.Logistic(), LogisticRegression(alpha=0)),
    "kNN": (bs.KNN(), KNeighborsClassifier()),
}
GAUSSIAN = ["LDA", "QDA", "naive Bayes"]


def gaussians(classes, width):
    rng = np.random.default_rng(width)
    roots = rng.normal(size=(classes, width, 4 * width)) / np.sqrt(4 * width)
    means = rng.normal(size=(classes, width)) * np.sqrt(2 / width)
    return problem_of(pm.MvNormal.dist(m, r @ r.T) for m, r in zip(means, roots, strict=True))


def problem_of(distributions):
    return bs.Problem(bs.from_distributions(dict(enumerate(distributions))))


def study(problem, names, n, replications, seed=0):
    classifiers = {name: PAIRS[name][0] for name in names}
    return bs.Study(problem, classifiers, bs.Training([n], replications), seed=seed)


def ours(problem, names, n, replications):
    """Seconds a replication, of a whole run and of one more, and the largest scoring error."""
    classifiers = {name: PAIRS[name][0] for name in names}
    training = {"sizes": [n], "replications": replications}
    whole, marginal = prediction_studies.run_seconds(problem, classifiers, training)
    tree = bs.run(study(problem, names, n, 20), workers=1)
    return whole, marginal, float(tree["classifiers"]["scoring_error"].mean("draw").max())


def loop(problem, names, n, replications):
    """The same for the loop. Its training sets and its one test set are drawn off the clock."""
    rng = np.random.default_rng(0)
    test, truth = problem.population.draw(TEST_POINTS, rng)
    sets, errors = [problem.population.draw(n, rng) for _ in range(replications)], []

    def work():
        for X, y in sets:
            fitted = (clone(PAIRS[name][1]).fit(X, y) for name in names)
            errors.append([np.mean(each.predict(test) != truth) for each in fitted])

    elapsed, error = seconds(work), np.mean(errors, axis=0)
    return elapsed / replications, float(np.sqrt(error * (1 - error) / TEST_POINTS).max())


def compare(label, problem, names, n, replications, loops):
    fast, marginal, our_error = ours(problem, names, n, replications)
    slow, error = loop(problem, names, n, loops)
    return label, n, fast * 1e3, slow * 1e3, slow / fast, slow / marginal, our_error, error


def gaussian_rows():
    for width, n in [(1, 100), (2, 100), (5, 100), (10, 200), (20, 500)]:
        problem, replications = gaussians(2, width), 30_000 if width < 10 else 6_000
        yield compare(f"all three, d = {width}", problem, GAUSSIAN, n, replications, 5)
        for name in GAUSSIAN if width in (2, 10) else ():
            yield compare(f"{name}, d = {width}", problem, [name], n, replications, 10)


def five_rows():
    students = (pm.MvStudentT.dist(4, mu=np.full(4, m), scale=np.eye(4)) for m in (0, 1))
    cases = [
        ("two Gaussians, d = 1", gaussians(2, 1), 100),
        ("two Gaussians, d = 2", gaussians(2, 2), 100),
        ("two Gaussians, d = 10", gaussians(2, 10), 200),
        ("two Gaussians, d = 20", gaussians(2, 20), 500),
        ("three Gaussians, d = 2", gaussians(3, 2), 100),
        ("three Gaussians, d = 5", gaussians(3, 5), 100),
        ("three Gaussians, d = 5", gaussians(3, 5), 500),
        ("gamma, d = 1", problem_of(pm.Gamma.dist(shape, 1) for shape in (2, 5)), 100),
        ("gamma, d = 2", problem_of(pm.Gamma.dist([a, a + 1], 1) for a in (2, 4)), 100),
        ("Student's t, d = 4", problem_of(students), 100),
    ]
    return (
        compare(label, problem, list(PAIRS), n, 1000 if n == 100 else 200, 1)
        for label, problem, n in cases
    )


def growth_rows():
    problem = gaussians(2, 2)
    for replications in (10_000, 100_000):
        design = study(problem, ["LDA"], 100, replications)
        elapsed = seconds(lambda design=design: bs.run(design, workers=1), repeats=1)
        tracemalloc.start()
        bs.run(design, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield f"{replications:,}", elapsed, peak / 2**20


def main():
    prediction_studies.main()
    ratios = ["ratio", "ratio for one more"]
    header = ["problem", "n", "ours, ms", "loop, ms", *ratios, "our error", "loop's error"]
    print_table("LDA, QDA and naive Bayes on two Gaussians, a replication", header, gaussian_rows())
    print_table("Five classifiers, a replication", header, five_rows())
    print_table("LDA, d = 2, n = 100", ["replications", "seconds", "peak MiB"], growth_rows())

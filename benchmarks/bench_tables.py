"""Classifiers fitted to one large table, the table reader beside pandas, and `classify`."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import bayessim as bs
from benchmarks.bench_cli import BAYESSIM, timed
from benchmarks.measure import print_table, seconds

ROWS = 10**6
PENGUINS = Path(__file__).parents[1] / "experiments/data/penguins.csv"


def cases(rows, width, classes=3):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    return rng.standard_normal((rows, width)) + y[:, None] / 2, y


def tables():
    """A name, our model, the peer, and the data."""
    for width, classes in ((2, 2), (10, 3), (20, 10)):
        name = f"{width} numeric columns, {classes} classes"
        yield name, bs.NaiveBayes(), GaussianNB(), *cases(ROWS, width, classes)
    X, y = cases(ROWS, 10)
    yield "10 numeric columns, DataFrame", bs.NaiveBayes(), GaussianNB(), pd.DataFrame(X), y
    codes = np.digitize(X, [-1, 0, 1, 2])
    yield (
        "10 integer-coded columns",
        bs.NaiveBayes(categorical=range(10)),
        CategoricalNB(),
        codes,
        y,
    )
    text = pd.DataFrame(np.array(["none", "low", "some", "high", "full"])[codes])
    encoded = make_pipeline(OrdinalEncoder(), CategoricalNB())
    yield "10 text columns", bs.NaiveBayes(), encoded, text, y


def fit_and_predict(model, X, y):
    return model.fit(X, y).predict(X)


def naive_bayes():
    for name, *models, X, y in tables():
        ours, theirs = (seconds(partial(fit_and_predict, model, X, y), 2) for model in models)
        yield name, ours, theirs, theirs / ours


def files():
    """A name and a clean table."""
    for rows, width in ((200_000, 10), (20_000, 10), (200, 2000)):
        X, y = cases(rows, width)
        table = pd.DataFrame(X.round(4)).add_prefix("x").assign(y=np.array(list("abc"))[y])
        yield f"{rows:,} × {width:,} numbers", table
    X, y = cases(200_000, 8)
    table = pd.DataFrame(X.round(4)).add_prefix("x").mask(X > 2)
    yield "200,000 × 8 numbers with gaps", table
    names = [f"Smith, no. {row}" for row in range(len(y))]
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(y)) % 900, "D")
    yield "the same, with names and dates", table.assign(name=names, day=days)
    shuffled = np.random.default_rng(0).permutation(names)
    yield "200,000 shuffled names and a number", table[["x0"]].assign(name=shuffled)
    words = np.array(["none", "low", "some", "high", "full"])[np.digitize(X, [-1, 0, 1, 2])]
    yield "200,000 × 8 words", pd.DataFrame(words).add_prefix("x")
    yield "1,600 × 1,000 words", pd.DataFrame(words.reshape(-1, 1000)).add_prefix("x")


def reading(folder):
    path = folder / "table.csv"
    for name, table in files():
        table.to_csv(path, index=False)
        ours, theirs = (seconds(partial(read, path)) for read in (bs.read_table, pd.read_csv))
        yield name, ours, theirs, ours / theirs


def classifying(folder):
    """Whole processes, as `bayessim classify --cases` is used."""
    penguins = pd.read_csv(PENGUINS).drop(columns="species")
    path = folder / "cases.csv"
    command = (*BAYESSIM, "classify", PENGUINS, "--label", "species", "--cases", path)
    times = []
    for count in (100, 100_000):
        penguins.sample(count, replace=True, random_state=0).to_csv(path, index=False)
        times.append(timed(lambda _: command, repeats=2))
        yield f"{count:,}", times[-1], times[-1] / times[0]


def choosing_k():
    bs.KNN("cv").fit(*cases(100, 2))  # loads the kernels
    for width in (2, 5, 10, 20):
        fits = (partial(bs.KNN("cv").fit, *cases(rows, width, 2)) for rows in (1000, 10_000))
        small, large = (seconds(fit, 2) for fit in fits)
        yield width, small, large, large / small


def main():
    header = ["table", "bayessim (s)", "scikit-learn (s)", "ratio"]
    print_table("Naive Bayes, fit and predict, a million rows", header, naive_bayes())
    header = ["features", "1,000 rows (s)", "10,000 rows (s)", "ratio"]
    print_table('Fitting kNN with k="cv"', header, choosing_k())
    with tempfile.TemporaryDirectory() as folder:
        header = ["table", "read_table (s)", "pandas (s)", "ratio"]
        print_table("Reading a CSV file", header, reading(Path(folder)))
        print_table("classify --cases", ["cases", "seconds", "ratio"], classifying(Path(folder)))

"""Naive Bayes beside scikit-learn's, the table reader beside pandas, and how `estimate` scales."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import bayessim as bs
from benchmarks.measure import print_table, seconds

ROWS = 10**6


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


def reading():
    with tempfile.TemporaryDirectory() as folder:
        for rows, width in ((200_000, 10), (200, 2000)):
            X, y = cases(rows, width)
            path = Path(folder, "table.csv")
            pd.DataFrame(X.round(4)).assign(y=np.array(list("abc"))[y]).to_csv(path, index=False)
            times = (seconds(partial(read, path), 2) for read in (bs.read_table, pd.read_csv))
            yield f"{rows:,} × {width:,}", *times


def estimating():
    for rows in (2000, 20_000, 100_000):
        taken = seconds(partial(bs.estimate_bayes_error, *cases(rows, 10, 2), rng=0), 1)
        yield f"{rows:,}", taken, 1e6 * taken / rows


def main():
    header = ["table", "bayessim (s)", "scikit-learn (s)", "ratio"]
    print_table("Naive Bayes, fit and predict, a million rows", header, naive_bayes())
    print_table("Reading a CSV file", ["shape", "read_table (s)", "pandas (s)"], reading())
    print_table("estimate_bayes_error, 10 features", ["rows", "seconds", "µs a row"], estimating())

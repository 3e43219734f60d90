"""Regularised discriminant analysis against LDA and QDA, on three classes and 40 training rows.

Settings 1, 2, 3 and 5 of Friedman (1989), Regularized discriminant analysis, JASA 84, 165-175.
`bs.RDA` standardises the features and tunes by the Brier score, so its errors are not the paper's.
A blank means that every fit failed.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayessim as bs

WIDTHS = [6, 10, 20, 40]
# The Bayes error of each setting and number of features, by quadrature.
TRUE = {
    1: [0.09174994, 0.09174994, 0.09174994, 0.09174994],
    2: [0.104786, 0.08978607, 0.06478529, 0.03889472],
    3: [0.03902677, 0.06401642, 0.08327753, 0.09289163],
    5: [0.06598028, 0.01221128, 0.000519451, 2.975566e-06],
}


def moments(setting, width):
    """The means and standard deviations of the three classes."""
    i, axes = np.arange(1, width + 1), np.eye(width)
    zero, rising = np.zeros(width), 9 * (i - 1) / (width - 1) + 1
    if setting == 1:  # equal and spherical
        return [zero, 3 * axes[0], 3 * axes[1]], [1, 1, 1]
    if setting == 2:  # unequal and spherical
        return [zero, 3 * axes[0], 4 * axes[1]], np.sqrt([1, 2, 3])
    if setting == 3:  # equal and ellipsoidal
        mean = 2.5 * rising / np.sqrt(width) * (width - i) / (width / 2 - 1)
        return [zero, mean, (-1.0) ** i * mean], [rising] * 3
    return [zero] * 3, [rising, rising[::-1], np.abs(9 * (i - (width - 1) / 2) / (width - 1))]


def population(setting, width):
    classes = zip("abc", *moments(setting, width), strict=True)
    return bs.from_distributions({name: pm.Normal.dist(mu, sigma) for name, mu, sigma in classes})


def row(setting, width, replications):
    source = population(setting, width)
    training = bs.Training([40], replications, known_priors=True, calibration=False, draws=2**13)
    tree = bs.run(bs.Study(source, ["rda", "lda", "qda"], training, simulation={"draws": 20_000}))
    found = tree["performance"].sel(quantity="tpm", n_train=40)
    best, true = bs.bayes_error(source, rng=0), TRUE[setting][WIDTHS.index(width)]
    columns = {
        "setting": setting,
        "d": width,
        "Bayes error": best.value,
        "error": best.error,
        "true": true,
    }
    for name in ("rda", "lda", "qda"):
        own = found.sel(classifier=name)
        columns |= {name: own["value"].item(), f"{name} error": own["error"].item()}
    return columns | {"qda failed": int(found["failed"].sel(classifier="qda"))}


def table(widths=WIDTHS, replications=50):
    return pd.DataFrame(row(setting, width, replications) for setting in TRUE for width in widths)


if __name__ == "__main__":
    digits = {"Bayes error": "{:.5g}".format, "true": "{:.5g}".format, "error": "{:.0e}".format}
    print(table().to_string(index=False, formatters=digits, float_format="%.3f", na_rep=""))

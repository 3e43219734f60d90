"""No classifier wins everywhere: the mean regret of five, on six problems with two features.

In the manner of James, Witten, Hastie and Tibshirani, An Introduction to Statistical Learning,
section 4.5. The parameters here are our own. "true" is the Bayes error where it has a closed form.
"""

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

import bayessim as bs

CLASSIFIERS = {
    "1-NN": bs.KNN(k=1),
    "kNN": bs.KNN(k="cv"),
    "LDA": bs.LDA(),
    "logistic": bs.Logistic(),
    "naive Bayes": bs.NaiveBayes(),
    "QDA": bs.QDA(),
}


def correlated(rho):
    return np.array([[1, rho], [rho, 1]])


def two(family, first, second, shift=(1, 1)):
    return bs.from_distributions(
        {"a": family(np.zeros(2), first), "b": family(np.array(shift), second)}
    )


def student(mean, scale):
    return pm.MvStudentT.dist(2, mu=mean, scale=scale)


def wavy():
    with pm.Model() as model:
        x = pm.Normal("x", shape=2)
        pm.Bernoulli("y", logit_p=4 * pm.math.sin(2.5 * x[0]) + 3 * x[0] * x[1])
    return bs.from_model(model, label="y", features=["x"])


def scenarios():
    """The population, the training size and the true Bayes error of each."""
    normal, tilted, unit = pm.MvNormal.dist, correlated(-0.5), np.eye(2)
    half_gap = np.sqrt(np.linalg.inv(tilted)[0, 0]) / 2
    return {
        "independent": (two(normal, unit, unit), 40, stats.norm.sf(np.sqrt(2) / 2)),
        "correlated": (two(normal, tilted, tilted, (1, 0)), 40, stats.norm.sf(half_gap)),
        "heavy tails": (two(student, tilted, tilted, (1, 0)), 100, stats.t.sf(half_gap, 2)),
        "opposite correlations": (two(normal, correlated(0.5), tilted, (1, 0)), 100, np.nan),
        "wavy boundary": (wavy(), 200, np.nan),
        "unequal spreads": (two(normal, np.diag([1, 9]), np.diag([9, 1])), 12, np.nan),
    }


def table(replications=300):
    rows = {}
    for name, (population, n, true) in scenarios().items():
        training = bs.Training([n], replications, balanced=True, calibration=False)
        tree = bs.run(bs.Study(population, CLASSIFIERS, training, simulation={"draws": 20_000}))
        regret = tree["performance"].sel(quantity="regret", n_train=n)
        best = bs.bayes_error(population, rng=0)
        rows[name] = {"n": n, "Bayes error": best.value, "error": best.error, "true": true}
        rows[name] |= regret["value"].to_pandas().to_dict()
        rows[name] |= {
            "largest error": regret["error"].max().item(),
            "failed": int(regret["failed"].sum()),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    print(table().to_string(float_format="%.4f", na_rep=""))

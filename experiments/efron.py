"""How much of LDA's efficiency logistic regression keeps when the classes really are normal.

Efron (1975), JASA 70, 892-898. The efficiency is the limit of E[regret of LDA] / E[regret of
logistic regression] for two unit normals whose means are Δ apart.
"""

import numpy as np
import pandas as pd
import pymc as pm

import bayessim as bs

# (1 + Δ²/4) exp(-Δ²/8) E[sech(Δ Z / 2)]
TRUE = {2: 0.899199, 3: 0.641038, 4: 0.342987}


def population(delta, width=4):
    shift = delta / 2 * np.eye(width)[0]
    return bs.from_distributions({"a": pm.Normal.dist(-shift), "b": pm.Normal.dist(shift)})


def table(n=8000, replications=2500):
    training = bs.Training([n], replications, calibration=False)
    study = bs.Study(population, ["lda", "logistic"], training, sweep={"delta": list(TRUE)})
    regret, rows = bs.run(study)["classifiers/regret"], []
    for delta, true in TRUE.items():
        lda, logistic = (
            regret.sel(delta=delta, classifier=c).values.ravel() for c in study.classifiers
        )
        ratio = lda.mean() / logistic.mean()
        error = np.std(lda - ratio * logistic, ddof=1) / logistic.mean() / np.sqrt(replications)
        rows.append({"delta": delta, "ours": ratio, "error": error, "true": true})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    print(table().to_string(index=False, float_format="%.3f"))

"""The error of the nearest neighbour tends to a limit below twice the Bayes error.

Cover and Hart (1967), IEEE Transactions on Information Theory 13. Here N(0, 1) against N(2, 1).
"""

import pandas as pd
import pymc as pm

import bayessim as bs

BAYES_ERROR = 0.158655
LIMIT = 0.224800  # E[2 τ_1(X) τ_2(X)]
BOUND = 0.266968  # 2 R (1 - R), for the Bayes error R


def table(sizes=(10, 100, 1000, 10_000), replications=1000):
    population = bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)})
    training = bs.Training(sizes, replications, calibration=False)
    found = bs.run(bs.Study(population, {"1-NN": bs.KNN(k=1)}, training))["performance"]
    ours = found.sel(quantity="tpm", classifier="1-NN")
    columns = {
        "n": sizes,
        "ours": ours["value"],
        "error": ours["error"],
        "failed": ours["failed"].astype(int),
    }
    return pd.DataFrame(columns | {"true": LIMIT, "Bayes error": BAYES_ERROR, "bound": BOUND})


if __name__ == "__main__":
    print(table().to_string(index=False, float_format="%.5f"))

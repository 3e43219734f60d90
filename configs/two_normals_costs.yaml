# Constructed for bayessim. Threshold: 2 - ½ ln(5 × 0.7 / 0.3) = 0.771632.
# ECM: 0.2223439494. TPM: 0.1861455595. Bayes error: 0.1387485300.
description: N(1, 1) against N(3, 1), where missing a sick case costs five false alarms.
seed: 1
classes:
  healthy:
    prior: 0.3
    features:
      marker: {dist: Normal, mu: 1, sigma: 1}
  sick:
    prior: 0.7
    features:
      marker: {dist: Normal, mu: 3, sigma: 1}
costs:  # true class -> action -> cost
  healthy: {sick: 1}
  sick: {healthy: 5}
classifiers: [lda, logistic]
training: {sizes: [50, 500], replications: 100}

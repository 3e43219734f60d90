# Check this file with `bayessim check FILE` and run it with `bayessim run FILE`.
description: One marker tells the healthy from the sick.
seed: 7

# Distribution names and arguments are PyMC's own. Features are independent within a class;
# for correlated ones use {dist: MvNormal, mu: [0, 0], cov: [[1, 0.5], [0.5, 1]]}.
classes:
  healthy:
    prior: 0.3
    features:
      marker: {dist: Normal, mu: 1, sigma: 1}
  sick:
    prior: 0.7
    features:
      marker: {dist: Normal, mu: 3, sigma: 1}

# In place of classes, a PyMC model of your own, or a population fitted to a table:
# model: {file: model.py, function: build, label: y, features: [x]}
# data: {file: patients.csv, label: diagnosis, family: gaussian}

# True class, then action, then cost. Without this, every mistake costs 1.
# costs:
#   healthy: {sick: 1, refer: 0.3}
#   sick: {healthy: 5, refer: 0.3}

classifiers:
  lda: {}
  logistic: {}
  knn: {k: 15}
training: {sizes: [50, 200], replications: 100}

# To repeat the study over several values, write $shift in place of one, say the mean of sick:
# sweep: {shift: [2, 3, 4]}

# The tests and their numbers are invented for bayessim.
description: >-
  A costly test is skipped more often for healthy people, so its absence is itself evidence:
  how much does each way of handling the gap lose against the oracle?
seed: 1
classes:
  healthy:
    prior: 0.7
    features:
      test: {dist: MvNormal, mu: [0, 0, 0], cov: &covariance {exchangeable: 0.5, size: 3}}
  sick:
    prior: 0.3
    features:
      test: {dist: MvNormal, mu: [0.5, 0.5, 1.5], cov: *covariance}
missing:
  test[2]: {healthy: $skipped, sick: 0.2}
classifiers:
  mean:
    estimator: sklearn.pipeline.Pipeline
    params:
      steps:
        - [impute, {estimator: sklearn.impute.SimpleImputer}]
        - [model, {estimator: logistic}]
  mean_and_indicator:
    estimator: sklearn.pipeline.Pipeline
    params:
      steps:
        - [impute, {estimator: sklearn.impute.SimpleImputer, params: {add_indicator: true}}]
        - [model, {estimator: logistic}]
  naive_bayes: {}
training: {sizes: [500], replications: 40}
sweep: {skipped: [0.2, 0.6]}

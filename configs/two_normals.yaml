# The threshold is 2 - ln(0.7 / 0.3) / 2 = 1.576351. Bayes error: 0.1387485.
description: N(1, 1) against N(3, 1), with priors 0.3 and 0.7
seed: 7
classes:
  healthy:
    prior: 0.3
    features:
      marker: {dist: Normal, mu: 1, sigma: 1}
  sick:
    prior: 0.7
    features:
      marker: {dist: Normal, mu: 3, sigma: 1}
simulation: {draws: 1e6}
classifiers:
  lda: {}
  qda: {}
  naive_bayes: {}
  logistic: {}
  knn: {k: 15}
training: {sizes: [100], replications: 200}

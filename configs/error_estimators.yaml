# After Efron and Tibshirani (1997), JASA 92(438), 548-560.
description: >
  On small training sets leave-one-out is nearly unbiased, but the .632+ bootstrap comes nearer to
  each fit's true error.
seed: 1997
classes:
  a: {features: {x: {dist: Normal, mu: [-0.5, 0], sigma: 1}}}
  b: {features: {x: {dist: Normal, mu: [0.5, 0], sigma: 1}}}
classifiers:
  lda: {}
  nearest_neighbour: {estimator: knn, params: {k: 1}}
training:
  sizes: [20, 50]
  replications: 400
  measures: [apparent_error, loo_error, cv_error@5, cv_error@10, cv_error@5x10, bootstrap_632_plus]

# Source: Friedman (1989), Regularized discriminant analysis, JASA 84, 165-175.
# Bayes error: 0.06598, by simulation with a standard error of 1e-06.
description: >-
  Friedman's setting 5 has equal means and very different elliptical covariances in 6 dimensions,
  which suit QDA.
seed: 1
classes:
  rising:  {features: {x: {dist: Normal, mu: 0, sigma: [1, 2.8, 4.6, 6.4, 8.2, 10]}}}
  falling: {features: {x: {dist: Normal, mu: 0, sigma: [10, 8.2, 6.4, 4.6, 2.8, 1]}}}
  valley:  {features: {x: {dist: Normal, mu: 0, sigma: [2.7, 0.9, 0.9, 2.7, 4.5, 6.3]}}}
classifiers: [lda, qda]
training: {sizes: [40], replications: 100}

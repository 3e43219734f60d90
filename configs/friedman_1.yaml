# Source: Friedman (1989), Regularized discriminant analysis, JASA 84, 165-175.
# Bayes error: 0.09174994252.
description: Friedman's setting 1 has equal spherical covariances in 6 dimensions, which suit LDA.
seed: 1
classes:
  origin: {features: {x: {dist: Normal, mu: [0, 0, 0, 0, 0, 0], sigma: 1}}}
  east:   {features: {x: {dist: Normal, mu: [3, 0, 0, 0, 0, 0], sigma: 1}}}
  north:  {features: {x: {dist: Normal, mu: [0, 3, 0, 0, 0, 0], sigma: 1}}}
classifiers: [lda, qda]
training: {sizes: [40], replications: 100}

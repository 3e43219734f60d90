# Source: Friedman (1989), Regularized discriminant analysis, JASA 84, 165-175.
# Bayes error: 0.10479, by simulation with a standard error of 3e-06.
description: Friedman's setting 2 has the spherical covariances I, 2I and 3I in 6 dimensions.
seed: 1
classes:
  narrow: {features: {x: {dist: Normal, mu: [0, 0, 0, 0, 0, 0], sigma: 1}}}
  medium: {features: {x: {dist: Normal, mu: [3, 0, 0, 0, 0, 0], sigma: 1.4142135623730951}}}
  wide:   {features: {x: {dist: Normal, mu: [0, 4, 0, 0, 0, 0], sigma: 1.7320508075688772}}}
classifiers: [lda, qda]
training: {sizes: [40], replications: 100}

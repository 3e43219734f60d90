# Source: Friedman (1989), Regularized discriminant analysis, JASA 84, 165-175.
# Bayes error: 0.03902677164.
description: >-
  Friedman's setting 3 has one strongly elliptical covariance in 6 dimensions, with means that
  differ along its narrow axes.
seed: 1
classes:
  origin:
    features:
      x: &origin {dist: Normal, mu: 0, sigma: [1, 2.8, 4.6, 6.4, 8.2, 10]}
  steady:
    features:
      x:
        <<: *origin
        mu: [2.551551815399144, 5.715476066494082, 7.042283010501636, 6.531972647421808,
             4.184544977254595, 0]
  alternating:
    features:
      x:
        <<: *origin
        mu: [-2.551551815399144, 5.715476066494082, -7.042283010501636, 6.531972647421808,
             -4.184544977254595, 0]
classifiers: [lda, qda]
training: {sizes: [40], replications: 100}

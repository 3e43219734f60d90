# Fukunaga's I-I: two unit Gaussians in 8 dimensions, 2.56 apart. Equal priors.
# Source: Fukunaga (1990), Introduction to Statistical Pattern Recognition, 2nd ed., pp. 45-46, 100.
# Bayes error: 0.100272568.
seed: 1
classes:
  origin:
    features:
      x:
        dist: Normal
        mu: [0, 0, 0, 0, 0, 0, 0, 0]
        sigma: 1
  shifted:
    features:
      x:
        dist: Normal
        mu: [2.56, 0, 0, 0, 0, 0, 0, 0]
        sigma: 1
classifiers:
  lda: {}
  qda: {}
training: {sizes: [50, 200], replications: 100}

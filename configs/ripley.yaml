# Source: Ripley (1996), Pattern Recognition and Neural Networks.
# Bayes error: 0.0893265497. The 8.0% often quoted is the rate on one test sample.
description: Ripley's synthetic problem has two Gaussian clusters a class, in the plane.
seed: 1
classes:
  lower:
    features:
      x:
        dist: Mixture
        w: [0.5, 0.5]
        comp_dists:
          - {dist: MvNormal, mu: [-0.7, 0.3], cov: [[0.03, 0], [0, 0.03]]}
          - {dist: MvNormal, mu: [0.3, 0.3], cov: [[0.03, 0], [0, 0.03]]}
  upper:
    features:
      x:
        dist: Mixture
        w: [0.5, 0.5]
        comp_dists:
          - {dist: MvNormal, mu: [-0.3, 0.7], cov: [[0.03, 0], [0, 0.03]]}
          - {dist: MvNormal, mu: [0.4, 0.7], cov: [[0.03, 0], [0, 0.03]]}
classifiers:
  lda: {}
  qda: {}
  knn: {k: 15}
training: {sizes: [250], replications: 100}

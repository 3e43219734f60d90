# Source: Breiman (1996), Bias, variance and arcing classifiers, Tech. Rep. 460.
# Bayes error: 0.1046331556.
description: >-
  Threenorm is an even mixture of unit Gaussians at ±(a, ..., a) against one at (a, -a, ..., a, -a),
  in 20 dimensions with a = 2/√20.
seed: 1
classes:
  pair:
    features:
      x:
        dist: Mixture
        w: [0.5, 0.5]
        comp_dists:
          - {dist: MvNormal, mu: {repeat: 1, size: 20, norm: 2}, cov: {identity: 20}}
          - {dist: MvNormal, mu: {repeat: -1, size: 20, norm: 2}, cov: {identity: 20}}
  single:
    features:
      x: {dist: Normal, mu: {repeat: [1, -1], size: 20, norm: 2}, sigma: 1}
classifiers: {lda: {}, qda: {}, knn: {k: 15}}
training: {sizes: [300], replications: 100}

# Source: Breiman (1996), Bias, variance and arcing classifiers, Tech. Rep. 460.
# Bayes error: 0.02275013195.
description: Twonorm is two unit Gaussians in 20 dimensions at ±(a, ..., a), with a = 2/√20.
seed: 1
classes:
  plus:  {features: {x: {dist: Normal, mu: {repeat: 1, size: 20, norm: 2}, sigma: 1}}}
  minus: {features: {x: {dist: Normal, mu: {repeat: -1, size: 20, norm: 2}, sigma: 1}}}
classifiers: [lda, qda, naive_bayes]
training: {sizes: [300], replications: 100}

# Source: Breiman (1996), Bias, variance and arcing classifiers, Tech. Rep. 460.
# Bayes error: 0.01496540907.
description: Ringnorm is N(0, 4I) against N((a, ..., a), I) in 20 dimensions, with a = 1/√20.
seed: 1
classes:
  wide:   {features: {x: {dist: Normal, mu: {repeat: 0, size: 20}, sigma: 2}}}
  narrow: {features: {x: {dist: Normal, mu: {repeat: 1, size: 20, norm: 1}, sigma: 1}}}
classifiers: [lda, qda, naive_bayes]
training: {sizes: [300], replications: 100}

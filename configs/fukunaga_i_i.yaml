# Source: Fukunaga (1990), Introduction to Statistical Pattern Recognition, 2nd ed., pp. 45-46, 100.
# Bayes error: 0.100272568.
description: Fukunaga's I-I is two unit Gaussians in 8 dimensions, 2.56 apart.
seed: 1
classes:
  origin:  {features: {x: {dist: Normal, mu: {repeat: 0, size: 8}, sigma: 1}}}
  shifted: {features: {x: {dist: Normal, mu: {join: [2.56, {repeat: 0}], size: 8}, sigma: 1}}}
classifiers: [lda, qda]
training: {sizes: [50, 200], replications: 100}

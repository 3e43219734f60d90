# Constructed for bayessim.
description: >-
  One feature carries the signal and the rest are noise: how do their number and their correlation
  with it change what the oracle and each classifier can do?
seed: 1
classes:
  control:
    features:
      x: &control {dist: MvNormal, mu: {repeat: 0, size: $d}, cov: {ar1: $rho, size: $d}}
  case:
    features:
      x: {<<: *control, mu: {join: [2, {repeat: 0}], size: $d}}
classifiers: [lda, naive_bayes]
training: {sizes: [100], replications: 100}
sweep: {d: [2, 10, 40], rho: [0, 0.7]}

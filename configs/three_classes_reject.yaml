# Constructed for bayessim.
# ECM: 0.0951511967. TPM: 0.0517061739. Reject rate: 0.2172251139. Bayes error: 0.1239252909.
description: >-
  With three classes on one feature, where an error costs 1 and a referral 0.2, the Bayes rule
  refers when no posterior reaches 0.8.
seed: 1
classes:
  low:
    prior: 0.3
    features:
      level: {dist: Normal, mu: -2, sigma: 1}
  normal:
    prior: 0.5
    features:
      level: {dist: Normal, mu: 0, sigma: 0.7}
  high:
    prior: 0.2
    features:
      level: {dist: Normal, mu: 3, sigma: 1.5}
costs:
  low: {normal: 1, high: 1, refer: 0.2}
  normal: {low: 1, high: 1, refer: 0.2}
  high: {low: 1, normal: 1, refer: 0.2}
classifiers: [lda, qda]
training: {sizes: [60, 300], replications: 100}

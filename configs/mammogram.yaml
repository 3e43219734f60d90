# With equal costs, the Bayes rule says healthy whatever the result.
# Bayes error: 0.014. Trusting the test would be wrong with probability 0.11196.
description: A positive mammogram raises the chance of cancer from 1.4% to only 8.8%.
seed: 1
classes:
  cancer:
    prior: 0.014
    features:
      positive: {dist: Bernoulli, p: 0.75}
  healthy:
    prior: 0.986
    features:
      positive: {dist: Bernoulli, p: 0.11}

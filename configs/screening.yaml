description: A screening test where a miss costs five false alarms, and a case may be referred
seed: 7
classes:
  healthy:
    prior: 0.3
    features:
      marker: {dist: Normal, mu: 1, sigma: 1}
  sick:
    prior: 0.7
    features:
      marker: {dist: Normal, mu: 3, sigma: 1}
costs: # true class, then action, then cost
  healthy: {sick: 1, refer: 0.3}
  sick: {healthy: 5, refer: 0.3}
simulation: {draws: 1e6}
classifiers:
  lda: {}
  qda: {}
  naive_bayes: {}
  logistic: {}
  knn: {k: 15}
training: {sizes: [20, 100, 500], replications: 200}

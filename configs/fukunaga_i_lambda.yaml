# Source: Fukunaga (1990), Introduction to Statistical Pattern Recognition, 2nd ed., pp. 45-46, 100.
# Bayes error: 0.01800630066. The book prints 1.9%.
description: Fukunaga's I-Λ is two Gaussians in 8 dimensions, with different means and variances.
seed: 1
classes:
  standard: {features: {x: {dist: Normal, mu: {repeat: 0, size: 8}, sigma: 1}}}
  stretched:
    features:
      x:
        dist: Normal
        mu: [3.86, 3.1, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01]
        sigma: [2.9, 3.472751070837068, 0.34641016151377546, 0.469041575982343, 1.2206555615733703,
                1.3304134695650072, 0.5916079783099616, 1.6522711641858305]
classifiers: [lda, qda, naive_bayes]
training: {sizes: [50, 200], replications: 100}

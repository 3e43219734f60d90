# See experiments/data/README.md for the table. Compare pima.yaml, whose Gaussian classes fail the
# held-out check.
description: A logistic regression is fitted with pm.sample to 532 women who were tested for diabetes.
seed: 1
model:
  file: ../experiments/pima_logistic.py
  args: {file: ../experiments/data/pima.csv}
classifiers: [logistic, lda]
training: {sizes: [50, 200, 800], replications: 40}

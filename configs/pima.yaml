# See experiments/data/README.md for the table. The fit promises less error than cross-validation
# finds, and the run says so. Compare
#   bayessim estimate experiments/data/pima.csv --label diabetes
description: Gaussian classes are fitted to 532 women who were tested for diabetes.
seed: 1
data: {file: ../experiments/data/pima.csv, label: diabetes, family: gaussian}

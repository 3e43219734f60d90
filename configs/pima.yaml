# Gaussian classes fitted to 532 women tested for diabetes (see experiments/data/README.md).
# The fit promises less error than cross-validation finds, and the run says so. Compare
#   bayessim estimate experiments/data/pima.csv --label diabetes
seed: 1
data: {file: ../experiments/data/pima.csv, label: diabetes, family: gaussian}

# The first criterion of Riley and others, as the R package pmsampsize computes it, aims at the
# same goal: n = parameters / ((S - 1) log(1 - R² / S)), with S = 0.9 and the Cox-Snell R².
# Pavlou and others (2024), BMC Med Res Methodol 24, 146, found it adequate below an AUC
# of 0.8, and in need of doubling at 0.9.
description: >
  The rows that logistic regression needs for a mean calibration slope of 0.9, which Riley's
  formula nearly gives for a weak model and understates for a strong one.
seed: 2020
risk_model:
  predictors:
    x: {dist: MvNormal, mu: {repeat: 0, size: 12}, cov: {exchangeable: 0.1, size: 12}}
  coefficients: {repeat: 1, size: 12}
  prevalence: 0.3
  auc: $auc
classifiers: [logistic]
training:
  sizes: [200, 400, 800, 1600]
  replications: 200
  measures: [calibration_slope, auc, mape, instability]
sample_size: {measure: calibration_slope, at_least: 0.9, replications: 400}
sweep:
  auc: [0.7, 0.8, 0.9]

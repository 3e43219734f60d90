# After van den Goorbergh, van Smeden, Timmerman and Van Calster (2022), JAMIA 29(9), 1525-1534.
# It needs imbalanced-learn: pip install imbalanced-learn
description: >
  Correcting class imbalance by resampling leaves the AUC of logistic regression no higher, and
  makes it overestimate every risk.
seed: 2022
risk_model:
  predictors:
    x: {dist: Normal, mu: 0, sigma: 1, shape: 6}
  coefficients: {repeat: 1, size: 6}
  prevalence: $prevalence
  auc: 0.75
classifiers:
  uncorrected: &logistic {estimator: logistic}
  undersampled:
    estimator: imblearn.pipeline.Pipeline
    params:
      steps:
        - [sampler, {estimator: imblearn.under_sampling.RandomUnderSampler}]
        - [model, *logistic]
  oversampled:
    estimator: imblearn.pipeline.Pipeline
    params:
      steps:
        - [sampler, {estimator: imblearn.over_sampling.RandomOverSampler}]
        - [model, *logistic]
  smote:
    estimator: imblearn.pipeline.Pipeline
    params:
      steps:
        - [sampler, {estimator: imblearn.over_sampling.SMOTE}]
        - [model, *logistic]
training:
  sizes: [2500]
  replications: 100
  measures:
    - auc
    - calibration_intercept
    - calibration_slope
    - brier
    - sensitivity
    - specificity
    # The uncorrected model, cut at a prevalence of 0.1, gets the balance that resampling gives.
    - sensitivity@0.1
    - specificity@0.1
    - net_benefit@0.1
sweep:
  prevalence: [0.3, 0.1, 0.01]

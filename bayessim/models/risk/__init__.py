"""Risk models: an outcome whose probability is a function of a linear predictor."""

"""Moving a user's estimator from the priors of its training set to known ones."""
